package files

import "context"

// This file handles a file that has the name of a missing split, but different content.

// canTakeOver reports whether a file with a split's name may simply take over that split, because nothing of it has
// been read. Either the split was empty, or its first lines may have been corrected since the snapshot.
func (t *tracker) canTakeOver(s *trackedSplit, f *file) bool {
	if s.saved == nil || s.saved.Size == 0 {
		return s.empty
	}
	return s.saved.Offset == 0 && (!t.follow || s.head.lines() <= 2 || s.head.resembles(f.head))
}

// checkReplacement returns an error if a file looks like an edited version of the split whose name it has, since its
// records would be read twice. Any other file is new data.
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
		case m.result == tooShort && !f.empty && !f.quiescent:
			return errUndecided // it may be in the middle of being rewritten with the same content
		case resembles && m.result == differs && f.size >= s.status.size:
			return s.edited(f)
		}
		s.replaced = true
		return nil
	}
	shortened := !isCompressed(f.name) && f.size < s.saved.Offset
	unsampled := s.saved.Folder == 0 // saved by a version of weir that did not store Head
	var edited bool
	if t.follow {
		edited = resembles && (s.wasIn(f) || !shortened) || unsampled && s.wasIn(f) && !shortened
	} else {
		edited = resembles || s.wasIn(f) || unsampled
	}
	if edited && s.saved.Offset > 0 {
		return changedError(t.uid, s.id, f.path, *s.saved, f.size, shortened)
	}
	s.replaced = true
	s.overwritten = s.wasIn(f)
	return nil
}
