package store

import (
	"encoding/binary"
	"io"

	"github.com/weir-io/weir/store/table"
)

// StateStats is what a table holds of one state.
type StateStats struct {
	Entries uint64
	// Bytes are those of the keys and values.
	Bytes uint64
}

// builder writes rows to a table, and lists their wake-ups behind each key group.
type builder struct {
	writer  *table.Writer
	group   int
	tallies []StateStats // by the state's number

	// The wake-ups of the group in hand, by timeline. Keys has the key of each row with one, after its size.
	wakes [Timelines][]rank
	keys  []byte
	spare []rank
	wake  table.Entry
}

func newBuilder(out io.Writer) *builder { return &builder{writer: table.NewWriter(out), group: -1} }

// add takes rows in the order of their groups and keys.
func (b *builder) add(group int, row *table.Entry) error {
	if group != b.group {
		if err := b.endGroup(); err != nil {
			return err
		}
		b.group = group
		b.writer.Begin(rowSection(group), true)
	}
	if !row.Deleted {
		if err := b.note(row); err != nil {
			return err
		}
	}
	return b.writer.Add(row)
}

func (b *builder) note(row *table.Entry) error {
	in := decoder{rest: row.Value}
	if mask, times := in.wakes(); mask != 0 {
		for line, time := range times {
			if mask>>line&1 != 0 {
				b.wakes[line] = append(b.wakes[line], rank{uint64(time) ^ 1<<63, len(b.keys)})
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
		for len(b.tallies) <= t.number() {
			b.tallies = append(b.tallies, StateStats{})
		}
		tally := &b.tallies[t.number()]
		entries := uint64(1)
		if t.form() != valueForm {
			entries, _ = binary.Uvarint(payload)
		}
		tally.Entries += entries
		tally.Bytes += uint64(keyBytes + len(payload))
	}
	return in.err()
}

func (b *builder) endGroup() error {
	for line := range b.wakes {
		if len(b.wakes[line]) == 0 {
			continue
		}
		b.wakes[line], b.spare = sortRanks(b.wakes[line], b.spare)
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
