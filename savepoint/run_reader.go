package savepoint

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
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
	"github.com/weir-io/weir/store"
)

// runReader streams the sections that a run has for some key groups, and no other part of it but the index.
type runReader struct {
	ctx      context.Context
	location Location
	run      *wire.Run
	groups   keygroups.Range

	index   wire.RunIndex
	offsets []int64 // of the sections, and of the end of the last
	stream  io.Closer
	in      *bufio.Reader
	at, end int64 // of the stream

	// The section in hand.
	section        *wire.RunIndex_Section
	sectionEnd     int64
	checksum       uint32
	block, entries []byte
	entry          store.Entry
	lastKey        []byte
}

// checkRunFile finds a run that is missing or has the wrong size.
func checkRunFile(ctx context.Context, location Location, run *wire.Run) error {
	size, err := location.storage.size(ctx, location.path)
	if errors.Is(err, fs.ErrNotExist) {
		return damaged(location, "it is missing")
	} else if err == nil && uint64(size) != run.Size {
		return damaged(location, "it has %d bytes, and should have %d", size, run.Size)
	}
	return err
}

func (r *runReader) open() error {
	if err := checkRunFile(r.ctx, r.location, r.run); err != nil {
		return err
	}
	tailBytes := int64(r.run.IndexSize) + int64(footerBytes)
	start := int64(r.run.Size) - tailBytes
	if start < 0 {
		return damaged(r.location, "it is too short to be a run")
	}
	tail, err := r.location.readAt(r.ctx, start, tailBytes)
	if err != nil {
		return err
	}
	index, footer := tail[:r.run.IndexSize], tail[r.run.IndexSize:]
	if binary.LittleEndian.Uint32(footer) != r.run.IndexSize || string(footer[4:]) != runMagic {
		return damaged(r.location, "its footer is wrong")
	}
	if crc32.Checksum(index, castagnoli) != r.run.IndexChecksum || proto.Unmarshal(index, &r.index) != nil {
		return damaged(r.location, "the checksum of its index does not match")
	}
	r.offsets = make([]int64, 1, len(r.index.Sections)+1)
	for i, s := range r.index.Sections {
		if s.Size > uint64(start-r.offsets[i]) || i > 0 && compareSections(r.index.Sections[i-1], s) >= 0 ||
			int(s.State) >= len(r.index.States) || !groupsOf(r.run).Contains(int(s.Group)) {
			return damaged(r.location, "its index does not fit it")
		}
		if r.offsets = append(r.offsets, r.offsets[i]+int64(s.Size)); int(s.Group) < r.groups.End {
			r.end = r.offsets[i+1]
		}
	}
	return nil
}

func compareSections(a, b *wire.RunIndex_Section) int {
	return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.State, b.State))
}

func (r *runReader) close() {
	if r.stream != nil {
		_, r.stream = r.stream.Close(), nil
	}
}

// seek moves to the section of a state in a group, if there is one. Its entries will have index for their State.
func (r *runReader) seek(group, index int, state string) (bool, error) {
	number := slices.Index(r.index.States, state)
	i, found := slices.BinarySearchFunc(r.index.Sections, &wire.RunIndex_Section{Group: uint32(group), State: uint32(number)}, compareSections)
	if number < 0 || !found {
		return false, nil
	}
	r.section, r.sectionEnd, r.checksum = r.index.Sections[i], r.offsets[i+1], 0
	r.entries, r.entry = nil, store.Entry{Group: group, State: index}
	gap := r.offsets[i] - r.at
	if r.at += gap; r.stream != nil && gap >= 0 && gap <= 16*blockBytes {
		_, err := r.in.Discard(int(gap))
		return true, r.failed(err)
	}
	r.close()
	stream, err := r.location.storage.read(r.ctx, r.location.path, r.at, r.end-r.at)
	if err == nil {
		r.stream, r.in = stream, bufio.NewReaderSize(stream, int(min(r.end-r.at, blockBytes/2)))
	}
	return true, err
}

func (r *runReader) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("reading %s: %w", r.location, err)
}

// Next implements store.Cursor for the section in hand.
func (r *runReader) Next() (*store.Entry, error) {
	for len(r.entries) == 0 {
		if r.at == r.sectionEnd {
			if r.checksum != r.section.Checksum {
				return nil, damaged(r.location, "key group %d has blocks that do not belong to it", r.section.Group)
			}
			return nil, nil
		}
		if r.entry.Key != nil { // the next block will overwrite it
			r.lastKey = append(append(r.lastKey[:0], r.entry.Key...), 0)
			r.entry.Key = r.lastKey[:len(r.entry.Key)]
		}
		if err := r.readBlock(); err != nil {
			return nil, err
		}
	}
	var ok bool
	previous := r.entry.Key
	if r.entries, ok = store.CutEntry(r.entries, &r.entry); !ok || previous != nil && bytes.Compare(previous, r.entry.Key) >= 0 {
		return nil, damaged(r.location, "the block before byte %d has an entry that is malformed or out of order", r.at)
	}
	return &r.entry, nil
}

func (r *runReader) readBlock() error {
	size := int64(4 + checksumBytes)
	if r.at+size <= r.sectionEnd {
		header, err := r.in.Peek(4)
		if err != nil {
			return r.failed(err)
		}
		size += int64(binary.LittleEndian.Uint32(header))
	}
	if r.at+size > r.sectionEnd {
		return damaged(r.location, "the block at byte %d has a wrong size", r.at)
	}
	r.block = slices.Grow(r.block[:0], int(size))[:size]
	if _, err := io.ReadFull(r.in, r.block); err != nil {
		return r.failed(err)
	}
	body, checksum := r.block[:size-checksumBytes], r.block[size-checksumBytes:]
	if crc32.Checksum(body, castagnoli) != binary.LittleEndian.Uint32(checksum) {
		return damaged(r.location, "the checksum of the block at byte %d does not match", r.at)
	}
	r.at, r.checksum, r.entries = r.at+size, crc32.Update(r.checksum, castagnoli, checksum), body[4:]
	return nil
}

// streamRun passes every byte of a run to out, and checks them against the metadata.
func streamRun(ctx context.Context, out io.Writer, location Location, run *wire.Run) error {
	if err := checkRunFile(ctx, location, run); err != nil {
		return err
	}
	in, err := location.storage.read(ctx, location.path, 0, int64(run.Size))
	if err != nil {
		return err
	}
	defer in.Close()
	checksum := crc32.New(castagnoli)
	if _, err := io.CopyBuffer(io.MultiWriter(checksum, out, byteCounter{}), in, make([]byte, min(run.Size+1, 4*blockBytes))); err != nil {
		return fmt.Errorf("copying %s: %w", location, err)
	}
	if checksum.Sum32() != run.Checksum {
		return damaged(location, "its checksum does not match")
	}
	return nil
}

// copyRun checks every byte that it copies.
func copyRun(ctx context.Context, from, to Location, run *wire.Run) error {
	d, err := to.storage.create(ctx, to.path, false)
	if err != nil {
		return err
	}
	defer d.discard()
	if err := streamRun(ctx, d, from, run); err != nil {
		return err
	}
	return d.publish()
}
