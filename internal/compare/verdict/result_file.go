package verdict

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"slices"

	"github.com/weir-io/weir/savepoint/objstorage"
)

const resultFileName = "results"

// ResultFile takes all that the sinks of one side are given, in order. Only the comparison that wrote it reads it.
//
//	result: | number of the sink (uvarint) | size (uvarint) | the record's encoding |
type ResultFile struct {
	draft    objstorage.Draft
	checksum hash.Hash32
	out      *bufio.Writer
}

func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// CreateResultFile begins the file in a side's folder. It must be published or discarded.
func CreateResultFile(ctx context.Context, folder objstorage.Location) (*ResultFile, error) {
	draft, err := folder.Join(resultFileName).Create(ctx)
	if err != nil {
		return nil, err
	}
	checksum := newChecksum()
	return &ResultFile{draft, checksum, bufio.NewWriterSize(io.MultiWriter(draft, checksum), 64<<10)}, nil
}

// Add appends a result of the sink that has a number in the side's Outcome.
func (f *ResultFile) Add(sink int, encoded []byte) error {
	header := binary.AppendUvarint(f.out.AvailableBuffer(), uint64(sink))
	header = binary.AppendUvarint(header, uint64(len(encoded)))
	_, _ = f.out.Write(header) // the next write repeats the error
	_, err := f.out.Write(encoded)
	return err
}

// Publish completes the file.
func (f *ResultFile) Publish() (checksum uint32, _ error) {
	if err := f.out.Flush(); err != nil {
		return 0, err
	}
	return f.checksum.Sum32(), f.draft.Publish()
}

// Discard does nothing after Publish.
func (f *ResultFile) Discard() { f.draft.Discard() }

// result is valid only during the call that receives it.
type result struct {
	// number counts all the results of a side, from 0.
	number  uint64
	sink    int
	encoded []byte
}

// readResults visits the results of one side that count.
func (j *judge) readResults(side int, visit func(result) error) error {
	count := j.outcomes[side].ResultsBeforeEnd
	if j.inputHasEnded() {
		count = j.outcomes[side].Results
	}
	if count == 0 {
		return nil
	}
	file := j.folders[side].Join(resultFileName)
	size, err := file.Size(j.ctx)
	if err != nil {
		return err
	}
	content, err := file.Read(j.ctx, 0, size)
	if err != nil {
		return err
	}
	defer content.Close()
	checksum := newChecksum()
	in := bufio.NewReaderSize(io.TeeReader(content, checksum), 64<<10)
	for r := (result{}); r.number < count; r.number++ {
		if err := r.read(in, len(j.outcomes[side].Sinks), size); err != nil {
			return fmt.Errorf("reading %s: %w", file, err)
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	if _, err := io.Copy(io.Discard, in); err != nil {
		return err
	}
	if checksum.Sum32() != j.outcomes[side].Checksum {
		return file.Damaged("its checksum does not match")
	}
	return nil
}

func (r *result) read(in *bufio.Reader, sinks int, fileSize int64) error {
	sink, err := binary.ReadUvarint(in)
	if err != nil {
		return err
	}
	size, err := binary.ReadUvarint(in)
	if err != nil {
		return err
	}
	if sink >= uint64(sinks) || size > uint64(fileSize) {
		return objstorage.ErrDamaged
	}
	r.sink = int(sink)
	r.encoded = slices.Grow(r.encoded[:0], int(size))[:size]
	_, err = io.ReadFull(in, r.encoded)
	return err
}
