package files

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
)

// This file decides what a file is that holds no split: the place where one
// goes on, a copy or link of another file, or new data.

// hastyCompare is how much of a copy is compared while it is still being written.
const hastyCompare = 1 << 20

// live is the split that was under the name of a single file when a round began, and its first lines then.
type live struct {
	stream *stream
	head   head
}

func (t *tracker) liveStream() live {
	if t.input.only == "" {
		return live{}
	}
	var found live
	for _, s := range t.streams {
		if s.name == t.input.only && (s.file != nil || found.stream == nil) {
			found = live{s, s.head}
		}
	}
	return found
}

// stayed reports whether the file cannot have been rotated in this round. One line may be a header that each file has.
func (l live) stayed(name string) bool {
	s := l.stream
	return s != nil && s.file != nil && s.name == name && l.head.lines() > 1 && l.head.agrees(s.head)
}

func (t *tracker) identify(ctx context.Context, before live) error {
	index := indexOf(t.streams, t.files)
	if err := t.lookAround(ctx, index); err != nil {
		return err
	}
	t.lost = nil
	// Shorter names go first, so that a file is known before its copies are.
	unknown := slices.SortedFunc(maps.Keys(t.unknown), func(a, b *file) int {
		return cmp.Or(len(a.name)-len(b.name), cmp.Compare(a.name, b.name))
	})
	clear(t.unknown)
	unknown = slices.DeleteFunc(unknown, func(f *file) bool { return !f.exists() || f.unlisted })
	unsure := map[*file]bool{}
	for _, candidates := range []func(*file) []*stream{index.sameFile, index.sameName, index.related} {
		if err := t.reunite(ctx, unknown, candidates, unsure); err != nil {
			return err
		}
	}
	stayed := before.stayed(t.input.only)
	for _, f := range unknown {
		if f.stream != nil {
			continue
		}
		err := moved(f.path)
		if !unsure[f] {
			// A checkpoint can have the log's next lines, and not yet the rotation that came before them.
			rotated := !stayed || t.round == 1 && isPlainlyRotation(f.name, t.input.only)
			err = t.admit(ctx, f, index, rotated && t.knowsSiblings)
		}
		if errors.Is(err, errMoved) && t.round > 1 || errors.Is(err, errUndecided) {
			t.unknown[f] = true
		} else if err != nil {
			return err
		}
	}
	return nil
}

// lookAround looks at every file that bears on those which have changed, whether or not it is their turn.
func (t *tracker) lookAround(ctx context.Context, index *index) error {
	asked := map[*file]bool{}
	for searched := 0; ; {
		var suspects []*file
		if searched < len(t.lost) {
			suspects, searched = t.filesAround(t.lost[searched:]), len(t.lost)
		}
		for f := range t.unknown {
			if asked[f] || !f.exists() || f.unlisted {
				continue
			}
			asked[f], suspects = true, append(suspects, f)
			for _, s := range slices.Concat(index.sameFile(f), index.related(f)) {
				if s.file != nil && s.file.looked != t.round {
					suspects = append(suspects, s.file)
				}
			}
		}
		if len(suspects) == 0 {
			return nil
		}
		for _, f := range suspects {
			if err := t.look(ctx, f); err != nil {
				return err
			}
			if f.stream == nil {
				t.unknown[f] = true
			}
		}
	}
}

// filesAround returns the files in which lost streams may go on.
func (t *tracker) filesAround(lost []*stream) (around []*file) {
	names, streams := map[string]bool{}, map[*stream]bool{}
	for _, s := range lost {
		names[plainName(s.name)], names[plainName(s.origin)], streams[s] = true, true, true
	}
	for _, f := range t.files {
		if streams[f.copyOf] || names[plainName(f.name)] || slices.ContainsFunc(f.origins, func(name string) bool { return names[name] }) {
			around = append(around, f)
		}
	}
	return around
}

// reunite gives streams that need a file the best of those that hold them.
func (t *tracker) reunite(ctx context.Context, unknown []*file, candidates func(*file) []*stream, unsure map[*file]bool) error {
	var matches []match
	for _, f := range unknown {
		if f.stream != nil {
			continue
		}
		for _, s := range candidates(f) {
			if !s.wouldMoveTo(f) {
				continue
			}
			m, err := s.match(ctx, f)
			switch {
			case errors.Is(err, errMoved):
				unsure[f] = true
			case err != nil:
				return err
			case m.acceptable() && (s.file == nil || m.fit == holds):
				matches = append(matches, m)
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(b.fit, a.fit), cmp.Compare(b.file.tail.To, a.file.tail.To), cmp.Compare(b.stream.proof.To, a.stream.proof.To))
	})
	placed := map[*stream]bool{}
	for _, m := range matches {
		if m.file.stream == nil && !placed[m.stream] {
			placed[m.stream] = true
			t.attach(m)
		}
	}
	return nil
}

// wouldMoveTo reports whether the stream has no file, or one that is only a stand-in for f.
func (s *stream) wouldMoveTo(f *file) bool {
	if s.file == nil {
		return true
	}
	if s.wasIn(f) {
		return false
	}
	return f.identity() == s.home || s.short && f.name != s.origin
}

// errUndecided says that a file must be identified again in the next round.
var errUndecided = errors.New("the file is not known yet")

// admit makes a split of a file, unless it has the records of another or is not wanted.
// rotated says that a single file may have been rotated since the last round.
func (t *tracker) admit(ctx context.Context, f *file, index *index, rotated bool) error {
	isSibling := t.input.only != "" && !f.wanted && !f.empty
	if !f.wanted && !isSibling {
		return nil
	}
	if spare, err := t.isSpare(ctx, f, index); spare || err != nil {
		return err
	}
	for _, s := range index.sameName(f) {
		if s.file != nil {
			continue
		}
		if t.yields(s, f) {
			t.attach(match{s, f, holds})
			index.add(s)
			return nil
		}
		if err := t.checkReplacement(ctx, s, f); err != nil {
			return err
		}
	}
	switch {
	case isSibling && rotated:
		index.add(t.create(f, t.input.only))
	case f.wanted || t.follow:
		index.add(t.create(f, f.name))
	}
	return nil
}

// isSpare reports whether a file is another link to a split's file, or a copy of it.
func (t *tracker) isSpare(ctx context.Context, f *file, index *index) (bool, error) {
	for _, s := range index.sameFile(f) {
		if s.file != nil && s.file.identity() == f.identity() && s.file.device == f.device && s.file.head.agrees(f.head) {
			f.copyOf, f.compared = s, false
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

// isCopy compares a file with the one that holds a stream.
func (t *tracker) isCopy(ctx context.Context, f *file, s *stream) (bool, error) {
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
	f.copyOf, f.compared = s, f.rested && fit == short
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

// yields reports whether a file of its name takes over a stream of which nothing has been read.
// That is one that was empty, or one whose first lines may have been mended since the snapshot.
func (t *tracker) yields(s *stream, f *file) bool {
	if s.saved == nil || s.saved.Size == 0 {
		return s.empty
	}
	return s.saved.Offset == 0 && (!t.follow || s.head.lines() <= 2 || s.head.resembles(f.head))
}

// checkReplacement refuses a file that looks like an edit of the stream whose name it has,
// since its records would be read twice. Any other file is new data.
func (t *tracker) checkReplacement(ctx context.Context, s *stream, f *file) error {
	if s.replaced || !t.listing.wants(s.origin) {
		return nil
	}
	m, err := s.match(ctx, f)
	if err != nil {
		return err
	}
	resembles := s.head.resembles(f.head)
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
