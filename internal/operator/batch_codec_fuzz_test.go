package operator

import (
	"reflect"
	"slices"
	"testing"

	"github.com/weir-io/weir/internal/fuzztest"
)

func FuzzBatchFromAnotherWorker(f *testing.F) {
	f.Add([]byte{2, 2, 1, 0, 10, 2, 4, 2, 1, 9, 3, 1, 'k', 5, 1, 'x', 2, 2, 1, 0, 2, 0, 0})
	f.Add([]byte{0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, encoded []byte) {
		fuzztest.Bound(t, encoded)
		route := nestedRecordRoute(t)
		_, _ = (&Unkeyed[nestedRecord]{Records: route.Records}).Decode(encoded)
		decoded, err := route.Decode(encoded)
		if err != nil {
			return
		}
		first := decoded.(*batch[row[string, nestedRecord]])
		rows, times, marks := slices.Clone(first.rows), slices.Clone(first.times), slices.Clone(first.marks)
		again, err := route.Encode(first)
		if err == nil {
			decoded, err = nestedRecordRoute(t).Decode(again)
		}
		if err != nil {
			t.Fatal(err)
		}
		if second := decoded.(*batch[row[string, nestedRecord]]); !reflect.DeepEqual(second.rows, rows) || !slices.Equal(second.times, times) || !slices.Equal(second.marks, marks) {
			t.Fatalf("%v at %v with %v comes back as %v", rows, times, marks, second)
		}
	})
}
