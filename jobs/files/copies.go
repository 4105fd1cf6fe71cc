package files

import (
	"cmp"
	"context"
	"log/slog"
)

// This file recognises links and copies of files that are being read, so that their records count once.

// hastyCompare is how much of a copy is compared while it is still being written.
const hastyCompare = 1 << 20

// isSpare reports whether a file is another link to a split's file, or a copy of it.
func (t *tracker) isSpare(ctx context.Context, f *file, index *index) (bool, error) {
	for _, s := range index.sameFile(f) {
		if s.file != nil && s.file.identity() == f.identity() && s.file.device == f.device && s.file.head.agrees(f.head) {
			f.copyOf = s
			f.compared = false
			if f.wanted && !t.listing.wants(s.origin) {
				t.attach(match{s, f, holds})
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
		// The name that a log was rotated away from gets new data, however alike.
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

// isCopy compares a file with the one that holds a split.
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
	limit := int64(hastyCompare)
	if f.rested {
		limit = unknownSize
	}
	fit, err := compareContents(ctx, original, other, limit)
	if err != nil {
		return false, err
	}
	if fit == holds && !beginsWithRecord(original, s.file.head) {
		fit = differs
	}
	if fit == differs {
		// The original may have been truncated since it was looked at.
		if now, err := s.match(ctx, s.file); err != nil || !now.acceptable() {
			return false, cmp.Or(err, moved(s.file.path))
		}
		return false, nil
	}
	if f.rested && f.wanted && (f.copyOf != s || !f.compared && fit == short) {
		slog.Info("a file has the records of another, so they are read once", "file", f.path, "other", s.file.path)
	}
	f.copyOf = s
	f.compared = f.rested && fit == short
	if fit == holds {
		s.longerCopies = append(s.longerCopies, f)
	}
	return true, nil
}

// beginsWithRecord tells a file with a record from one that has only a header, or part of a line.
func beginsWithRecord(c *content, h head) bool {
	var first [1]byte
	n, _ := c.ReadAt(first[:], 0) // it was just read
	return h.lines() > 1 || h.lines() == 1 && n == 1 && first[0] == '{'
}
