package files

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
)

// This file identifies files that have no split. Such a file is the continuation of a split, a copy or link of another
// file, or new data.

// identify matches the unknown files to splits. It tries the strongest evidence first: the inode, then the name, and
// then the name's stem. A file that continues no split is passed to admit.
func (t *tracker) identify(ctx context.Context, before live) error {
	index := indexOf(t.splits, t.files)
	if err := t.checkRelated(ctx, index); err != nil {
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
		if err := t.reattach(ctx, unknown, candidates, unsure); err != nil {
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

// checkRelated checks every file that is related to the changed ones, even if it is not due to be polled.
func (t *tracker) checkRelated(ctx context.Context, index *index) error {
	asked := map[*file]bool{}
	for searched := 0; ; {
		var candidates []*file
		if searched < len(t.lost) {
			candidates = t.filesAround(t.lost[searched:])
			searched = len(t.lost)
		}
		for f := range t.unknown {
			if asked[f] || !f.exists() || f.unlisted {
				continue
			}
			asked[f] = true
			candidates = append(candidates, f)
			for _, s := range slices.Concat(index.sameFile(f), index.related(f)) {
				if s.file != nil && s.file.checked != t.round {
					candidates = append(candidates, s.file)
				}
			}
		}
		if len(candidates) == 0 {
			return nil
		}
		for _, f := range candidates {
			if err := t.check(ctx, f); err != nil {
				return err
			}
			if f.split == nil {
				t.unknown[f] = true
			}
		}
	}
}

// filesAround returns the files in which the lost splits may continue.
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

// reattach gives each split that needs a file the best match among the unknown files.
func (t *tracker) reattach(ctx context.Context, unknown []*file, candidates func(*file) []*trackedSplit, unsure map[*file]bool) error {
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
			case m.acceptable() && (s.file == nil || m.result == contains):
				matches = append(matches, m)
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(b.result, a.result), cmp.Compare(b.file.tail.To, a.file.tail.To), cmp.Compare(b.split.proof.To, a.split.proof.To))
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

// wouldMoveTo reports whether the split would continue in f if that matched. That is so if it has no file, or if its
// file is a copy and f may be the original or a fuller copy.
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

// admit creates a split for a file, unless the file is a duplicate or is not wanted. stayed says that a single followed
// file cannot have been rotated since the last round.
func (t *tracker) admit(ctx context.Context, f *file, index *index, stayed bool) error {
	isSibling := t.input.only != "" && !f.wanted && !f.empty
	if !f.wanted && !isSibling {
		return nil
	}
	if duplicate, err := t.isDuplicate(ctx, f, index); duplicate || err != nil {
		return err
	}
	for _, s := range index.sameName(f) {
		if s.file != nil {
			continue
		}
		if t.canTakeOver(s, f) {
			t.attach(match{s, f, contains})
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
