package files

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
)

// This file decides what a file is that holds no split: the place where one
// goes on, a copy or link of another file, or new data.

// identify finds splits for the unknown files. It tries the surest evidence first: the inode, then the name, then the name's stem.
// A file that no split goes on in is admitted.
func (t *tracker) identify(ctx context.Context, before live) error {
	index := indexOf(t.splits, t.files)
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
	for _, candidates := range []func(*file) []*trackedSplit{index.sameFile, index.sameName, index.related} {
		if err := t.reunite(ctx, unknown, candidates, unsure); err != nil {
			return err
		}
	}
	stayed := before.stayed(t.input.only)
	for _, f := range unknown {
		if f.split != nil {
			continue
		}
		err := moved(f.path)
		if !unsure[f] {
			err = t.admit(ctx, f, index, stayed)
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
			suspects = t.filesAround(t.lost[searched:])
			searched = len(t.lost)
		}
		for f := range t.unknown {
			if asked[f] || !f.exists() || f.unlisted {
				continue
			}
			asked[f] = true
			suspects = append(suspects, f)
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
			if f.split == nil {
				t.unknown[f] = true
			}
		}
	}
}

// filesAround returns the files in which lost splits may go on.
func (t *tracker) filesAround(lost []*trackedSplit) (around []*file) {
	names := map[string]bool{}
	splits := map[*trackedSplit]bool{}
	for _, s := range lost {
		names[plainName(s.name)] = true
		names[plainName(s.origin)] = true
		splits[s] = true
	}
	for _, f := range t.files {
		if splits[f.copyOf] || names[plainName(f.name)] || slices.ContainsFunc(f.origins, func(name string) bool { return names[name] }) {
			around = append(around, f)
		}
	}
	return around
}

// reunite gives splits that need a file the best of those that hold them.
func (t *tracker) reunite(ctx context.Context, unknown []*file, candidates func(*file) []*trackedSplit, unsure map[*file]bool) error {
	var matches []match
	for _, f := range unknown {
		if f.split != nil {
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
		return cmp.Or(cmp.Compare(b.fit, a.fit), cmp.Compare(b.file.tail.To, a.file.tail.To), cmp.Compare(b.split.proof.To, a.split.proof.To))
	})
	placed := map[*trackedSplit]bool{}
	for _, m := range matches {
		if m.file.split == nil && !placed[m.split] {
			placed[m.split] = true
			t.attach(m)
		}
	}
	return nil
}

// wouldMoveTo reports whether the split has no file, or one that is only a stand-in for f.
func (s *trackedSplit) wouldMoveTo(f *file) bool {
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
// stayed says that a single file cannot have been rotated since the last round.
func (t *tracker) admit(ctx context.Context, f *file, index *index, stayed bool) error {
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
	case isSibling && t.isMissedRotation(f.name, stayed):
		index.add(t.create(f, t.input.only))
	case f.wanted || t.follow:
		index.add(t.create(f, f.name))
	}
	return nil
}
