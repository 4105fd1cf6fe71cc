package operator

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir-io/weir/store"
)

// countingBacking counts its open files. With isFull, it takes no more bytes.
type countingBacking struct {
	open, mostOpen int
	isFull         bool
}

type countedDraft struct {
	store.FileWriter
	backing *countingBacking
}

type countedFile struct {
	store.File
	backing *countingBacking
}

func (b *countingBacking) Create() store.FileWriter {
	b.open++
	b.mostOpen = max(b.mostOpen, b.open)
	return countedDraft{store.NewMemory().Create(), b}
}

func (d countedDraft) Write(content []byte) (int, error) {
	if d.backing.isFull {
		return 0, errors.New("the disk is full")
	}
	return d.FileWriter.Write(content)
}

func (d countedDraft) Finish() (store.File, error) {
	file, err := d.FileWriter.Finish()
	return countedFile{file, d.backing}, err
}

func (f countedFile) Close() error {
	f.backing.open--
	return f.File.Close()
}

func TestTheSorterIsStableAndKeepsItsMemoryAndFilesBounded(t *testing.T) {
	const memory, entries = 512, 10_000 // enough for three levels of tables
	backing := new(countingBacking)
	s := entrySorter{ctx: t.Context(), backing: backing, memory: memory}
	random := rand.New(rand.NewPCG(1, 1))
	fields := make([][]byte, entries)
	want := make([]uint32, entries)
	for i := range fields {
		for range random.IntN(12) {
			fields[i] = append(fields[i], []byte{0, 0, 1, 0xff}[random.IntN(4)])
		}
		want[i] = uint32(i)
		if err := s.add(appendOrdered(nil, fields[i]), binary.BigEndian.AppendUint32(nil, want[i])); err != nil {
			t.Fatal(err)
		}
		if len(s.data) >= memory {
			t.Fatalf("it holds %d bytes", len(s.data))
		}
	}
	slices.SortStableFunc(want, func(a, b uint32) int { return bytes.Compare(fields[a], fields[b]) })
	var got []uint32
	err := s.each(func(value []byte) error {
		got = append(got, binary.BigEndian.Uint32(value))
		return nil
	})
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("%d entries came back, in another order or with the error %v", len(got), err)
	}
	highestLevel := s.runs[0].level
	s.close()
	if highestLevel != 2 || backing.mostOpen > 3*sortFanIn || backing.open != 0 {
		t.Fatalf("it reached level %d with at most %d files, and left %d", highestLevel, backing.mostOpen, backing.open)
	}
}

func TestTheSorterStopsAtAFullDiskAndWhenItsAttemptEnds(t *testing.T) {
	backing := &countingBacking{isFull: true}
	s := entrySorter{ctx: t.Context(), backing: backing, memory: 1}
	if err := s.add([]byte("key"), nil); !errors.Is(err, store.ErrBroken) || backing.open != 0 {
		t.Fatalf("got %v, and %d files are left", err, backing.open)
	}
	ended, end := context.WithCancel(t.Context())
	end()
	s.ctx = ended
	if err := s.each(func([]byte) error { return nil }); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}
