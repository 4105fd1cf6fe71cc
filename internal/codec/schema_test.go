package codec

import (
	"math/big"
	"net/netip"
	"testing"
)

func schemaOf[T any](t *testing.T) *Schema { return codecOf[T](t).Schema() }

type box[T any] struct{ V T }

func TestSchemaReadsLikeGo(t *testing.T) {
	for want, s := range map[string]*Schema{
		"struct{Count int64; Total int64}":      schemaOf[totals](t),
		"struct{N int64}":                       schemaOf[cached](t),
		"struct{N int64; Next *codec.list}":     schemaOf[list](t),
		"*struct{N int64; Next (2 levels up)}":  schemaOf[*list](t),
		"map[string][][2][]byte":                schemaOf[map[string][][2][]byte](t),
		"map[binary(netip.Addr)]*text(big.Int)": schemaOf[map[netip.Addr]*big.Int](t),
	} {
		if got := s.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTypeNamesHoldNoImportPath(t *testing.T) {
	type local int
	if got := schemaOf[box[map[netip.Addr]box[*local]]](t).Name; got != "codec.box[map[Addr]box[*local]]" {
		t.Errorf("got %s", got)
	}
}

func TestDifferenceNamesTheFirstChange(t *testing.T) {
	type renamed struct{ Count, Total int }
	type retyped struct {
		Count int64
		Total string
	}
	type unrolled struct {
		N    int
		Next *struct {
			N    int
			Next *unrolled
		}
	}
	type drifting struct {
		N    int
		Next *struct {
			N    int32
			Next *drifting
		}
	}
	was, addr := schemaOf[totals](t), schemaOf[netip.Addr](t)
	for _, c := range []struct {
		was, now *Schema
		want     string
	}{
		{was, schemaOf[renamed](t), ""},
		{schemaOf[cached](t), schemaOf[struct{ N int }](t), ""},
		{schemaOf[list](t), schemaOf[unrolled](t), ""},
		{addr, &Schema{Kind: Binary, Name: "moved.Addr"}, ""},
		{was, schemaOf[retyped](t), "field Total was int64 and is now string"},
		{was, schemaOf[struct{ Count, Total, Sum int }](t), "field Sum is new"},
		{was, schemaOf[struct{ Sum, Count, Total int }](t), "field Sum is new"},
		{was, schemaOf[struct{ Total int }](t), "field Count is gone"},
		{was, schemaOf[struct{ Count, Sum int }](t), "field Total is gone and field Sum is new"},
		{was, schemaOf[struct{ Total, Count int }](t), "field Total has moved before field Count"},
		{schemaOf[box[[]*totals]](t), schemaOf[box[[]*retyped]](t), "field V[].Total was int64 and is now string"},
		{schemaOf[list](t), schemaOf[drifting](t), "field Next.N was int64 and is now int32"},
		{schemaOf[map[int]bool](t), schemaOf[map[uint]bool](t), "each map key was int64 and is now uint64"},
		{schemaOf[[2]int](t), schemaOf[[3]int](t), "the type was [2]int64 and is now [3]int64"},
		{addr, schemaOf[netip.Prefix](t), "the type was binary(netip.Addr) and is now binary(netip.Prefix)"},
		{addr, &Schema{Kind: Text, Name: "netip.Addr"}, "the type was binary(netip.Addr) and is now text(netip.Addr)"},
		{nil, was, "the stored type cannot be read: invalid schema: the type is missing"},
	} {
		if got := Difference(c.was, c.now); got != c.want {
			t.Errorf("from %s to %s: got %q, want %q", c.was, c.now, got, c.want)
		}
	}
}

func TestDamagedSchemasAreRefused(t *testing.T) {
	number := &Schema{Kind: Int64}
	loop := &Schema{Kind: Slice}
	loop.Elem = loop
	for want, s := range map[string]*Schema{
		"unknown kind 0":           {},
		"unknown kind 25":          {Kind: 25},
		"each element is missing":  {Kind: Slice},
		"each map key is missing":  {Kind: Map, Elem: number},
		"field A is missing":       {Kind: Struct, Fields: []Field{{Name: "A"}}},
		"do not belong":            {Kind: Bool, Elem: number},
		"negative length":          {Kind: Array, Len: -1, Elem: number},
		"marshaler with no name":   {Kind: Text},
		`repeated field name "A"`:  {Kind: Struct, Fields: []Field{{Name: "A", Schema: number}, {Name: "A", Schema: number}}},
		"no enclosing type":        {Kind: Pointer, Elem: &Schema{Kind: BackRef, Len: 2}},
		"no pointer, slice or map": {Kind: Array, Len: 1, Elem: &Schema{Kind: BackRef, Len: 1}},
		"more than 100 levels":     loop,
	} {
		wantError(t, s.Validate(), want)
	}
}
