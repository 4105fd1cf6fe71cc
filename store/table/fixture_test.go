package table

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// item is an Entry that can be compared.
type item struct {
	key, value string
	deleted    bool
}

func itemOf(e *Entry) item { return item{string(e.Key), string(e.Value), e.Deleted} }

// section maps keys to their items, and model maps numbers to sections.
type (
	section map[string]item
	model   map[uint32]section
)

// from returns the items whose keys are not below start, in order.
func (s section) from(start string) (items []item) {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if key >= start {
			items = append(items, s[key])
		}
	}
	return items
}

// shape says how many entries each section of a model has, and what they look like.
type shape struct {
	entries int
	key     func(*rand.Rand) string
	value   func(*rand.Rand) string
}

func hashedKey(random *rand.Rand) string {
	return string(binary.BigEndian.AppendUint64(nil, random.Uint64())[:MinKeyBytes+random.IntN(5)])
}

// closeKey returns keys that are often prefixes of one another, or differ only in zeros at their ends.
func closeKey(random *rand.Rand) string {
	key := make([]byte, MinKeyBytes+random.IntN(10))
	for i := MinKeyBytes - 1; i < len(key); i++ {
		key[i] = []byte{0, 1, 0xff}[random.IntN(3)]
	}
	return string(key)
}

func longKey(random *rand.Rand) string { return strings.Repeat("prefix", 1000) + closeKey(random) }

func smallValue(random *rand.Rand) string { return hashedKey(random)[:random.IntN(MinKeyBytes)] }

// edgeValue returns values around the size at which an entry's header grows.
func edgeValue(random *rand.Rand) string { return strings.Repeat("v", 124+random.IntN(8)) }

func hugeValue(random *rand.Rand) string {
	if random.IntN(8) > 0 {
		return smallValue(random)
	}
	return strings.Repeat(hashedKey(random), partitionBytes/2)
}

var shapes = map[string]shape{
	"empty":       {0, hashedKey, smallValue},
	"one entry":   {1, hashedKey, smallValue},
	"hashed keys": {2*partitionEntries + 100, hashedKey, smallValue},
	"close keys":  {4 * partitionEntries, closeKey, edgeValue},
	"long keys":   {150, longKey, smallValue},
	"huge values": {24, closeKey, hugeValue},
}

// testSections has gaps between the sections that models fill.
var testSections = []uint32{0, 1, 2, 3, 4, 1 << 20, 1<<20 + 1}

func (s shape) model(random *rand.Rand) model {
	m := model{1: {}, 2: {}, 4: {}, 1 << 20: {}}
	for _, number := range []uint32{1, 2, 1 << 20} {
		for range s.entries {
			next := item{key: s.key(random), deleted: random.IntN(5) == 0}
			if !next.deleted {
				next.value = s.value(random)
			}
			m[number][next.key] = next
		}
	}
	return m
}

func eachShape(t *testing.T, test func(t *testing.T, s shape, random *rand.Rand)) {
	for name, s := range shapes {
		t.Run(name, func(t *testing.T) { test(t, s, rand.New(rand.NewPCG(1, 2))) })
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func isDamage(err error) bool {
	_, is := errors.AsType[DamageError](err)
	return is
}

// addTo gives only the odd sections a filter.
func (m model) addTo(w *Writer) (err error) {
	for _, number := range slices.Sorted(maps.Keys(m)) {
		w.Begin(number, number%2 == 1)
		for _, next := range m[number].from("") {
			err = errors.Join(err, w.Add(&Entry{[]byte(next.key), []byte(next.value), next.deleted}))
		}
	}
	return err
}

// written is a table that has been opened from its bytes.
type written struct {
	*Table
	content []byte
}

func (m model) write(t testing.TB) written {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out)
	check(t, m.addTo(w))
	finished, err := w.Finish()
	check(t, err)
	opened, err := Open(bytes.NewReader(out.Bytes()), finished.Info)
	check(t, err)
	return written{opened, out.Bytes()}
}

func (w written) reader() *bytes.Reader { return bytes.NewReader(w.content) }

// take returns at most so many items.
func take(c Cursor, most int) (items []item, _ error) {
	for len(items) < most {
		e, err := c.Next()
		if e == nil || err != nil {
			return items, err
		}
		items = append(items, itemOf(e))
	}
	return items, nil
}

func mustGive(t testing.TB, c Cursor, want []item) {
	t.Helper()
	got, err := take(c, len(want)+1)
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("the cursor gave %d items and %v, which are not the %d that were written", len(got), err, len(want))
	}
}

// find returns the zero item for a key that is not there.
func find(f *Finder, number uint32, key string) (item, error) {
	var e Entry
	lookup := NewLookup(number, []byte(key))
	f.Prepare(&lookup)
	found, err := f.Find(&lookup, &e)
	if !found {
		return item{}, err
	}
	return itemOf(&e), err
}
