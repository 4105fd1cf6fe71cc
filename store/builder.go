package store

import (
	"encoding/binary"
	"io"

	"github.com/weir-io/weir/store/table"
)

// StateStats counts what one state has in a table.
type StateStats struct {
	Entries uint64
	// Bytes is the total size of the keys and values.
	Bytes uint64
}

// builder writes rows to a table. After the rows of each key group it writes their wake-ups, sorted by time.
type builder struct {
	writer *table.Writer
	group  int
	stats  []StateStats // indexed by state number

	// wakes collects the wake-ups of the current group, by timeline. Each one points into keys, which holds the
	// length-prefixed keys of their rows.
	wakes [Timelines][]sortKey
	keys  []byte
	spare []sortKey
	wake  table.Entry
}

func newBuilder(out io.Writer) *builder { return &builder{writer: table.NewWriter(out), group: -1} }

// add writes a row. Rows must arrive sorted by group, and then by key.
func (b *builder) add(group int, row *table.Entry) error {
	if group != b.group {
		if err := b.endGroup(); err != nil {
			return err
		}
		b.group = group
		b.writer.Begin(rowSection(group), true)
	}
	if !row.Deleted {
		if err := b.collect(row); err != nil {
			return err
		}
	}
	return b.writer.Add(row)
}

// collect remembers a row's wake-ups, and adds its cells to the statistics.
func (b *builder) collect(row *table.Entry) error {
	in := decoder{rest: row.Value}
	if mask, times := in.wakes(); mask != 0 {
		for line, time := range times {
			if mask>>line&1 != 0 {
				b.wakes[line] = append(b.wakes[line], sortKey{uint64(time) ^ 1<<63, len(b.keys)})
			}
		}
		b.keys = append(binary.AppendUvarint(b.keys, uint64(len(row.Key))), row.Key...)
	}
	keyBytes := max(len(row.Key)-hashBytes-1, 0)
	for len(in.rest) > 0 {
		t, payload := in.cell()
		if t.form() >= hiddenForm {
			continue
		}
		if t.number() > maxStates {
			return errMalformed
		}
		for len(b.stats) <= t.number() {
			b.stats = append(b.stats, StateStats{})
		}
		stats := &b.stats[t.number()]
		stats.Entries += entriesOfCell(t, payload)
		stats.Bytes += uint64(keyBytes + len(payload))
	}
	return in.err()
}

func (b *builder) endGroup() error {
	for line := range b.wakes {
		if len(b.wakes[line]) == 0 {
			continue
		}
		b.wakes[line], b.spare = radixSort(b.wakes[line], b.spare)
		b.writer.Begin(wakeSection(b.group, line), false)
		for _, wake := range b.wakes[line] {
			in := decoder{rest: b.keys[wake.offset:]}
			b.wake.Key = append(binary.BigEndian.AppendUint64(b.wake.Key[:0], wake.order), in.sized()...)
			if err := b.writer.Add(&b.wake); err != nil {
				return err
			}
		}
		b.wakes[line] = b.wakes[line][:0]
	}
	b.keys = b.keys[:0]
	return nil
}

func (b *builder) finish() (*table.Table, error) {
	if err := b.endGroup(); err != nil {
		return nil, err
	}
	return b.writer.Finish()
}
