package files

import (
	"cmp"
	"context"
	"log/slog"
)

// This file recognises links and copies of files that are being read, so that their records are read only once.

// quickCompareBytes is how much of a copy is compared while it is still being written.
const quickCompareBytes = 1 << 20

// isDuplicate reports whether a file is another link to a split's file, or a copy of it.
func (t *tracker) isDuplicate(ctx context.Context, f *file, index *index) (bool, error) {
	for _, s := range index.sameFile(f) {
		if s.file != nil && s.file.identity() == f.identity() && s.file.device == f.device && s.file.head.agrees(f.head) {
			f.copyOf = s
			f.compared = false
			if f.wanted && !t.listing.wants(s.origin) {
				t.attach(match{s, f, contains})
			}
			return true, nil
		}
	}
	if !t.follow || f.empty {
		return false, nil
	}
	if s := f.copyOf; s != nil && s.file != nil && f.compared {
		return true, nil
	}
	for _, s := range index.related(f) {
		// After a rotation, the log's original name gets new data, however much that resembles the old.
		if s.file == nil || f.name == s.origin && plainName(f.name) != plainName(s.name) || !s.file.head.agrees(f.head) {
			continue
		}
		if f.wanted && !t.listing.wants(s.origin) {
			continue
		}
		if isCopy, err := t.isCopy(ctx, f, s); isCopy || err != nil {
			return isCopy, err
		}
	}
	return false, nil
}

// isCopy reports whether a file is a copy of a split's file, by comparing their contents.
func (t *tracker) isCopy(ctx context.Context, f *file, s *trackedSplit) (bool, error) {
	original, err := s.file.open()
	if err != nil {
		return false, err
	}
	defer original.close()
	other, err := f.open()
	if err != nil {
		return false, err
	}
	defer other.close()
	limit := int64(quickCompareBytes)
	if f.quiescent {
		limit = unknownSize
	}
	result, err := compareContents(ctx, original, other, limit)
	if err != nil {
		return false, err
	}
	if result == contains && !beginsWithRecord(original, s.file.head) {
		result = differs
	}
	if result == differs {
		// The original may have been truncated since it was last sampled.
		if now, err := s.match(ctx, s.file); err != nil || !now.acceptable() {
			return false, cmp.Or(err, moved(s.file.path))
		}
		return false, nil
	}
	if f.quiescent && f.wanted && (f.copyOf != s || !f.compared && result == tooShort) {
		slog.Info("a file has the records of another, so they are read once", "file", f.path, "other", s.file.path)
	}
	f.copyOf = s
	f.compared = f.quiescent && result == tooShort
	if result == contains {
		s.longerCopies = append(s.longerCopies, f)
	}
	return true, nil
}

// beginsWithRecord reports whether a file has a whole record, and not just a header or part of a line.
func beginsWithRecord(c *content, h head) bool {
	var first [1]byte
	n, _ := c.ReadAt(first[:], 0) // cannot fail, since it was just read
	return h.lines() > 1 || h.lines() == 1 && n == 1 && first[0] == '{'
}
