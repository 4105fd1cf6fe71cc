package jobstore

import (
	"bytes"
	"testing"

	"github.com/weir-io/weir/internal/fuzztest"
)

func FuzzRecord(f *testing.F) {
	const id, limit = "0123456789abcdef", 1 << 20
	var seed Record
	seed.Status.ID = id
	seed.Skips = []string{"events:a.csv:4"}
	content, err := seed.Encode(limit)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(content)
	f.Fuzz(func(t *testing.T, content []byte) {
		fuzztest.Bound(t, content)
		rewrite := func(content []byte) ([]byte, error) {
			r, err := Decode(content, id, "the record")
			if err != nil {
				return nil, err
			}
			return r.Encode(limit)
		}
		first, err := rewrite(content)
		if err != nil {
			return
		}
		if second, err := rewrite(first); err != nil || !bytes.Equal(first, second) {
			t.Fatalf("%s comes back as %s, %v", first, second, err)
		}
	})
}
