package statetext

import (
	"bytes"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/codec"
	_ "github.com/weir-io/weir/internal/protobuf"
	"github.com/weir-io/weir/internal/wire"
)

func TestAValueInAFormatIsEditedAsItsJSON(t *testing.T) {
	values, err := codec.For[*wire.Ancestor]()
	check(t, err)
	text := edited(t, `{"kind":"slice","elem":"int8"}`, string(values.Schema().AppendJSON(nil)), `[1,2]`, `{"checkpoint":"9007199254740993"}`)
	s := imported(t, text)
	want, err := values.Append(nil, new(&wire.Ancestor{Checkpoint: 1<<53 + 1}))
	check(t, err)
	again := exported(t, s, Filter{})
	for _, s := range []*wire.State{s.State("op", "rules"), imported(t, again).State("op", "rules")} {
		if !bytes.Equal(s.Items[0].Value, want) {
			t.Fatalf("got % x, want % x", s.Items[0].Value, want)
		}
	}
	_, _, err = tryImport(t, strings.Replace(text, `{"checkpoint":"`, `{"chekpoint":"`, 1), false)
	mustSay(t, err, "line 20", "chekpoint")
}
