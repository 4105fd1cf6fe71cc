package operator

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/keygroups"
)

type nestedRecord struct {
	Text  string
	Marks map[int]bool
}

func randomBatch(seed uint64, spare *sync.Pool) *batch[row[string, nestedRecord]] {
	random := rand.New(rand.NewPCG(seed, 0))
	b := &batch[row[string, nestedRecord]]{pool: spare}
	timed := seed%2 == 0
	b.length = random.IntN(20)
	b.sizeInBatches = random.Int64N(5)
	for i := 0; i <= b.length; i++ {
		if timed && random.IntN(3) == 0 {
			b.marks = append(b.marks, progressMark{i, progress{int64(random.Uint64()), random.IntN(2) == 0, random.IntN(2) == 0}})
		}
		if i == b.length {
			break
		}
		key := strings.Repeat("k", random.IntN(200))
		b.rows = append(b.rows, row[string, nestedRecord]{key, nestedRecord{strings.Repeat("é", random.IntN(1<<random.IntN(15))), map[int]bool{i: true}}})
		b.hashes = append(b.hashes, keygroups.Hash([]byte(key)))
		b.origins = append(b.origins, origin(random.Uint64()))
		if timed {
			b.times = append(b.times, []int64{StartOfTime, EndOfTime, random.Int64()}[random.IntN(3)])
		}
	}
	return b
}

func nestedRecordRoute(t *testing.T) *ByKey[string, nestedRecord] {
	key, err := codec.KeyFor[string]()
	if err != nil {
		t.Fatal(err)
	}
	return &ByKey[string, nestedRecord]{Key: key, Records: codecOf[nestedRecord]()}
}

func TestABatchReachesAnotherWorkerAsItWas(t *testing.T) {
	for seed := range uint64(300) {
		sender, receiver := nestedRecordRoute(t), nestedRecordRoute(t)
		encoded, err := sender.Encode(randomBatch(seed, &sender.pool))
		if err != nil {
			t.Fatal(err)
		}
		decoded, err := receiver.Decode(encoded)
		if err != nil {
			t.Fatal(err)
		}
		got, want := decoded.(*batch[row[string, nestedRecord]]), randomBatch(seed, nil)
		if !reflect.DeepEqual(got.batchHeader, want.batchHeader) || !reflect.DeepEqual(got.rows, want.rows) || !reflect.DeepEqual(got.hashes, want.hashes) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
		for _, malformed := range [][]byte{encoded[:len(encoded)-1], encoded[:len(encoded)/2], append(encoded, 0)} {
			if _, err := receiver.Decode(malformed); err == nil {
				t.Fatalf("seed %d: %d of its %d bytes pass for a batch", seed, len(malformed), len(encoded))
			}
		}
	}
}

func sendRows[K, T any](t *testing.T, rows []row[K, T], between func()) *batch[row[K, T]] {
	key, err := codec.KeyFor[K]()
	if err != nil {
		t.Fatal(err)
	}
	route := &ByKey[K, T]{Key: key, Records: codecOf[T]()}
	b := &batch[row[K, T]]{pool: &route.pool, rows: slices.Clone(rows)}
	b.length = len(rows)
	b.origins = make([]origin, len(rows))
	encoded, err := route.Encode(b)
	if err != nil {
		t.Fatal(err)
	}
	between()
	decoded, err := route.Decode(encoded)
	if err != nil {
		t.Fatal(err)
	}
	return decoded.(*batch[row[K, T]])
}

func TestSmallFixedRowsReachAnotherWorkerWithTheirHashes(t *testing.T) {
	rows := []row[int16, [2]float64]{{-7, [2]float64{1, 2}}, {0, [2]float64{}}, {300, [2]float64{-1, 0.5}}}
	got := sendRows(t, rows, func() {})
	if !slices.Equal(got.rows, rows) {
		t.Fatalf("got %v, want %v", got.rows, rows)
	}
	key, _ := codec.KeyFor[int16]()
	for i := range rows {
		if want := keygroups.Hash(key.Bytes(new([]byte), &rows[i].key)); got.hashes[i] != want {
			t.Fatalf("the hash of key %d is %#x, want %#x", rows[i].key, got.hashes[i], want)
		}
	}
}

// symbol is an index into symbols, which each process fills in its own order.
type symbol struct{ index int }

var symbols []string

func (s symbol) MarshalText() ([]byte, error) { return []byte(symbols[s.index]), nil }

func (s *symbol) UnmarshalText(text []byte) error {
	s.index = slices.Index(symbols, string(text))
	return nil
}

func TestARecordWithAMarshalerReachesAnotherWorkerThroughIt(t *testing.T) {
	symbols = []string{"EUR", "USD"}
	got := sendRows(t, []row[int64, symbol]{{1, symbol{0}}}, func() { symbols = []string{"USD", "EUR"} })
	if name := symbols[got.rows[0].record.index]; name != "EUR" {
		t.Fatalf("EUR arrives as %s", name)
	}
}
