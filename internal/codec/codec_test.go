package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestDecodeOverwritesWithoutTouchingOldMemory(t *testing.T) {
	type state struct {
		M map[string]int
		C cached
	}
	c := codecOf[state](t)
	old := map[string]int{"old": 1}
	v, want := state{old, cached{1, old}}, state{M: map[string]int{"new": 2}}
	b := encode(t, c, &want)
	if err := c.Decode(b, &v); err != nil || !same(v, want) || len(old) != 1 {
		t.Errorf("got %v, %v; the old map is %v", v, err, old)
	}
	if err := c.Decode(b[:len(b)-1], &v); err == nil || !same(v, state{}) {
		t.Errorf("got %v, %v from truncated bytes", v, err)
	}
}

func refuseBytes[T any](t *testing.T, hex string, want error) {
	t.Helper()
	var v T
	if err := codecOf[T](t).Decode(unhex(t, hex), &v); !errors.Is(err, want) {
		t.Errorf("%s as %T: got %v, want %v", hex, v, err, want)
	}
}

func TestBytesThatAppendNeverWritesAreRefused(t *testing.T) {
	refuseBytes[bool](t, "02", errRange)
	refuseBytes[*int](t, "02 00", errRange)
	refuseBytes[int16](t, "80 80 04", errRange)
	refuseBytes[uint32](t, "80 80 80 80 10", errRange)
	refuseBytes[int](t, "80 00", errVarint)
	refuseBytes[int](t, "ff ff ff ff ff ff ff ff ff 02", errVarint)
	refuseBytes[string](t, "ff ff ff ff ff ff ff ff ff 01", errShort)
	refuseBytes[[]struct{}](t, "ff ff ff ff ff ff ff ff ff 01", errShort)
	refuseBytes[[]struct{}](t, "02 01", errRange)
	refuseBytes[time.Time](t, "00 80 94 eb dc 03 00", errRange)
	refuseBytes[time.Time](t, "00 00 04", errRange)
	refuseBytes[map[int8]bool](t, "03 01 00 01 01", errMapKeys)
	refuseBytes[map[int8]bool](t, "03 02 00 01 01", errMapKeys)
	refuseBytes[map[float32]bool](t, "02 00 00 c0 7f 00", errMapKeys)
	refuseBytes[map[float32]bool](t, "03 00 00 00 00 00  00 00 00 80 00", errMapKeys)
}

func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func wantCheapRefusal[T any](t *testing.T, src []byte) {
	t.Helper()
	c := codecOf[T](t)
	v := new(T)
	var err error
	if n := allocated(func() { err = c.Decode(src, v) }); err == nil || n > 32*len(src) {
		t.Errorf("%T: %d bytes cost %d and gave %v", *v, len(src), n, err)
	}
}

func TestNestedLengthsCannotClaimTheSameBytes(t *testing.T) {
	type nest []nest
	type padded struct {
		Next *padded
		Pad  [4096]byte
	}
	wantCheapRefusal[nest](t, bytes.Repeat(binary.AppendUvarint(nil, 5000), 5000))
	wantCheapRefusal[padded](t, bytes.Repeat([]byte{1}, 9000))
}

func chain(links int) (l *list) {
	for range links {
		l = &list{Next: l}
	}
	return l
}

func TestNestingLimitIsTheSameEverywhere(t *testing.T) {
	c := codecOf[*list](t)
	v := chain(maxDepth)
	b := encode(t, c, &v)
	if err := errors.Join(c.Detach(&v), c.Decode(b, &v)); err != nil {
		t.Fatal(err)
	}
	v = chain(maxDepth + 1)
	_, appendErr := c.Append(nil, &v)
	for _, err := range []error{appendErr, c.Detach(&v), c.Decode(append([]byte{1, 0}, b...), &v)} {
		if !errors.Is(err, errDepth) {
			t.Errorf("got %v", err)
		}
	}
}

func wantCycle[T any](t *testing.T, v T) {
	t.Helper()
	c := codecOf[T](t)
	dst, appendErr := c.Append([]byte("kept"), &v)
	detached, owned := v, v
	for _, err := range []error{appendErr, c.Detach(&detached), c.Own(&owned, &v)} {
		if !errors.Is(err, errCycle) {
			t.Errorf("%T: got %v", v, err)
		}
	}
	if string(dst) != "kept" || c.Footprint(&v) <= 0 {
		t.Errorf("%T: dst is %q and the footprint %d", v, dst, c.Footprint(&v))
	}
}

func TestCyclesAreErrors(t *testing.T) {
	ring := chain(7)
	last := ring
	for last.Next != nil {
		last = last.Next
	}
	last.Next = ring.Next.Next
	wantCycle(t, ring)

	kids := make([]tree, 1000)
	for i := range kids {
		kids[i].Kids = kids
	}
	wantCycle(t, kids)

	type web map[int]web
	w := web{}
	w[1], w[2] = w, w
	wantCycle(t, w)
}

func TestSharingIsNotACycle(t *testing.T) {
	kids := make([]tree, 2)
	kids[1].Kids = kids[:1]
	if got := roundTrip(t, kids); !same(got, kids) {
		t.Errorf("got %v", got)
	}
}

// folded is a marshaler that loses letter case.
type folded string

func (f folded) MarshalText() ([]byte, error)  { return []byte(strings.ToLower(string(f))), nil }
func (f *folded) UnmarshalText(b []byte) error { *f = folded(b); return nil }

func wantLostKey[K comparable](t *testing.T, key K) {
	t.Helper()
	c := codecOf[map[K]int](t)
	m := map[K]int{key: 1}
	_, err := c.Append(nil, &m)
	wantError(t, err, "would not equal itself")
	wantError(t, c.Detach(&m), "would not equal itself")
}

func TestMapKeysThatCouldNotBeFoundAgainAreErrors(t *testing.T) {
	wantLostKey(t, math.NaN())
	wantLostKey(t, struct{ C [1]complex128 }{[1]complex128{complex(0, math.NaN())}})
	wantLostKey(t, folded("A"))
	if m := map[float64]int{0.5: 1, math.Inf(-1): 2}; !same(roundTrip(t, m), m) {
		t.Error("ordinary float keys are lost")
	}
}

// careless keeps its input, indexes it blindly, and cannot marshal when empty.
type careless struct{ b []byte }

var errEmpty = errors.New("empty")

func (c *careless) MarshalBinary() ([]byte, error) {
	if len(c.b) == 0 {
		return nil, errEmpty
	}
	return c.b, nil
}

func (c *careless) UnmarshalBinary(b []byte) error {
	_ = b[0]
	c.b = b
	return nil
}

func TestCarelessMarshalerDoesNoHarm(t *testing.T) {
	c := codecOf[careless](t)
	var v careless
	_, err := c.Append(nil, &v)
	if !errors.Is(err, errEmpty) || !errors.Is(c.Detach(&v), errEmpty) {
		t.Errorf("got %v", err)
	}
	wantError(t, c.Decode([]byte{0}, &v), "unmarshal codec.careless: panic")

	src := []byte{1, 7}
	if err := c.Decode(src, &v); err != nil {
		t.Fatal(err)
	}
	clear(src)
	detached := v
	if err := c.Detach(&detached); err != nil {
		t.Fatal(err)
	}
	v.b[0]++
	if v.b[0] != 8 || detached.b[0] != 7 {
		t.Errorf("decoded %v and detached %v", v, detached)
	}
}

func wantNoAllocation[T any](t *testing.T, v T, decodeToo bool) {
	t.Helper()
	c := codecOf[T](t)
	back := new(T)
	b := encode(t, c, &v)
	n := testing.AllocsPerRun(100, func() {
		b, _ = c.Append(b[:0], &v)
		c.Footprint(&v)
		if decodeToo {
			_ = c.Decode(b, back)
		}
	})
	if n != 0 {
		t.Errorf("%T allocates %v times", v, n)
	}
}

func TestFlatValuesDoNotAllocate(t *testing.T) {
	wantNoAllocation(t, totals{1, 2}, true)
	wantNoAllocation(t, [108]byte{}, true)
	wantNoAllocation(t, [3]time.Time{time.Now(), time.Now().In(zone(t, "Asia/Tokyo")), time.Now().In(time.FixedZone("X", 1))}, true)
	wantNoAllocation(t, []string{"one", "two"}, false)
	wantNoAllocation(t, chain(3), false)
}

// medley has every kind.
type medley struct {
	B     bool
	I     int16
	U     uint32
	F     float32
	C     complex128
	Raw   []byte
	ID    [4]byte
	Times []time.Time
	Addrs map[netip.Addr][]struct{}
	Big   *big.Int
	Trees [2]tree
}

func TestOneCodecServesManyGoroutines(t *testing.T) {
	c := codecOf[medley](t)
	var wg sync.WaitGroup
	for seed := range uint64(4) {
		v := randomValue[medley](newGenerator(t, seed))
		wg.Go(func() {
			for range 50 {
				var back medley
				b, err := c.Append(nil, &v)
				if err = errors.Join(err, c.Decode(b, &back), c.Detach(&back)); err != nil || !same(back, v) {
					t.Errorf("got %v, %v, want %v", back, err, v)
					return
				}
			}
		})
	}
	wg.Wait()
}
