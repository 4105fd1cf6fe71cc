package codec

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"reflect"
	"slices"
	"testing"
	"time"
)

func keyRefusal[K any]() error {
	_, err := KeyFor[K]()
	return err
}

func TestUnfitKeysAreRefusedWithTheReason(t *testing.T) {
	wantError(t, keyRefusal[struct{ At [2]float64 }](), "field At[] (float64) is floating-point")
	wantError(t, keyRefusal[*int](), "is a pointer")
	wantError(t, keyRefusal[[]string](), "is a slice")
	wantError(t, keyRefusal[map[int]int](), "is not a boolean")
	wantError(t, keyRefusal[any](), "is not a boolean")
	wantError(t, keyRefusal[color](), "has a marshaler")
	wantError(t, keyRefusal[writeOnly](), "has a marshaler")
	wantError(t, keyRefusal[cached](), "field memo is skipped")
	wantError(t, keyRefusal[struct{ n int }](), "field n is unexported")
}

// compareKeys is the order that a reader would expect.
func compareKeys(a, b reflect.Value) int {
	switch {
	case a.Type() == timeType:
		return a.Interface().(time.Time).Compare(b.Interface().(time.Time))
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.Kind() == reflect.Bool:
		rank := map[bool]int{true: 1}
		return cmp.Compare(rank[a.Bool()], rank[b.Bool()])
	case a.Kind() == reflect.String:
		return cmp.Compare(a.String(), b.String())
	}
	return slices.CompareFunc(parts(a), parts(b), compareKeys)
}

func parts(v reflect.Value) (all []reflect.Value) {
	if v.Kind() == reflect.Struct {
		for _, field := range v.Fields() {
			all = append(all, field)
		}
		return all
	}
	for _, elem := range v.Seq2() {
		all = append(all, elem)
	}
	return all
}

func checkKeys[K any](t *testing.T) {
	t.Run(reflect.TypeFor[K]().String(), func(t *testing.T) {
		k := keyOf[K](t)
		g := newGenerator(t, 1)
		var scratch []byte
		keys := make([]K, 120)
		encoded := make([][]byte, 120)
		for i := range keys {
			keys[i] = randomValue[K](g)
			encoded[i] = slices.Clone(k.Bytes(&scratch, &keys[i]))
			checkOneKey(t, k, keys[i], encoded[i])
			for j := range i {
				want := compareKeys(reflect.ValueOf(keys[i]), reflect.ValueOf(keys[j]))
				if got := bytes.Compare(encoded[i], encoded[j]); got != want {
					t.Fatalf("%v and %v compare as %d, and their bytes as %d", keys[i], keys[j], want, got)
				}
			}
			garbled := slices.Concat(encoded[i][:g.IntN(len(encoded[i])+1)], g.bytes())
			checkDecodedKeyIsCanonical(t, k, garbled)
		}
		if n := testing.AllocsPerRun(10, func() { local := keys[0]; k.Bytes(&scratch, &local) }); n != 0 {
			t.Errorf("Bytes allocates %v times", n)
		}
	})
}

func checkOneKey[K any](t *testing.T, k *Key[K], key K, encoded []byte) {
	t.Helper()
	if k.IsWord() && (len(encoded) != 8 || k.Word(&key) != binary.BigEndian.Uint64(encoded)) {
		t.Fatalf("%v has the word %x and the bytes %x", key, k.Word(&key), encoded)
	}
	var back K
	src := slices.Clone(encoded)
	if err := k.Decode(src, &back); err != nil {
		t.Fatal(err)
	}
	clear(src)
	detached := key
	k.Detach(&detached)
	if !reflect.DeepEqual(back, detached) || compareKeys(reflect.ValueOf(back), reflect.ValueOf(key)) != 0 {
		t.Fatalf("%v is decoded as %#v and detached as %#v", key, back, detached)
	}
}

func checkDecodedKeyIsCanonical[K any](t *testing.T, k *Key[K], src []byte) {
	t.Helper()
	var key K
	if k.Decode(src, &key) == nil && !bytes.Equal(k.Bytes(new([]byte), &key), src) {
		t.Fatalf("% x is accepted as %v, which has other bytes", src, key)
	}
}

type compositeKey struct {
	On    bool
	Name  string
	Small [2]int8
	Raw   [2][]byte
	N     int32
	At    time.Time
	ID    [3]byte
}

func TestKeyBytesEqualAndSortAsKeysDo(t *testing.T) {
	checkKeys[bool](t)
	checkKeys[int8](t)
	checkKeys[int16](t)
	checkKeys[int32](t)
	checkKeys[int](t)
	checkKeys[uint8](t)
	checkKeys[uint16](t)
	checkKeys[uint32](t)
	checkKeys[uint64](t)
	checkKeys[string](t)
	checkKeys[[]byte](t)
	checkKeys[time.Time](t)
	checkKeys[struct{}](t)
	checkKeys[totals](t)
	checkKeys[[3]string](t)
	checkKeys[[2][]byte](t)
	checkKeys[[2]uint16](t)
	checkKeys[compositeKey](t)
}

func TestWordOutOfRangeIsRefused(t *testing.T) {
	var key int8
	wantError(t, keyOf[int8](t).Decode(unhex(t, "80 00 00 00 00 00 00 80"), &key), "out of range")
}

func TestDetachedKeySharesNothing(t *testing.T) {
	raw := []byte{1}
	k := keyOf[compositeKey](t)
	key := compositeKey{Raw: [2][]byte{nil, raw}}
	k.Detach(&key)
	raw[0] = 2
	if key.Raw[1][0] != 1 || k.Plain() || !keyOf[[2]string](t).Plain() {
		t.Errorf("got %v; Plain is %v", key, k.Plain())
	}
}
