package codec

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"testing"
	"time"
)

type tree struct {
	Label string
	Kids  []tree
	Index map[int8]*tree
}

// color is a marshaler with no references, and with a value receiver.
type color uint8

func (c color) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "#%02x", uint8(c)), nil }

func (c *color) UnmarshalText(b []byte) error {
	_, err := fmt.Sscanf(string(b), "#%02x", (*uint8)(c))
	return err
}

func typesOf(values ...any) (types []reflect.Type) {
	for _, v := range values {
		types = append(types, reflect.TypeOf(v))
	}
	return types
}

var (
	mapKeyTypes = typesOf(false, int8(0), int16(0), int32(0), 0, uint8(0), uint16(0), uint32(0), uint64(0), "",
		struct{}{}, totals{}, [2]string{}, color(0), netip.Addr{})
	leafTypes = append(typesOf(float32(0), 0.0, complex64(0), 0i, []byte{}, time.Time{}, big.Int{}, list{}, tree{}), mapKeyTypes...)
)

// A generator makes random types and values from a seed.
type generator struct {
	*rand.Rand
	zones []*time.Location
}

func newGenerator(t testing.TB, seed uint64) generator {
	return generator{rand.New(rand.NewPCG(seed, 0)), []*time.Location{
		time.UTC, time.Local, time.FixedZone("", -12345), time.FixedZone("CET", 3600), zone(t, "CET"), zone(t, "America/New_York"),
	}}
}

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) typ(depth int) reflect.Type {
	if depth == 0 {
		return pick(g, leafTypes...)
	}
	switch g.IntN(7) {
	case 0:
		return reflect.ArrayOf(g.IntN(4), g.typ(depth-1))
	case 1:
		return reflect.SliceOf(g.typ(depth - 1))
	case 2:
		return reflect.MapOf(pick(g, mapKeyTypes...), g.typ(depth-1))
	case 3:
		return reflect.PointerTo(g.typ(depth - 1))
	case 4:
		return g.typ(0)
	}
	fields := make([]reflect.StructField, g.IntN(5))
	for i := range fields {
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: g.typ(depth - 1)}
		if g.IntN(8) == 0 {
			fields[i].Tag = `weir:"-"`
		}
	}
	return reflect.StructOf(fields)
}

// word favours the values at which an encoding changes its length or sign.
func (g generator) word() uint64 {
	return pick(g, 0, 1, math.MaxUint64, 1<<g.IntN(64), 1<<g.IntN(64)-1, g.Uint64())
}

func (g generator) bytes() []byte {
	b := make([]byte, g.IntN(4))
	for i := range b {
		b[i] = pick[byte](g, 0, 1, 'a', 0xff)
	}
	return b
}

func (g generator) float() float64 {
	return pick(g, math.Float64frombits(g.word()), math.Copysign(0, -1), math.Inf(1), g.NormFloat64())
}

// fill sets every part of v, skipped fields only if asked. It draws the same
// numbers either way, so one seed gives a value and what its round trip must be.
func (g generator) fill(v reflect.Value, depth int, skippedToo bool) {
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = time.Unix(pick(g, int64(g.word()), g.Int64N(1<<32)), pick(g, 0, g.Int64N(1e9))).In(pick(g, g.zones...))
		return
	case *big.Int:
		p.SetString(fmt.Sprint(int64(g.word()|1), "000000000000000000007"), 10)
		return
	case *netip.Addr:
		*p = pick(g, netip.Addr{}, netip.AddrFrom4([4]byte{192, 0, 2, byte(g.word())}), netip.MustParseAddr("fe80::1%eth0"))
		return
	}
	switch t := v.Type(); {
	case v.CanInt():
		v.SetInt(int64(g.word()))
	case v.CanUint():
		v.SetUint(g.word())
	case v.CanFloat():
		v.SetFloat(g.float())
	case v.CanComplex():
		v.SetComplex(complex(g.float(), g.float()))
	case t.Kind() == reflect.Bool:
		v.SetBool(g.IntN(2) == 0)
	case t.Kind() == reflect.String:
		v.SetString(string(g.bytes()))
	case t.Kind() == reflect.Struct:
		for f, field := range v.Fields() {
			if f.Tag != "" && !skippedToo {
				field = reflect.New(f.Type).Elem()
			}
			g.fill(field, depth, skippedToo)
		}
	case t.Kind() == reflect.Array:
		for i := range v.Len() {
			g.fill(v.Index(i), depth, skippedToo)
		}
	case depth == 0 || g.IntN(5) == 0:
		v.SetZero()
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		g.fill(v.Elem(), depth-1, skippedToo)
	case t.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(t, g.IntN(4), 4))
		for i := range v.Len() {
			g.fill(v.Index(i), depth-1, skippedToo)
		}
	default:
		v.Set(reflect.MakeMap(t))
		for range g.IntN(4) {
			key, elem := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			g.fill(key, 0, skippedToo)
			g.fill(elem, depth-1, skippedToo)
			v.SetMapIndex(key, elem)
		}
	}
}

// scribble overwrites all the mutable memory that v can reach.
func scribble(v reflect.Value) {
	switch p := v.Addr().Interface().(type) {
	case *big.Int:
		clear(p.Bits())
	case *time.Time, *netip.Addr:
	default:
		scribbleParts(v)
	}
	v.SetZero()
}

func scribbleParts(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			scribble(field)
		}
	case reflect.Array, reflect.Slice:
		for i := range v.Len() {
			scribble(v.Index(i))
		}
	case reflect.Pointer:
		if !v.IsNil() {
			scribble(v.Elem())
		}
	case reflect.Map:
		for _, elem := range v.Seq2() {
			scribble(shallowCopy(elem))
		}
		v.Clear()
	}
}

func shallowCopy(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

func randomValue[T any](g generator) (v T) {
	g.fill(reflect.ValueOf(&v).Elem(), 3, true)
	return v
}
