package operator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weir-io/weir/store"
	"github.com/weir-io/weir/store/table"
)

const (
	// sortFanIn is how many tables of one size are merged into one of the next.
	sortFanIn = 16
	// sortReadBytes is the read buffer of each table in a merge.
	sortReadBytes = 32 << 10
)

// entrySorter is an external merge sort of keys with values. What does not fit in its memory goes to tables in a
// backing. No key may be a proper prefix of another. It must be closed.
type entrySorter struct {
	ctx     context.Context
	backing store.Backing
	memory  int

	// data has the entries that are not in a table yet, encoded as in a table's block.
	data  []byte
	slots []sortSlot
	// added is appended to each key, since a table's keys must differ.
	added   uint64
	scratch []byte
	// runs are ordered by level, highest first.
	runs []sortedRun
}

// sortSlot stands for an entry while they are sorted. Its key's prefix decides most comparisons.
type sortSlot struct {
	prefix uint64
	offset int
}

const sortSlotBytes = 16

type sortedRun struct {
	table *table.Table
	file  store.File
	// level is how many merges its entries have been through.
	level int
}

func (s *entrySorter) add(key, value []byte) error {
	s.added++
	s.scratch = binary.BigEndian.AppendUint64(append(s.scratch[:0], key...), s.added)
	s.slots = append(s.slots, sortSlot{table.Prefix(s.scratch), len(s.data)})
	s.data = table.AppendEntry(s.data, &table.Entry{Key: s.scratch, Value: value})
	if len(s.data)+sortSlotBytes*len(s.slots) < s.memory {
		return nil
	}
	return s.spill()
}

// spill writes the entries in memory to a table, and merges tables so that their number stays logarithmic.
func (s *entrySorter) spill() error {
	run, err := s.write(s.inMemory(), 0)
	if err != nil {
		return err
	}
	s.runs = append(s.runs, run)
	s.data = s.data[:0]
	s.slots = s.slots[:0]
	for len(s.runs) >= sortFanIn && s.runs[len(s.runs)-sortFanIn].level == run.level {
		first := len(s.runs) - sortFanIn
		if run, err = s.write(table.Merge(scannersOf(s.runs[first:])), run.level+1); err != nil {
			return err
		}
		closeSorted(s.runs[first:])
		s.runs = append(s.runs[:first], run)
	}
	return nil
}

func (s *entrySorter) write(from table.Cursor, level int) (sortedRun, error) {
	draft := s.backing.Create()
	writer := table.NewWriter(draft)
	writer.Begin(0, false)
	errCopy := s.drain(from, func(e *table.Entry) error { return sortFailed(writer.Add(e)) })
	written, errTable := writer.Finish()
	file, errFile := draft.Finish()
	run := sortedRun{written, file, level}
	err := cmp.Or(errCopy, sortFailed(errTable), sortFailed(errFile))
	if err != nil {
		closeSorted([]sortedRun{run})
	}
	return run, err
}

// each visits all the entries in the order of their keys, and those with equal keys in the order of their arrival.
func (s *entrySorter) each(visit func(value []byte) error) error {
	all := table.Merge(append(scannersOf(s.runs), s.inMemory()))
	return s.drain(all, func(e *table.Entry) error { return visit(e.Value) })
}

func (s *entrySorter) drain(from table.Cursor, visit func(*table.Entry) error) error {
	const checkEvery = 1024
	for visited := 0; ; visited++ {
		if visited%checkEvery == 0 && s.ctx.Err() != nil {
			return context.Cause(s.ctx)
		}
		e, err := from.Next()
		if e == nil || err != nil {
			return sortFailed(err)
		}
		if err := visit(e); err != nil {
			return err
		}
	}
}

func sortFailed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: sorting its entries: %w", store.ErrBroken, err)
}

func (s *entrySorter) close() {
	closeSorted(s.runs)
	*s = entrySorter{}
}

func closeSorted(runs []sortedRun) {
	for _, run := range runs {
		_ = run.file.Close() // at worst the file stays until the attempt ends
	}
}

func scannersOf(runs []sortedRun) (scanners []table.Cursor) {
	for _, run := range runs {
		scanner := run.table.NewScanner(run.file.NewReader(), sortReadBytes)
		scanner.Seek(0, nil)
		scanners = append(scanners, scanner)
	}
	return scanners
}

// inMemory sorts the entries that are in no table, and returns a cursor over them.
func (s *entrySorter) inMemory() table.Cursor {
	slices.SortFunc(s.slots, func(a, b sortSlot) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		var first, second table.Entry
		table.CutEntry(s.data[a.offset:], &first)
		table.CutEntry(s.data[b.offset:], &second)
		return bytes.Compare(first.Key, second.Key)
	})
	return &slotCursor{data: s.data, slots: s.slots}
}

type slotCursor struct {
	data  []byte
	slots []sortSlot
	entry table.Entry
}

func (c *slotCursor) Next() (*table.Entry, error) {
	if len(c.slots) == 0 {
		return nil, nil
	}
	table.CutEntry(c.data[c.slots[0].offset:], &c.entry)
	c.slots = c.slots[1:]
	return &c.entry, nil
}

// appendOrdered appends one field of a sort key. The result sorts as the field does, and is no prefix of another.
func appendOrdered(dst, field []byte) []byte {
	for _, b := range field {
		dst = append(dst, b)
		if b == 0 {
			dst = append(dst, 0xff)
		}
	}
	return append(dst, 0, 0)
}
