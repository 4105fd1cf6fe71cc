package codec

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/weir-io/weir/internal/fuzztest"
)

func TestAnArrayOfNothingCannotBeEndless(t *testing.T) {
	array := func(n int, elem *Schema) *Schema { return &Schema{Kind: Array, Len: n, Elem: elem} }
	nothing := &Schema{Kind: Struct}
	for _, s := range []*Schema{
		array(1<<62, nothing), array(maxEmptyValues+1, array(0, &Schema{Kind: Bool})), array(100, array(100, nothing)),
		array(1<<62, array(4, nothing)), {Kind: Slice, Elem: array(100, &Schema{Kind: Struct, Fields: []Field{{Name: "A", Schema: array(100, nothing)}}})},
	} {
		wantError(t, s.Validate(), "that hold nothing")
	}
	_, err := For[struct{ A [maxEmptyValues + 1]struct{} }]()
	wantError(t, err, "field A is an array of more than 1000")
	codecOf[[maxEmptyValues]struct{}](t)
	codecOf[[1 << 20]byte](t)
}

func TestALongArrayEndsWithItsBytes(t *testing.T) {
	fuzztest.Bound(t, "")
	s := &Schema{Kind: Array, Len: 1 << 24, Elem: &Schema{Kind: Int64}}
	eachJSON(s, func(j *JSON) {
		_, err := j.Append(nil, []byte{1})
		wantError(t, err, "cannot decode")
		_, err = j.AppendShared(nil, []byte{1}, j)
		wantError(t, err, "cannot decode")
	})
}

func TestNestedLengthsCannotClaimTheSameBytesInAConversion(t *testing.T) {
	type (
		old struct {
			Kids []old
			N    int8
		}
		current struct {
			Kids []current
			N    int64
		}
	)
	e, err := Evolve(schemaOf[old](t), schemaOf[current](t), nil)
	if err != nil {
		t.Fatal(err)
	}
	stored := append(bytes.Repeat(binary.AppendUvarint(nil, 5000), 2000), make([]byte, 5000)...)
	fuzztest.Bound(t, stored)
	_, err = e.Convert(nil, stored)
	wantError(t, err, errShort.Error())
}

func TestStructsBetweenPointersCannotTakeTheWholeStack(t *testing.T) {
	const structs = maxSchemaDepth - 2
	s := &Schema{Kind: Pointer, Elem: &Schema{Kind: BackRef, Len: structs + 1}}
	for range structs {
		s = &Schema{Kind: Struct, Fields: []Field{{Name: "A", Schema: s}}}
	}
	j, err := JSONOf(s)
	if err != nil {
		t.Fatal(err)
	}
	stored := append(bytes.Repeat([]byte{1}, maxDepth), 0)
	_, err = j.Append(nil, stored)
	wantError(t, err, errJSONDepth.Error())
	_, err = j.AppendShared(nil, stored, j)
	wantError(t, err, errJSONDepth.Error())
}
