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
	tracked bool // its addresses come from a tracker

	position Position
	reported Position // the last that the job was given
	layout   *layout  // nil until the start of the file is understood
	content  *content // nil unless the file is open
	opened   uint64   // the identity of that file
	// verified is the identity of the file that is known to begin with the bytes that were read,
	// and verifiedAt its stamp when all of them were compared.
	verified, verifiedAt uint64

	// unpacked is the size on disk at which a compressed file was read as far as it went.
	unpacked  int64
	notBefore time.Time // when it may be read again
	// A missing file that is still open had lastSize from grewAt on.
	lastSize int64
	grewAt   time.Time

	queued, finished, warned bool
	// paused says that it is ahead in event time, and saidMore that the job takes it to have more to read.
	paused, saidMore bool
}

// restore takes over what is known of a restored position.
func (s *split) restore() {
	if s.Checked != s.Identity {
		return
	}
	s.verified = s.Identity
	s.verifiedAt = s.Stamp
	if p := s.position; p.Stamp == s.Stamp && p.Offset >= p.Size && p.Offset > 0 {
		s.unpacked = s.Size
	}
}

func (s *split) hasUnread() bool {
	switch {
	case s.Presence != present || s.Ignored:
		return false
	case isCompressed(s.path):
		return s.unpacked != s.Size
	}
	return s.position.Offset < s.Size
}

// isUnpacked reports whether a compressed file has been read to its proper end.
func (s *split) isUnpacked() bool {
	return isCompressed(s.path) && s.Size > 0 && !s.hasUnread() && s.position.Offset >= s.position.Size
}

// verify compares the bytes that were read with those of a file that they were not read from.
// If it has fewer, it returns how many.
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
		s.unpacked = 0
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
	fit, err := s.Tail.in(ctx, s.content)
	if err == nil && (fit != holds || !head.agrees(s.Head)) {
		return moved(s.path)
	}
	return err
}

// advance moves the position over data, which ends the given line.
func (s *split) advance(data []byte, line int64) {
	p := prefix{s.position.Offset, s.position.Checksum}.plus(data)
	s.position.Offset = p.length
	s.position.Checksum = p.checksum
	s.position.Line = line
	s.position.Header = s.layout.laterHeader
}

// note has the position say where the split is, and that its content has so many bytes.
func (s *split) note(size int64) {
	if size == unknownSize {
		size = s.position.Offset + 1
	}
	if s.follows && s.position.Offset == 0 && s.Head.lines() == 0 {
		size = 0 // with no whole line, it could not be recognised in another file
	}
	s.position.Size = size
	if s.Presence != present {
		return
	}
	s.position = s.position.at(s.id, s.address)
	if s.Settled && s.verifiedAt == s.Stamp {
		s.position.Stamp = s.Stamp
	}
}

// wayOut is the flag that makes a restore forget the split.
func (s *split) wayOut() string { return fault.DropFlag(s.uid, s.id) }
