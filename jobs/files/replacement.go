package files

import "context"

// This file judges a file that has a missing split's name, and not its content.

// yields reports whether a file of its name takes over a split of which nothing has been read.
// That is one that was empty, or one whose first lines may have been mended since the snapshot.
func (t *tracker) yields(s *trackedSplit, f *file) bool {
	if s.saved == nil || s.saved.Size == 0 {
		return s.empty
	}
	return s.saved.Offset == 0 && (!t.follow || s.head.lines() <= 2 || s.head.resembles(f.head))
}

// checkReplacement refuses a file that looks like an edit of the split whose name it has,
// since its records would be read twice. Any other file is new data.
func (t *tracker) checkReplacement(ctx context.Context, s *trackedSplit, f *file) error {
	if s.replaced || !t.listing.wants(s.origin) {
		return nil
	}
	m, err := s.match(ctx, f)
	if err != nil {
		return err
	}
	resembles := s.head.resembles(f.head) && !s.head.sharesOnlyFirst(t.preambleLines(f), f.head)
	if s.saved == nil {
		switch {
		case m.fit == short && !f.empty && !f.rested:
			return errUndecided // it may be on its way back to what it was
		case resembles && m.fit == differs && f.size >= s.status.size:
			return s.edited(f)
		}
		s.replaced = true
		return nil
	}
	shortened := !isCompressed(f.name) && f.size < s.saved.Offset
	unsampled := s.saved.Folder == 0 // by a weir that kept no head
	var edited bool
	if t.follow {
		edited = resembles && (s.wasIn(f) || !shortened) || unsampled && s.wasIn(f) && !shortened
	} else {
		edited = resembles || s.wasIn(f) || unsampled
	}
	if edited && s.saved.Offset > 0 {
		return changedError(t.uid, s.id, f.path, *s.saved, f.size, shortened)
	}
	s.replaced, s.overwritten = true, s.wasIn(f)
	return nil
}
