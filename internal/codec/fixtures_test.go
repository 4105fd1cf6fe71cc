package codec

import (
	"math"
	"reflect"
	"testing"
	"time"
	_ "time/tzdata" // so that named zones load on any host
)

type totals struct{ Count, Total int64 }

type list struct {
	N    int
	Next *list
}

type cached struct {
	N    int
	memo map[string]int `weir:"-"`
}

func codecOf[T any](t testing.TB) *Codec[T] {
	t.Helper()
	c, err := For[T]()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func keyOf[K any](t testing.TB) *Key[K] {
	t.Helper()
	k, err := KeyFor[K]()
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func encode[T any](t testing.TB, c *Codec[T], v *T) []byte {
	t.Helper()
	b, err := c.Append(nil, v)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func zone(t testing.TB, name string) *time.Location {
	t.Helper()
	loc, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return loc
}

func setLocal(t *testing.T, loc *time.Location) {
	was := time.Local
	time.Local = loc
	t.Cleanup(func() { time.Local = was })
}

// same is reflect.DeepEqual, but compares floats by their bits, and times by
// their instant and zone.
func same[T any](a, b T) bool {
	return sameValue(reflect.ValueOf(&a).Elem(), reflect.ValueOf(&b).Elem())
}

func sameValue(a, b reflect.Value) bool {
	if a.Type() == timeType {
		x, y := a.Interface().(time.Time), b.Interface().(time.Time)
		xName, xOffset := x.Zone()
		yName, yOffset := y.Zone()
		return x.Equal(y) && xName == yName && xOffset == yOffset && x.Location().String() == y.Location().String()
	}
	switch a.Kind() {
	case reflect.Float32, reflect.Float64:
		return math.Float64bits(a.Float()) == math.Float64bits(b.Float())
	case reflect.Complex64, reflect.Complex128:
		return same(real(a.Complex()), real(b.Complex())) && same(imag(a.Complex()), imag(b.Complex()))
	case reflect.Pointer:
		return a.IsNil() == b.IsNil() && (a.IsNil() || sameValue(a.Elem(), b.Elem()))
	case reflect.Struct:
		for i := range a.NumField() {
			if !sameValue(a.Field(i), b.Field(i)) {
				return false
			}
		}
	case reflect.Slice, reflect.Array:
		if a.Len() != b.Len() || a.Kind() == reflect.Slice && a.IsNil() != b.IsNil() {
			return false
		}
		for i := range a.Len() {
			if !sameValue(a.Index(i), b.Index(i)) {
				return false
			}
		}
	case reflect.Map:
		if a.Len() != b.Len() || a.IsNil() != b.IsNil() {
			return false
		}
		for key, x := range a.Seq2() {
			if y := b.MapIndex(key); !y.IsValid() || !sameValue(x, y) {
				return false
			}
		}
	default:
		return a.Equal(b)
	}
	return true
}
