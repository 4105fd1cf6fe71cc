package savepoint

import (
	"bufio"
	"encoding/binary"
	"hash"
	"hash/crc32"
	"io"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
)

// A run is entries sorted by key group, state and key. Fixed-size numbers are little-endian.
//
//	run:     | section | ... | section | index | index size (4) | magic (8) |
//	section: | block | ... | block |      one state in one key group
//	block:   | size of entries (4) | entry | ... | entry | CRC32C of the block so far (4) |
//	entry:   | key size (uvarint) | value size + 1 (uvarint) | key | value |
//
// The index is a wire.RunIndex, which locates each section, so a restore reads
// only its own key groups. The metadata holds the index's checksum and the index
// those of its sections, so no block can pass for another.
const (
	runMagic    = "weirrun1"
	footerBytes = 4 + len(runMagic)
	blockBytes  = 64 << 10 // a block ends with the entry that takes it past this
)

// RunWriter writes one run.
type RunWriter struct {
	draft    draft
	out      *bufio.Writer
	checksum hash.Hash32
	run      *wire.Run
	index    *wire.RunIndex
	section  *wire.RunIndex_Section
	block    []byte
	states   []*wire.State
}

// CreateRun starts a run of the named states in a snapshot's folder. It must be followed by Discard.
func CreateRun(folder Location, name string, groups keygroups.Range, states []string) (*RunWriter, error) {
	d, err := folder.storage.create(folder.Join(name).path)
	if err != nil {
		return nil, err
	}
	w := &RunWriter{
		draft: d, checksum: crc32.New(castagnoli), index: &wire.RunIndex{States: states}, block: make([]byte, 4),
		run: &wire.Run{File: name, GroupStart: uint32(groups.Start), GroupEnd: uint32(groups.End)},
	}
	w.out = bufio.NewWriterSize(io.MultiWriter(d, w.checksum), 2*blockBytes)
	for _, state := range states {
		w.states = append(w.states, &wire.State{Name: state, Entries: make([]uint64, groups.Len())})
	}
	return w, nil
}

// Add appends an entry. Entries must come in order.
func (w *RunWriter) Add(group, state int, key, value []byte) error {
	sameSection := w.section != nil && w.section.Group == uint32(group) && w.section.State == uint32(state)
	if !sameSection || len(w.block) >= blockBytes {
		if err := w.endBlock(); err != nil {
			return err
		}
	}
	if !sameSection {
		w.section = &wire.RunIndex_Section{Group: uint32(group), State: uint32(state)}
		w.index.Sections = append(w.index.Sections, w.section)
	}
	w.block = binary.AppendUvarint(binary.AppendUvarint(w.block, uint64(len(key))), uint64(len(value))+1)
	w.block = append(append(w.block, key...), value...)
	s := w.states[state]
	s.Entries[group-int(w.run.GroupStart)]++
	s.Bytes += uint64(len(key) + len(value))
	return nil
}

func (w *RunWriter) endBlock() error {
	if w.section == nil {
		return nil
	}
	binary.LittleEndian.PutUint32(w.block, uint32(len(w.block)-4))
	block := binary.LittleEndian.AppendUint32(w.block, crc32.Checksum(w.block, castagnoli))
	w.section.Checksum = crc32.Update(w.section.Checksum, castagnoli, block[len(block)-checksumBytes:])
	w.section.Size += uint64(len(block))
	w.run.Size += uint64(len(block))
	w.block = block[:4]
	_, err := w.out.Write(block)
	return err
}

// Finish makes the run durable, and returns it as an operator's part of a snapshot.
func (w *RunWriter) Finish(uid string) (*wire.Operator, error) {
	if err := w.endBlock(); err != nil {
		return nil, err
	}
	index, err := proto.Marshal(w.index)
	if err != nil {
		return nil, err
	}
	w.run.IndexChecksum = crc32.Checksum(index, castagnoli)
	tail := append(binary.LittleEndian.AppendUint32(index, uint32(len(index))), runMagic...)
	w.run.Size += uint64(len(tail))
	_, _ = w.out.Write(tail) // Flush repeats the error
	if err := w.out.Flush(); err != nil {
		return nil, err
	}
	w.run.Checksum = w.checksum.Sum32()
	return &wire.Operator{Uid: uid, States: w.states, Runs: []*wire.Run{w.run}}, w.draft.publish()
}

// Discard removes the run unless it was finished.
func (w *RunWriter) Discard() { w.draft.discard() }
