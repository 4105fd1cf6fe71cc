package files

import (
	"context"
	"fmt"
	"time"

	"github.com/weir-io/weir/internal/fault"
)

// split is a reader's progress in one split, and the file that it is in.
type split struct {
	uid, id string
	address
	follows bool
	tracked bool // its address comes from a tracker

	position Position
	reported Position // the last position given to the job
	layout   *layout  // nil until the start of the file is understood
	content  *content // nil unless the file is open
	opened   uint64   // the identity of that file
	// verified is the identity of a file that is known to begin with the bytes already read. verifiedAt is that file's
	// stamp when they were compared.
	verified, verifiedAt uint64

	// decompressedAt is the size on disk that a compressed file had when it was last read to its end.
	decompressedAt int64
	notBefore      time.Time // when it may be read again
	// For a missing file that is still open: its last size, and when it reached that size.
	lastSize int64
	grewAt   time.Time

	queued, finished, warned bool
	// paused says that the split is ahead in event time. saidMore says that its last batch promised more records.
	paused, saidMore bool
}

// restore adopts the tracker's verification of a restored position, so that the file is not read twice.
func (s *split) restore() {
	if s.Checked != s.Identity {
		return
	}
	s.verified = s.Identity
	s.verifiedAt = s.Stamp
	if p := s.position; p.Stamp == s.Stamp && p.Offset >= p.Size && p.Offset > 0 {
		s.decompressedAt = s.Size
	}
}

func (s *split) hasUnread() bool {
	switch {
	case s.Presence != present || s.Ignored:
		return false
	case isCompressed(s.path):
		return s.decompressedAt != s.Size
	}
	return s.position.Offset < s.Size
}

// isFullyDecompressed reports whether a compressed file is complete and has been read to its end.
func (s *split) isFullyDecompressed() bool {
	return isCompressed(s.path) && s.Size > 0 && !s.hasUnread() && s.position.Offset >= s.position.Size
}

// verify checks that the open file begins with the bytes already read, if those came from another file. If the file is
// too short, it reports false and returns the file's length.
func (s *split) verify(ctx context.Context) (fewer int64, ok bool, err error) {
	read := s.position.span()
	if s.verified == s.opened && read.To > 0 {
		return 0, true, nil
	}
	got, err := readSpan(ctx, s.content, 0, read.To)
	switch {
	case err != nil:
		return 0, false, err
	case got == read:
		s.verified = s.opened
		s.verifiedAt = s.Stamp
		s.decompressedAt = 0
		return 0, true, nil
	case !s.tracked:
		return 0, false, changedError(s.uid, s.id, s.path, s.position, got.To, got.To < read.To)
	case got.To < read.To:
		return got.To, false, nil
	}
	return 0, false, fmt.Errorf("%s was replaced by a file that differs within the %d bytes that were read", s.path, read.To)
}

// checkCurrent returns errMoved if the open file no longer has the content that its address describes.
func (s *split) checkCurrent(ctx context.Context) error {
	st, err := statFile(s.content.file)
	if err != nil || st.stamp() == s.Stamp || s.content.compressed() {
		return err
	}
	head, err := readHead(s.content, st.size)
	if err != nil && !isEnd(err) {
		return err
	}
	result, err := s.Tail.in(ctx, s.content)
	if err == nil && (result != contains || !head.agrees(s.Head)) {
		return moved(s.path)
	}
	return err
}

// advance moves the position past data, whose last line has the given number.
func (s *split) advance(data []byte, line int64) {
	p := prefix{s.position.Offset, s.position.Checksum}.plus(data)
	s.position.Offset = p.length
	s.position.Checksum = p.checksum
	s.position.Line = line
	s.position.Header = s.layout.laterHeader
}

// updatePosition records in the position where the split's file is, and the size of its content.
func (s *split) updatePosition(size int64) {
	if size == unknownSize {
		size = s.position.Offset + 1
	}
	if s.follows && s.position.Offset == 0 && s.Head.lines() == 0 {
		size = 0 // without a whole line, the split could not be recognised in another file
	}
	s.position.Size = size
	if s.Presence != present {
		return
	}
	s.position = s.position.at(s.id, s.address)
	if s.StampReliable && s.verifiedAt == s.Stamp {
		s.position.Stamp = s.Stamp
	}
}

// dropFlag returns the flag that makes a restore forget the split.
func (s *split) dropFlag() string { return fault.DropFlag(s.uid, s.id) }
