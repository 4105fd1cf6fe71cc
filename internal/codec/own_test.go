package codec

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// update does what Get, a change and Set do to a stored value.
func update[T any](t testing.TB, c *Codec[T], stored, prior *T, change func(*T)) {
	*prior = *stored
	change(stored)
	if err := c.Own(stored, prior); err != nil {
		t.Fatal(err)
	}
}

func TestOwnKeepsWhatItsHolderAlreadyOwns(t *testing.T) {
	type state struct {
		Counts map[string]int64
		Sides  [2]struct{ Last *totals }
		Raw    []byte
		Names  []string
	}
	c := codecOf[state](t)
	v := state{Counts: map[string]int64{"a": 0}, Raw: []byte{1}, Names: []string{"n"}}
	prior := state{}
	v.Sides[1].Last = &totals{}
	n := testing.AllocsPerRun(100, func() {
		update(t, c, &v, &prior, func(s *state) { s.Counts["a"]++; s.Sides[1].Last.Count++ })
	})
	if n != 0 || v.Counts["a"] != 101 {
		t.Errorf("%v allocations, and the count is %d", n, v.Counts["a"])
	}
}

func TestAppendingToOwnedSliceCopiesRarely(t *testing.T) {
	c := codecOf[[]int64](t)
	var v, prior []int64
	const count = 20000
	n := allocated(func() {
		for i := range int64(count) {
			update(t, c, &v, &prior, func(s *[]int64) { *s = append(*s, i) })
		}
	})
	if n > 16*8*count || v[count-1] != count-1 {
		t.Errorf("%d appends allocated %d bytes", count, n)
	}
}

func TestOwnDoesNotKeepALargeBuffer(t *testing.T) {
	v := make([]byte, 3, 1<<20)
	prior := []byte(nil)
	if err := codecOf[[]byte](t).Own(&v, &prior); err != nil || len(v) != 3 || cap(v) > 64 {
		t.Errorf("length %d, capacity %d, %v", len(v), cap(v), err)
	}
}

func TestOwnSeparatesTwoFieldsThatShare(t *testing.T) {
	type pair struct{ A, B map[int]int }
	v := pair{A: map[int]int{1: 1}}
	update(t, codecOf[pair](t), &v, new(pair), func(p *pair) { p.B = p.A })
	v.A[1]++
	if v.B[1] != 1 {
		t.Errorf("got %v", v)
	}
}

func TestOwnCopiesWhatWasPutBehindAnOwnedReference(t *testing.T) {
	type state struct {
		M map[int][]int
		S [][]int
		P *[]int
	}
	v := state{map[int][]int{}, make([][]int, 1), new([]int)}
	foreign := []int{1}
	update(t, codecOf[state](t), &v, new(state), func(s *state) {
		s.M[0] = foreign
		s.S[0] = foreign
		*s.P = foreign
	})
	foreign[0] = 2
	if v.M[0][0] != 1 || v.S[0][0] != 1 || (*v.P)[0] != 1 {
		t.Errorf("got %v and %v", v, *v.P)
	}
}

func liveHeap() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func wantFairFootprint[T any](t *testing.T, build func() T) {
	t.Helper()
	c := codecOf[T](t)
	before := liveHeap()
	v := build()
	actual := liveHeap() - before
	if got := c.Footprint(&v); got < actual*2/3 || got > actual*3/2 {
		t.Errorf("%T: estimated %d bytes, and the heap grew by %d", v, got, actual)
	}
}

// sketch is large in memory and small when marshaled.
type sketch struct {
	name     string
	counters []uint64
}

func (sketch) MarshalBinary() ([]byte, error) { return []byte{0}, nil }
func (*sketch) UnmarshalBinary([]byte) error  { return nil }

func TestFootprintIsNearTheHeapsOwnCount(t *testing.T) {
	const count = 20000
	wantFairFootprint(t, func() string { return strings.Repeat("x", 1<<20) })
	wantFairFootprint(t, func() []int64 { return make([]int64, 1, count) })
	wantFairFootprint(t, func() sketch { return sketch{strings.Repeat("x", 8*count), make([]uint64, count)} })
	wantFairFootprint(t, func() *list { return chain(maxDepth) })
	wantFairFootprint(t, func() (s []string) {
		for i := range count {
			s = append(s, strings.Repeat("x", 1+i/100))
		}
		return s
	})
	wantFairFootprint(t, func() map[string][]byte {
		m := map[string][]byte{}
		for i := range count {
			m[fmt.Sprintf("%016d", i)] = make([]byte, 64)
		}
		return m
	})
	wantFairFootprint(t, func() map[int]int {
		m := map[int]int{}
		for i := range count {
			m[i] = i
		}
		return m
	})
}
