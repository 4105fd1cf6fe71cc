package table

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// probes returns some keys of a section, their neighbours, and others of their shape.
func probes(s shape, sorted []item, random *rand.Rand, count int) []string {
	keys := []string{"\x00\x00\x00\x00", strings.Repeat("\xff", 20)}
	for range count {
		keys = append(keys, s.key(random))
		if len(sorted) > 0 {
			key := sorted[random.IntN(len(sorted))].key
			keys = append(keys, key, key+"\x00", key[:max(len(key)-1, MinKeyBytes)])
		}
	}
	return keys
}

func TestFindGivesWhatWasWrittenWithAnyCache(t *testing.T) {
	eachShape(t, func(t *testing.T, s shape, random *rand.Rand) {
		models := []model{s.model(random), s.model(random)}
		tables := []written{models[0].write(t), models[1].write(t)}
		for _, limit := range []int64{0, 12 << 10, 1 << 30} {
			cache := &Cache{Limit: limit}
			finders := []*Finder{tables[0].NewFinder(tables[0].reader(), cache), tables[1].NewFinder(tables[1].reader(), cache)}
			for _, number := range testSections {
				sorted := models[0][number].from("")
				keys := probes(s, sorted, random, 50)
				for _, next := range sorted {
					keys = append(keys, next.key)
				}
				for _, key := range keys {
					for i, finder := range finders {
						if got, err := find(finder, number, key); err != nil || got != models[i][number][key] || cache.Bytes() > limit {
							t.Fatalf("section %d gave %.40q and %v for %.40q, with %d of %d bytes cached", number, got.value, err, key, cache.Bytes(), limit)
						}
					}
				}
			}
			finders[0].Close()
			finders[1].Close()
			if cache.Bytes() != 0 {
				t.Fatalf("closed finders leave %d bytes in the cache", cache.Bytes())
			}
		}
	})
}

type countingReader struct {
	io.ReaderAt
	reads int
}

func (r *countingReader) ReadAt(into []byte, offset int64) (int, error) {
	r.reads++
	return r.ReaderAt.ReadAt(into, offset)
}

func TestAFilterSparesTheReadOfMostAbsentKeys(t *testing.T) {
	const lookups = 10_000
	random := rand.New(rand.NewPCG(3, 4))
	table := shapes["hashed keys"].model(random).write(t)
	from := &countingReader{ReaderAt: table.reader()}
	finder := table.NewFinder(from, &Cache{Limit: 1 << 20})
	for range lookups {
		_, err := find(finder, 1, hashedKey(random))
		check(t, err)
	}
	if from.reads > lookups/50 {
		t.Errorf("%d absent keys took %d reads", lookups, from.reads)
	}
}

func TestAScannerSeeksToAnyKey(t *testing.T) {
	eachShape(t, func(t *testing.T, s shape, random *rand.Rand) {
		m := s.model(random)
		table := m.write(t)
		for _, readBytes := range []int{0, 5000, 1 << 20} {
			scanner := table.NewScanner(table.reader(), readBytes)
			for _, number := range slices.Backward(testSections) {
				sorted := m[number].from("")
				scanner.Seek(number, nil)
				mustGive(t, scanner, sorted)
				starts := probes(s, sorted, random, 5)
				for _, p := range table.partitions {
					starts = append(starts, p.fence)
				}
				for _, start := range starts {
					first, _ := slices.BinarySearchFunc(sorted, start, func(i item, key string) int { return strings.Compare(i.key, key) })
					most := 1 + random.IntN(min(s.entries/4, 2*blockEntries)+1)
					scanner.Seek(number, []byte(start))
					if got, err := take(scanner, most); err != nil || !slices.Equal(got, sorted[first:min(first+most, len(sorted))]) {
						t.Fatalf("section %d gave %d items and %v from %.40q, reading %d bytes at a time", number, len(got), err, start, readBytes)
					}
				}
			}
		}
	})
}

func TestAMergeGivesTheNewestEntryOfEachKey(t *testing.T) {
	eachShape(t, func(t *testing.T, s shape, random *rand.Rand) {
		var scanners []*Scanner
		want := section{}
		for range 6 {
			var cursors []Cursor
			for _, scanner := range scanners {
				scanner.Seek(1, nil)
				cursors = append(cursors, scanner)
			}
			mustGive(t, Merge(cursors), want.from(""))

			newer := shape{random.IntN(s.entries + 1), s.key, s.value}.model(random)[1]
			for _, older := range want.from("") {
				if random.IntN(4) == 0 {
					newer[older.key] = item{key: older.key, value: smallValue(random)}
				}
			}
			table := model{1: newer}.write(t)
			scanners = append(scanners, table.NewScanner(table.reader(), 0))
			maps.Copy(want, newer)
		}
	})
}

// excerpt has only the bytes of a table from some offset on.
type excerpt struct {
	content []byte
	offset  int64
}

func (e excerpt) ReadAt(into []byte, offset int64) (int, error) {
	return bytes.NewReader(e.content).ReadAt(into, offset-e.offset)
}

func TestACopyOfSomeSectionsIsEnoughToReadThem(t *testing.T) {
	eachShape(t, func(t *testing.T, s shape, random *rand.Rand) {
		m := s.model(random)
		table := m.write(t)
		for _, bounds := range [][2]uint32{{0, 1}, {1, 2}, {2, 5}, {3, 5}, {2, 1 << 21}} {
			var copied bytes.Buffer
			check(t, table.Copy(&copied, table.reader(), bounds[0], bounds[1]))
			extent := table.Extent(bounds[0], bounds[1])
			want := Extent{Offset: extent.Offset, Size: int64(copied.Len())}
			scanner := table.NewScanner(excerpt{copied.Bytes(), extent.Offset}, 1<<20)
			for number, items := range m {
				if number < bounds[0] || number >= bounds[1] {
					continue
				}
				scanner.Seek(number, nil)
				mustGive(t, scanner, items.from(""))
				for _, next := range items {
					want.Entries++
					if next.deleted {
						want.Deletions++
					}
				}
			}
			if extent != want {
				t.Errorf("the sections %v have the extent %+v, want %+v", bounds, extent, want)
			}
		}
		if table.Size != int64(len(table.content)) || table.Checksum != crc32.Checksum(table.content, castagnoli) {
			t.Errorf("%+v does not describe the table", table.Info)
		}
	})
}

func TestADeletedEntryIsStoredWithoutItsValue(t *testing.T) {
	table := model{1: {"gone": {"gone", "stale", true}, "kept": {"kept", "value", false}}}.write(t)
	scanner := table.NewScanner(table.reader(), 0)
	scanner.Seek(1, nil)
	mustGive(t, scanner, []item{{"gone", "", true}, {"kept", "value", false}})
}

var errDisk = errors.New("the disk has failed")

// flakyWriter fails one write.
type flakyWriter struct{ before int }

func (w *flakyWriter) Write(content []byte) (int, error) {
	w.before--
	if w.before == -1 {
		return 0, errDisk
	}
	return len(content), nil
}

func TestAnyFailedWriteFailsTheTable(t *testing.T) {
	m := shape{10, hashedKey, smallValue}.model(rand.New(rand.NewPCG(5, 6)))
	for before := range 2*len(m.write(t).partitions) + 1 {
		w := NewWriter(&flakyWriter{before})
		_ = m.addTo(w) // Finish repeats the error
		if _, err := w.Finish(); !errors.Is(err, errDisk) {
			t.Errorf("a failure after %d writes gave: %v", before, err)
		}
	}
}

type failingReader struct{}

func (failingReader) ReadAt([]byte, int64) (int, error) { return 0, errDisk }

func TestAFailedReadIsNotTakenForDamageOrForTheEnd(t *testing.T) {
	table := model{1: {"kept": {key: "kept"}}}.write(t)
	sound, failing := table.NewScanner(table.reader(), 0), table.NewScanner(failingReader{}, 0)
	sound.Seek(1, nil)
	failing.Seek(1, nil)
	_, opening := Open(failingReader{}, table.Info)
	_, finding := find(table.NewFinder(failingReader{}, new(Cache)), 1, "kept")
	_, merging := take(Merge([]Cursor{sound, failing}), 2)
	for i, err := range []error{opening, finding, merging, table.Copy(io.Discard, failingReader{}, 0, 2)} {
		if !errors.Is(err, errDisk) || isDamage(err) {
			t.Errorf("call %d gave: %v", i, err)
		}
	}
}

// mustNotice holds each way of reading a damaged table to the truth or an error.
func mustNotice(t *testing.T, m model, sorted map[uint32][]item, info Info, content []byte) {
	from := bytes.NewReader(content)
	table, err := Open(from, info)
	if isDamage(err) {
		return
	}
	check(t, err)
	if err := table.Copy(io.Discard, from, 0, 1<<21); !isDamage(err) {
		t.Fatalf("a copy gave: %v", err)
	}
	var scansFailed, findsFailed bool
	scanner := table.NewScanner(from, 0)
	finder := table.NewFinder(from, &Cache{Limit: 1 << 20})
	for number, want := range sorted {
		scanner.Seek(number, nil)
		got, err := take(scanner, len(want)+1)
		if len(got) > len(want) || !slices.Equal(got, want[:len(got)]) || len(got) < len(want) && !isDamage(err) {
			t.Fatalf("section %d gave %v and %v", number, got, err)
		}
		if err != nil {
			scansFailed = true
			if e, err := scanner.Next(); !isDamage(err) {
				t.Fatalf("after an error, section %d gave %v and %v", number, e, err)
			}
		}
		for key, want := range m[number] {
			got, err := find(finder, number, key)
			if got != want && !isDamage(err) {
				t.Fatalf("section %d gave %v and %v, want %v", number, got, err, want)
			}
			findsFailed = findsFailed || err != nil
		}
	}
	if !scansFailed || !findsFailed {
		t.Fatalf("scans noticed the damage: %t; finds did: %t", scansFailed, findsFailed)
	}
}

func TestEveryDamagedByteIsAnErrorAndNeverAWrongAnswer(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	m := shape{blockEntries + 10, hashedKey, smallValue}.model(random)
	table := m.write(t)
	sorted := map[uint32][]item{}
	for number, items := range m {
		sorted[number] = items.from("")
	}
	for i := range table.content {
		flipped := bytes.Clone(table.content)
		flipped[i] ^= 1 << random.IntN(8)
		mustNotice(t, m, sorted, table.Info, flipped)
		mustNotice(t, m, sorted, table.Info, table.content[:i])
	}
}
