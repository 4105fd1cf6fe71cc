package files

import (
	"cmp"
	"context"
	"time"
)

// trackedSplit is a split as the tracker sees it: content that only grows, and that may pass from one file to another.
type trackedSplit struct {
	id, origin string
	file       *file // nil while it is missing

	// Where it was last.
	name   string
	folder uint64
	status status
	// What it is known by. proof is the end of what was seen, or after a restore all that was read.
	head  head
	proof span
	empty bool // it has nothing yet to know it by
	// short says that its file is a copy which was made before the last lines were written.
	short bool
	// home is the identity of the file that it was in before it went on in a copy.
	home uint64
	// overwritten says that its last file was truncated or written anew.
	overwritten bool
	// replaced says that another file has taken its name, and was found to be new data.
	replaced     bool
	longerCopies []*file // copies that have more than its file, to be identified again when that changes

	saved   *Position // in the first round, if it was restored
	checked uint64
	told    address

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
	split *trackedSplit
	file  *file
	fit   fit
}

// acceptable reports whether the split can go on in the file. Its own file
// is short because it was truncated, unless it was a short copy all along.
func (m match) acceptable() bool {
	s := m.split
	f := m.file
	if m.fit == short && s.owns(f) {
		return s.short && s.wasIn(f) && f.size >= s.status.size
	}
	return m.fit != differs
}

func (s *trackedSplit) match(ctx context.Context, f *file) (match, error) {
	fit, err := s.fit(ctx, f)
	return match{s, f, fit}, err
}

func (s *trackedSplit) fit(ctx context.Context, f *file) (fit, error) {
	// A restored position is proof by itself, so that a line beyond it may be mended.
	proven := s.saved != nil && s.proof.To > 0 && s.owns(f)
	switch {
	case s.isUntouchedIn(f) && s.short:
		return short, nil
	case s.isUntouchedIn(f):
		return holds, nil
	case !proven && !s.head.agrees(f.head):
		return differs, nil
	case isCompressed(f.name) && f.name == s.name && f.size < s.status.size:
		return short, nil
	case s.proof.To == 0 && s.head.overlaps(f.head):
		return holds, nil
	case s.proof.To == 0:
		return differs, nil
	}
	c, err := f.open()
	if err != nil {
		return differs, err
	}
	defer c.close()
	fit, err := s.proof.in(ctx, c)
	if fit == short && !s.owns(f) && !s.head.overlaps(f.head) {
		fit = differs
	}
	return fit, err
}

// isUntouchedIn spares reading a file again: after a restore, and when it has nothing or is compressed.
func (s *trackedSplit) isUntouchedIn(f *file) bool {
	if s.saved != nil && s.saved.Stamp == f.stamp() {
		return true
	}
	sameContent := s.wasIn(f) && f.size == s.status.size && f.modified == s.status.modified
	return sameContent && isCompressed(f.name) || s.wasIn(f) && s.empty && f.empty
}

// takeUp makes the matched file the split's own.
func (s *trackedSplit) takeUp(m match) {
	f := m.file
	if s.saved != nil && m.fit == holds {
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
	s.short = m.fit == short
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
