package files

import (
	"bytes"
	"context"
	"hash/crc32"
	"io"
	"slices"
)

// This file has the fingerprints by which a file's content is recognised under another name.

const (
	headLines = 8
	// maxHead is how far into a file its first lines are looked for.
	maxHead = 64 << 10
	// tailBytes is how much of a file's end is sampled.
	tailBytes = 1 << 10
)

// head has a checksum of each of a file's first complete, non-empty lines. Unused elements are 0.
type head [headLines]uint32

func headOf(data []byte) (h head) {
	for n := 0; n < headLines; {
		end := bytes.IndexAny(data, "\r\n")
		if end < 0 {
			break
		}
		if line := bytes.Trim(data[:end], "\x00"); len(line) > 0 { // in UTF-16 a line break has a zero byte
			h[n] = max(crc32.Checksum(line, castagnoli()), 1)
			n++
		}
		data = data[end+1:]
	}
	return h
}

// readHead reads a file's head from at most size bytes. If isEnd holds for its error, the head has the lines before
// that point.
func readHead(from io.ReaderAt, size int64) (head, error) {
	for want := int64(4 << 10); ; want *= 4 {
		data := make([]byte, min(want, size))
		n, err := from.ReadAt(data, 0)
		if h := headOf(data[:n]); err != nil || h.lines() == headLines || want >= min(size, maxHead) {
			return h, err
		}
	}
}

func (h head) lines() int {
	if n := slices.Index(h[:], 0); n >= 0 {
		return n
	}
	return headLines
}

// agrees reports whether one file may be the start of the other.
func (h head) agrees(other head) bool {
	n := min(h.lines(), other.lines())
	return slices.Equal(h[:n], other[:n])
}

// overlaps reports whether the two heads agree and have at least one line in common.
func (h head) overlaps(other head) bool { return h[0] != 0 && other[0] != 0 && h.agrees(other) }

// resembles reports whether most of h's lines are in other, as they are after an edit. One shared line is not enough,
// since it may be a header.
func (h head) resembles(other head) bool {
	shared := 0
	for _, line := range h[:h.lines()] {
		if slices.Contains(other[:], line) {
			shared++
		}
	}
	return shared > 1 && 2*shared > h.lines()
}

// sharesOnlyFirst reports whether h has lines after its first n, and none of those is in other. A full head must have
// at least two such lines, since a single one may have been edited.
func (h head) sharesOnlyFirst(n int, other head) bool {
	if n >= min(h.lines(), headLines-1) {
		return false
	}
	return !slices.ContainsFunc(h[n:h.lines()], func(line uint32) bool { return slices.Contains(other[:], line) })
}

// span is the offsets and the checksum of a range of a file's bytes.
type span struct {
	From, To int64
	Checksum uint32
}

// readSpan returns the span between two offsets, or a shorter one if the file ends first.
func readSpan(ctx context.Context, file io.ReaderAt, from, to int64) (span, error) {
	got, err := prefix{length: from}.extend(ctx, file, to)
	if isEnd(err) {
		err = nil
	}
	return span{from, got.length, got.checksum}, err
}

// comparison is the result of comparing a file with some expected content.
type comparison int

const (
	differs comparison = iota
	// tooShort says that the file ends before all of the content could be compared.
	tooShort
	contains
)

// in compares a file with the span.
func (s span) in(ctx context.Context, file io.ReaderAt) (comparison, error) {
	got, err := readSpan(ctx, file, s.From, s.To)
	switch {
	case got == s:
		return contains, err
	case got.To < s.To:
		return tooShort, err
	}
	return differs, err
}

// compareContents compares other with the first limit bytes of original. Unless they differ, the result is contains if
// other is the longer, and otherwise tooShort.
func compareContents(ctx context.Context, original, other io.ReaderAt, limit int64) (comparison, error) {
	a, b := make([]byte, readBytes), make([]byte, readBytes)
	for offset := int64(0); offset < limit; offset += readBytes {
		n, err := original.ReadAt(a, offset)
		if err != nil && !isEnd(err) {
			return differs, err
		}
		m, err := other.ReadAt(b, offset)
		if err != nil && !isEnd(err) {
			return differs, err
		}
		switch both := min(n, m); {
		case ctx.Err() != nil, !bytes.Equal(a[:both], b[:both]):
			return differs, ctx.Err()
		case n < m:
			return contains, nil
		case m < readBytes:
			return tooShort, nil
		}
	}
	return tooShort, nil
}
