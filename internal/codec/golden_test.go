package codec

import (
	"encoding/hex"
	"math"
	"math/big"
	"net/netip"
	"strings"
	"testing"
	"time"
)

func unhex(t testing.TB, s string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func pinValue[T any](t *testing.T, v T, want string) {
	t.Helper()
	c := codecOf[T](t)
	if got := encode(t, c, &v); string(got) != string(unhex(t, want)) {
		t.Errorf("%T %v is encoded as % x, want %s", v, v, got, want)
	}
	var back T
	if err := c.Decode(unhex(t, want), &back); err != nil || !same(back, v) {
		t.Errorf("%s is decoded as %v, %v, want %v", want, back, err, v)
	}
}

// These bytes are in people's savepoints. A change here is a new format.
func TestValueBytesNeverChange(t *testing.T) {
	pinValue(t, true, "01")
	pinValue(t, int8(-2), "fe")
	pinValue(t, uint8(200), "c8")
	pinValue(t, int16(-2), "03")
	pinValue(t, int32(64), "80 01")
	pinValue(t, math.MinInt64, "ff ff ff ff ff ff ff ff ff 01")
	pinValue(t, uint16(300), "ac 02")
	pinValue(t, uint32(math.MaxUint32), "ff ff ff ff 0f")
	pinValue(t, uint(1), "01")
	pinValue(t, math.Float32frombits(0x7fa00001), "01 00 a0 7f")
	pinValue(t, math.Copysign(0, -1), "00 00 00 00 00 00 00 80")
	pinValue(t, complex64(1+2i), "00 00 80 3f  00 00 00 40")
	pinValue(t, 1+2i, "00 00 00 00 00 00 f0 3f  00 00 00 00 00 00 00 40")
	pinValue(t, "a\xff", "02 61 ff")
	pinValue(t, []byte(nil), "00")
	pinValue(t, []byte{}, "01")
	pinValue(t, []byte{7, 200}, "03 07 c8")
	pinValue(t, [2]byte{7, 200}, "07 c8")
	pinValue(t, [2]int{1, -1}, "02 01")
	pinValue(t, []int(nil), "00")
	pinValue(t, []int{}, "01")
	pinValue(t, []int{1, -1}, "03 02 01")
	pinValue(t, []float64{1, -2}, "03  00 00 00 00 00 00 f0 3f  00 00 00 00 00 00 00 c0")
	pinValue(t, make([]struct{}, 2), "03 00 00")
	pinValue(t, map[string]int(nil), "00")
	pinValue(t, map[string]int{}, "01")
	pinValue(t, map[string]int{"aa": 1, "b": 2}, "03  01 62 04  02 61 61 02")
	pinValue(t, map[int]struct{}{1: {}}, "02 02")
	pinValue(t, map[struct{}]struct{}{{}: {}}, "02 00")
	pinValue(t, (*int)(nil), "00")
	pinValue(t, new(3), "01 06")
	pinValue(t, new(struct{}), "01")
	pinValue(t, totals{1, 150}, "02 ac 02")
	pinValue(t, cached{N: 1}, "02")
	pinValue(t, list{1, &list{2, nil}}, "02 01 04 00")
	pinValue(t, netip.MustParseAddr("192.0.2.1"), "04 c0 00 02 01")
	pinValue(t, big.NewInt(-12), "01 03 2d 31 32")

	at := time.Unix(1, 5)
	pinValue(t, at.UTC(), "02 05 00")
	pinValue(t, at.In(time.FixedZone("X", 60)), "02 05 01 78 01 58")
	pinValue(t, at.In(zone(t, "Asia/Tokyo")), "02 05 03 a0 fa 03 03 4a 53 54 0a"+hex.EncodeToString([]byte("Asia/Tokyo")))
	setLocal(t, time.FixedZone("X", 60))
	pinValue(t, at.Local(), "02 05 02 78 01 58")
}

func pinKey[K any](t *testing.T, key K, want string) {
	t.Helper()
	k := keyOf[K](t)
	if got := k.Bytes(new([]byte), &key); string(got) != string(unhex(t, want)) {
		t.Errorf("%T %v has the bytes % x, want %s", key, key, got, want)
	}
	var back K
	if err := k.Decode(unhex(t, want), &back); err != nil || !same(back, key) {
		t.Errorf("%s is decoded as %v, %v, want %v", want, back, err, key)
	}
}

// These bytes also decide a key's group.
func TestKeyBytesNeverChange(t *testing.T) {
	pinKey(t, true, "01")
	pinKey(t, 1, "80 00 00 00 00 00 00 01")
	pinKey(t, int8(-1), "7f ff ff ff ff ff ff ff")
	pinKey(t, int16(math.MinInt16), "7f ff ff ff ff ff 80 00")
	pinKey(t, int32(2), "80 00 00 00 00 00 00 02")
	pinKey(t, uint8(255), "00 00 00 00 00 00 00 ff")
	pinKey(t, uint64(math.MaxUint64), "ff ff ff ff ff ff ff ff")
	pinKey(t, "a\x00", "61 00")
	pinKey(t, []byte{0, 1}, "00 01")
	pinKey(t, [2]byte{0, 200}, "00 c8")
	pinKey(t, [2]int8{-1, 1}, "7f 81")
	pinKey(t, [2]string{"a\x00b", ""}, "61 00 ff 62 00 01  00 01")
	pinKey(t, time.Unix(0, 5).UTC(), "80 00 00 0e 77 91 f7 00  00 00 00 05")
	pinKey(t, struct {
		A int16
		B uint32
		C []byte
	}{-1, 2, []byte{3}}, "7f ff  00 00 00 02  03 00 01")
}

func TestKindNumbersNeverChange(t *testing.T) {
	want := strings.Fields(`bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128
		string []byte time.Time binary text struct array slice map pointer back-reference`)
	for i, name := range want {
		if got := Kind(i + 1).String(); got != name {
			t.Errorf("kind %d is %s, want %s", i+1, got, name)
		}
	}
}
