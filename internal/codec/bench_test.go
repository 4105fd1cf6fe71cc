package codec

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"testing"
	"time"
)

type event struct {
	User   string
	Amount int64
	At     time.Time
}

func counts(n int) map[string]int64 {
	m := map[string]int64{}
	for i := range n {
		m[fmt.Sprint("user-", i)] = int64(i)
	}
	return m
}

func benchmarkValue[T any](b *testing.B, name string, v T) {
	c := codecOf[T](b)
	buf := encode(b, c, &v)
	b.Run(name+"/append", func(b *testing.B) {
		for b.Loop() {
			buf, _ = c.Append(buf[:0], &v)
		}
	})
	b.Run(name+"/decode", func(b *testing.B) {
		for b.Loop() {
			_ = c.Decode(buf, &v)
		}
	})
}

func BenchmarkValues(b *testing.B) {
	benchmarkValue(b, "totals", totals{100, 100000})
	benchmarkValue(b, "108 bytes", [108]byte{})
	benchmarkValue(b, "event", event{"user-123", 250, time.Unix(1.7e9, 0).UTC()})
	benchmarkValue(b, "1000 int64", make([]int64, 1000))
	benchmarkValue(b, "map of 100", counts(100))
}

// BenchmarkReflection writes the bytes of BenchmarkValues/totals without unsafe.
func BenchmarkReflection(b *testing.B) {
	var walk func([]byte, reflect.Value) []byte
	walk = func(dst []byte, v reflect.Value) []byte {
		if v.Kind() != reflect.Struct {
			return binary.AppendVarint(dst, v.Int())
		}
		for i := range v.NumField() {
			dst = walk(dst, v.Field(i))
		}
		return dst
	}
	v := &totals{100, 100000}
	buf := []byte(nil)
	for b.Loop() {
		buf = walk(buf[:0], reflect.ValueOf(v).Elem())
	}
}

func BenchmarkOwnedMap(b *testing.B) {
	c := codecOf[map[string]int64](b)
	v := counts(10000)
	prior := map[string]int64(nil)
	b.Run("own", func(b *testing.B) {
		for b.Loop() {
			update(b, c, &v, &prior, func(m *map[string]int64) { (*m)["user-1"]++ })
		}
	})
	b.Run("footprint", func(b *testing.B) {
		for b.Loop() {
			c.Footprint(&v)
		}
	})
}

func benchmarkKey[K any](b *testing.B, name string, key K) {
	k := keyOf[K](b)
	scratch := []byte(nil)
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			k.Bytes(&scratch, &key)
		}
	})
}

func BenchmarkKeyBytes(b *testing.B) {
	benchmarkKey(b, "int64", int64(7))
	benchmarkKey(b, "string", "user-123")
	benchmarkKey(b, "event", event{"user-123", 250, time.Unix(1.7e9, 0)})
}
