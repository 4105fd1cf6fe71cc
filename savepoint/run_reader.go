package savepoint

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
)

// runReader reads the sections of a run that its index locates.
type runReader struct {
	location Location
	file     file
	index    *wire.RunIndex
	in       *bufio.Reader
	block    []byte
}

// openRunFile opens a run and checks its size.
func openRunFile(location Location, run *wire.Run) (file, error) {
	f, err := location.storage.open(location.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(location, "it is missing")
	} else if err != nil {
		return nil, err
	}
	if uint64(f.size()) != run.Size {
		f.Close()
		return nil, damaged(location, "it has %d bytes, and should have %d", f.size(), run.Size)
	}
	return f, nil
}

func openRun(folder Location, run *wire.Run) (*runReader, error) {
	r := &runReader{location: folder.Join(run.File), index: new(wire.RunIndex), in: bufio.NewReaderSize(nil, 4*blockBytes)}
	var err error
	if r.file, err = openRunFile(r.location, run); err != nil {
		return nil, err
	}
	if err := r.readIndex(run); err != nil {
		r.file.Close()
		return nil, err
	}
	return r, nil
}

func (r *runReader) readIndex(run *wire.Run) error {
	end := r.file.size() - int64(footerBytes)
	if end < 0 {
		return damaged(r.location, "it is too short to be a run")
	}
	footer := make([]byte, footerBytes)
	if _, err := r.file.ReadAt(footer, end); err != nil {
		return err
	}
	start := end - int64(binary.LittleEndian.Uint32(footer))
	if string(footer[4:]) != runMagic || start < 0 {
		return damaged(r.location, "its footer is wrong")
	}
	index := make([]byte, end-start)
	if _, err := r.file.ReadAt(index, start); err != nil {
		return err
	}
	if crc32.Checksum(index, castagnoli) != run.IndexChecksum || proto.Unmarshal(index, r.index) != nil {
		return damaged(r.location, "the checksum of its index does not match")
	}
	left, previous := uint64(start), int64(-1)
	for _, s := range r.index.Sections {
		order := int64(s.Group)<<32 | int64(s.State)
		if s.Size > left || order <= previous || int(s.State) >= len(r.index.States) || !groupsOf(run).Contains(int(s.Group)) {
			return damaged(r.location, "its index does not fit it")
		}
		left, previous = left-s.Size, order
	}
	return nil
}

func groupsOf(run *wire.Run) keygroups.Range {
	return keygroups.Range{Start: int(run.GroupStart), End: int(run.GroupEnd)}
}

// each visits the entries of the given groups and states. State is an index into states.
func (r *runReader) each(groups keygroups.Range, states []string, visit func(group, state int, key, value []byte) error) error {
	var offset int64
	for _, s := range r.index.Sections {
		if state := slices.Index(states, r.index.States[s.State]); state >= 0 && groups.Contains(int(s.Group)) {
			err := r.section(offset, s, func(key, value []byte) error { return visit(int(s.Group), state, key, value) })
			if err != nil {
				return err
			}
		}
		offset += int64(s.Size)
	}
	return nil
}

func (r *runReader) section(offset int64, s *wire.RunIndex_Section, visit func(key, value []byte) error) error {
	r.in.Reset(io.NewSectionReader(r.file, offset, int64(s.Size)))
	var checksum uint32
	var previous []byte
	for end := offset + int64(s.Size); offset < end; offset += int64(len(r.block)) {
		entries, err := r.readBlock(offset, end)
		if err != nil {
			return err
		}
		checksum = crc32.Update(checksum, castagnoli, r.block[len(r.block)-checksumBytes:])
		for len(entries) > 0 {
			var key, value []byte
			if key, value, entries = cutEntry(entries); key == nil || previous != nil && bytes.Compare(previous, key) >= 0 {
				return damaged(r.location, "the block at byte %d has an entry that is malformed or out of order", offset)
			}
			if err := visit(key, value); err != nil {
				return err
			}
			previous = key
		}
		previous = bytes.Clone(previous)
	}
	if checksum != s.Checksum {
		return damaged(r.location, "key group %d has blocks that do not belong to it", s.Group)
	}
	return nil
}

func (r *runReader) readBlock(offset, end int64) (entries []byte, err error) {
	size := int64(4 + checksumBytes)
	if header, err := r.in.Peek(4); err == nil {
		size += int64(binary.LittleEndian.Uint32(header))
	}
	if offset+size > end {
		return nil, damaged(r.location, "the block at byte %d has a wrong size", offset)
	}
	r.block = slices.Grow(r.block[:0], int(size))[:size]
	if _, err := io.ReadFull(r.in, r.block); err != nil {
		return nil, fmt.Errorf("reading %s: %w", r.location, err)
	}
	body := r.block[:size-checksumBytes]
	if crc32.Checksum(body, castagnoli) != binary.LittleEndian.Uint32(r.block[len(body):]) {
		return nil, damaged(r.location, "the checksum of the block at byte %d does not match", offset)
	}
	return body[4:], nil
}

// cutEntry returns a nil key if b does not begin with an entry.
func cutEntry(b []byte) (key, value, rest []byte) {
	keySize, n := binary.Uvarint(b)
	if n <= 0 {
		return nil, nil, nil
	}
	valueSize, m := binary.Uvarint(b[n:])
	if m <= 0 || valueSize == 0 {
		return nil, nil, nil
	}
	b, valueSize = b[n+m:], valueSize-1
	if keySize > uint64(len(b)) || valueSize > uint64(len(b))-keySize {
		return nil, nil, nil
	}
	return b[:keySize], b[keySize:][:valueSize], b[keySize+valueSize:]
}

// copyRun passes every byte of a run to out, and checks them against the metadata.
func copyRun(out io.Writer, folder Location, run *wire.Run) error {
	location := folder.Join(run.File)
	f, err := openRunFile(location, run)
	if err != nil {
		return err
	}
	defer f.Close()
	checksum := crc32.New(castagnoli)
	if _, err := io.CopyBuffer(io.MultiWriter(checksum, out), io.NewSectionReader(f, 0, f.size()), make([]byte, 4*blockBytes)); err != nil {
		return err
	}
	if checksum.Sum32() != run.Checksum {
		return damaged(location, "its checksum does not match")
	}
	return nil
}
