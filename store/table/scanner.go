package table

import (
	"bytes"
	"io"
)

// Scanner reads a section in the order of its keys, and checks each block. It reads forwards only.
type Scanner struct {
	table     *Table
	from      io.ReaderAt
	readBytes int64

	partition, endPartition int
	index                   index
	nextBlock               int
	start                   []byte // the key given to Seek, until the scanner has reached it
	indexBuffer, buffer     []byte
	rest                    []byte
	entry                   Entry
}

// NewScanner returns a scanner that reads about readBytes at a time. Call Seek before Next.
func (t *Table) NewScanner(from io.ReaderAt, readBytes int) *Scanner {
	return &Scanner{table: t, from: from, readBytes: int64(readBytes)}
}

// Seek moves to the first key of a section that is not below start, which may be nil. Start must not change until the next Seek.
func (s *Scanner) Seek(section uint32, start []byte) {
	s.partition = s.table.firstOf(section)
	s.endPartition = s.table.firstOf(section + 1)
	if start != nil {
		s.partition = max(s.partition, s.table.partitionOf(section, start))
	}
	s.index = index{}
	s.nextBlock = 0
	s.start = start
	s.rest = nil
}

// Next implements Cursor.
func (s *Scanner) Next() (*Entry, error) {
	for {
		if len(s.rest) == 0 {
			if more, err := s.readMore(); !more || err != nil {
				return nil, err
			}
		}
		var ok bool
		s.rest, ok = CutEntry(s.rest, &s.entry)
		if !ok || len(s.entry.Key) < MinKeyBytes {
			return nil, damaged("the partition at byte %d has a malformed entry", s.table.partitions[s.partition].offset)
		}
		if s.start == nil || bytes.Compare(s.entry.Key, s.start) >= 0 {
			s.start = nil
			return &s.entry, nil
		}
	}
}

func (s *Scanner) readMore() (more bool, err error) {
	if s.nextBlock > 0 && s.nextBlock == s.index.blocks() {
		s.partition++
		s.index = index{}
		s.nextBlock = 0
	}
	if s.partition >= s.endPartition {
		return false, nil
	}
	p := &s.table.partitions[s.partition]
	if s.index.blocks() == 0 {
		if s.index, s.indexBuffer, err = p.readIndex(s.from, s.indexBuffer); err != nil {
			return false, err
		}
		if s.start != nil {
			s.nextBlock = s.index.blockOf(s.start, 0)
		}
	}
	first := s.nextBlock
	end := s.nextBlock + 1
	for end < s.index.blocks() && s.index.end(end)-s.index.end(first-1) <= s.readBytes {
		end++
	}
	if int64(cap(s.buffer)) > 4*s.readBytes+partitionBytes { // drop a buffer that grew for a large value
		s.buffer = nil
	}
	if s.buffer, err = s.index.readBlocks(p, s.from, s.buffer, first, end); err != nil {
		return false, err
	}
	s.rest = s.buffer
	s.nextBlock = end
	return true, nil
}
