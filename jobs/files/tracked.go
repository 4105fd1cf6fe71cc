package files

import (
	"cmp"
	"context"
	"time"
)

// trackedSplit is a split as the tracker sees it: content that only grows, and that may move from one file to another.
type trackedSplit struct {
	id, origin string
	file       *file // nil while it is missing

	// Where the split was last seen.
	name   string
	folder uint64
	status status
	// The fingerprints by which it is recognised. proof covers the end of what the tracker has seen or, after a
	// restore, all that was read.
	head  head
	proof span
	empty bool // it has no content yet by which to recognise it
	// short says that its file is a copy that was made before the last lines were written.
	short bool
	// home is the identity of the file that it was in before it continued in a copy.
	home uint64
	// overwritten says that its last file was truncated or rewritten.
	overwritten bool
	// replaced says that another file has taken its name, and was found to be new data.
	replaced     bool
	longerCopies []*file // copies that are longer than its file; they are identified again when that changes

	saved   *Position // the restored position, during the first round
	checked uint64
	sent    address

	missingSince time.Time
	presence     presence
	idle         bool
}

func restoredSplit(id string, p Position) *trackedSplit {
	return &trackedSplit{
		id: id, origin: nameOf(cmp.Or(p.Origin, id)), name: nameOf(cmp.Or(p.Name, id)), folder: p.Folder, home: p.Identity,
		head: p.Head, proof: p.span(), short: p.Size < p.Offset, saved: &p,
		empty: p.Head == head{} && p.Offset == 0 && p.Size == 0,
	}
}

// owns reports whether f is the file that the split was in, or has its name.
func (s *trackedSplit) owns(f *file) bool { return s.wasIn(f) || f.name == s.name }

func (s *trackedSplit) wasIn(f *file) bool {
	if s.status.regular {
		return f.identity() == s.status.identity()
	}
	return f.identity() == s.home
}

// match is how a file compares with a split.
type match struct {
	split  *trackedSplit
	file   *file
	result comparison
}

// acceptable reports whether the split can continue in the file. If the split's own file is too short, it has been
// truncated, unless it was a short copy all along.
func (m match) acceptable() bool {
	s := m.split
	f := m.file
	if m.result == tooShort && s.owns(f) {
		return s.short && s.wasIn(f) && f.size >= s.status.size
	}
	return m.result != differs
}

func (s *trackedSplit) match(ctx context.Context, f *file) (match, error) {
	result, err := s.compare(ctx, f)
	return match{s, f, result}, err
}

func (s *trackedSplit) compare(ctx context.Context, f *file) (comparison, error) {
	// A restored position is proof enough, so the heads need not agree. That lets users correct a line after the
	// position.
	proven := s.saved != nil && s.proof.To > 0 && s.owns(f)
	switch {
	case s.isUntouchedIn(f) && s.short:
		return tooShort, nil
	case s.isUntouchedIn(f):
		return contains, nil
	case !proven && !s.head.agrees(f.head):
		return differs, nil
	case isCompressed(f.name) && f.name == s.name && f.size < s.status.size:
		return tooShort, nil
	case s.proof.To == 0 && s.head.overlaps(f.head):
		return contains, nil
	case s.proof.To == 0:
		return differs, nil
	}
	c, err := f.open()
	if err != nil {
		return differs, err
	}
	defer c.close()
	result, err := s.proof.in(ctx, c)
	if result == tooShort && !s.owns(f) && !s.head.overlaps(f.head) {
		result = differs
	}
	return result, err
}

// isUntouchedIn reports whether f is known to hold the split without reading it. That is so if its stamp is the
// restored one, or if it is the same file and is either still empty or compressed and unchanged.
func (s *trackedSplit) isUntouchedIn(f *file) bool {
	if s.saved != nil && s.saved.Stamp == f.stamp() {
		return true
	}
	sameContent := s.wasIn(f) && f.size == s.status.size && f.modified == s.status.modified
	return sameContent && isCompressed(f.name) || s.wasIn(f) && s.empty && f.empty
}

// adopt makes the matched file the split's file.
func (s *trackedSplit) adopt(m match) {
	f := m.file
	if s.saved != nil && m.result == contains {
		s.checked = f.identity()
	}
	if s.overwritten || s.home == 0 || f.name == s.name || s.wasIn(f) && s.saved != nil {
		s.home = f.identity()
	}
	s.file = f
	s.name = f.name
	s.folder = f.folder
	s.status = f.status
	s.presence = present
	s.idle = false
	s.overwritten = false
	s.replaced = false
	s.short = m.result == tooShort
	if s.short {
		return
	}
	s.empty = f.empty
	if !isCompressed(f.name) {
		s.head = f.head
		s.proof = f.tail
	} else if f.head.lines() > s.head.lines() {
		s.head = f.head
	}
}
