package files

import (
	"context"
	"time"
)

// This file handles a source that is used through Splits instead of Track, as when a wrapper around it has no Track
// method. A split is then simply the file whose name is its id. Renames and rotations, which a tracker would follow,
// are errors.

// locateByName builds the address that a tracker would have sent.
func (r *reader[T]) locateByName(ctx context.Context, s *split) (err error) {
	if r.input == (input{}) {
		if r.input, err = findInput(r.location); err != nil {
			return err
		}
	}
	f := file{name: nameOf(s.id), wanted: true}
	f.path = r.input.path(f.name)
	if st, err := statPath(f.path); err == nil && st.stamp() == s.Stamp && s.Quiescent {
		return nil
	}
	if _, err := f.update(ctx, time.Now()); err != nil {
		return err
	}
	if !f.exists() {
		return r.checkRemoved(ctx, s, f)
	}
	if s.content != nil && s.checkCurrent(ctx) != nil {
		s.verified = 0
	}
	s.address = address{path: f.path, name: f.name, origin: f.name, facts: f.facts()}
	if s.position.Stamp == s.Stamp {
		s.Checked = s.Identity
	}
	if !s.hasUnread() && s.position.Offset > s.Size && !isCompressed(s.path) {
		return changedError(s.uid, s.id, s.path, s.position, s.Size, true)
	}
	return nil
}

// checkRemoved handles a split whose file has disappeared. It is an error if part of the file was unread, or if the
// file was renamed and would be read again.
func (r *reader[T]) checkRemoved(ctx context.Context, s *split, f file) error {
	if s.Presence == missing {
		return nil
	}
	s.address = address{path: f.path, name: f.name, facts: facts{Presence: missing, Idle: true}}
	if s.position.Offset < s.position.Size {
		return unreadError(s.uid, s.id, f.name, s.position)
	}
	l := listing{input: r.input, follow: true, filter: r.filter}
	if _, err := l.refresh(ctx, time.Now()); err != nil || s.position.Offset == 0 {
		return err
	}
	for _, name := range l.names {
		if st, err := statPath(r.input.path(name)); err == nil && l.wants(name) && st.identity() == s.position.Identity {
			return refuse("%s was renamed to %s, and would be read twice; rename it back, or give the source that wraps this one "+
				"the methods of jobs.Tracked, and its reader those of jobs.Locator", f.name, name)
		}
	}
	return nil
}
