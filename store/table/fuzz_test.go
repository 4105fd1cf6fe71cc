package table

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/weir-io/weir/internal/fuzztest"
)

// FuzzEntries takes each line of its input for a section's number, a key, and a value after "=". A key with none is deleted.
func FuzzEntries(f *testing.F) {
	f.Add([]byte("1=\n1a=x\n1ab\n2a=y\n2a\x00=z"), "a")
	f.Fuzz(func(t *testing.T, lines []byte, start string) {
		fuzztest.Bound(t, lines, []byte(start))
		const padding, sections = "same", 3
		m := model{0: {}, 1: {}, 2: {}}
		for line := range bytes.Lines(lines) {
			key, value, isSet := bytes.Cut(line[1:], []byte("="))
			next := item{padding + string(key), string(bytes.Repeat(value, 100)), !isSet}
			m[uint32(line[0]%sections)][next.key] = next
		}
		table := m.write(t)
		scanner := table.NewScanner(table.reader(), 0)
		finder := table.NewFinder(table.reader(), &Cache{Limit: 1 << 20})
		for number, items := range m {
			scanner.Seek(number, []byte(padding+start))
			mustGive(t, scanner, items.from(padding+start))
			for _, next := range append(items.from(""), item{key: padding + start}) {
				if got, err := find(finder, number, next.key); err != nil || got != items[next.key] {
					t.Fatalf("section %d gave %v and %v for %q", number, got, err, next.key)
				}
			}
		}
	})
}

// checksumPartition makes a table of one partition. It gives that the right checksums, or hardly any input would get past those.
func checksumPartition(index, blocks, fence []byte) ([]byte, Info) {
	index = bytes.Clone(index)
	if len(index) >= indexHeaderBytes {
		count, filterSize := int(binary.LittleEndian.Uint32(index)), int(binary.LittleEndian.Uint32(index[4:]))
		handles := index[min(indexHeaderBytes+filterSize, len(index)):]
		start := 0
		for ; count > 0 && len(handles) >= handleBytes; count, handles = count-1, handles[handleBytes:] {
			end := min(max(int(binary.LittleEndian.Uint32(handles[blockEndAt:])), start), len(blocks))
			binary.LittleEndian.PutUint32(handles[checksumAt:], crc32.Checksum(blocks[start:end], castagnoli))
			start = end
		}
	}
	var top []byte
	for _, number := range []int{1, len(index), int(crc32.Checksum(index, castagnoli)), len(blocks), 1, 0, len(fence)} {
		top = binary.AppendUvarint(top, uint64(number))
	}
	return checksumTopIndex(append(index, blocks...), append(top, fence...))
}

func checksumTopIndex(partitions, top []byte) ([]byte, Info) {
	content := append(bytes.Clone(partitions), top...)
	content = append(binary.LittleEndian.AppendUint32(content, uint32(len(top))), magic...)
	return content, Info{Size: int64(len(content)), IndexSize: uint32(len(top)), IndexChecksum: crc32.Checksum(top, castagnoli)}
}

// mustReadOrBeDamaged reads bytes that may be anything in every way.
func mustReadOrBeDamaged(t *testing.T, content []byte, info Info, key string) {
	from := bytes.NewReader(content)
	table, err := Open(from, info)
	errs := []error{err}
	if err == nil {
		key += "\x00\x00\x00\x00"
		_, finding := find(table.NewFinder(from, new(Cache)), 1, key)
		errs = append(errs, finding, table.Copy(io.Discard, from, 0, math.MaxUint32))
		scanner := table.NewScanner(from, 100)
		for _, start := range [][]byte{nil, []byte(key)} {
			scanner.Seek(1, start)
			items, err := take(scanner, len(content))
			if len(items) == len(content) {
				t.Fatal("a scan does not end")
			}
			errs = append(errs, err)
		}
	}
	for _, err := range errs {
		if err != nil && !isDamage(err) {
			t.Fatal(err)
		}
	}
}

func FuzzPartition(f *testing.F) {
	table := shape{blockEntries + 10, closeKey, smallValue}.model(rand.New(rand.NewPCG(1, 1))).write(f)
	p := table.partitions[0]
	f.Add(table.content[:p.indexSize], table.content[p.indexSize:p.end()], []byte(p.fence), "\x00\x00\x00\x01")
	f.Fuzz(func(t *testing.T, index, blocks, fence []byte, key string) {
		fuzztest.Bound(t, index, blocks, fence, []byte(key))
		content, info := checksumPartition(index, blocks, fence)
		mustReadOrBeDamaged(t, content, info, key)
	})
}

func FuzzTopIndex(f *testing.F) {
	table := shape{10, closeKey, smallValue}.model(rand.New(rand.NewPCG(1, 1))).write(f)
	end := table.Extent(0, math.MaxUint32).Size
	f.Add(table.content[end:][:table.IndexSize], "\x00\x00\x00\x01")
	f.Fuzz(func(t *testing.T, top []byte, key string) {
		fuzztest.Bound(t, top, []byte(key))
		content, info := checksumTopIndex(table.content[:end], top)
		mustReadOrBeDamaged(t, content, info, key)
	})
}
