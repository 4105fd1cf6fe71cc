package files

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path"
	"slices"
	"time"

	"github.com/weir-io/weir/jobs"
)

// tracker decides which file each split is in. There is one in a job, in its first worker,
// so no two readers can disagree. It knows nothing of how far they have read: it keeps samples of
// what it has seen in each file, and a reader reads only what the tracker has seen.
//
// Each call of Changes is a round. It looks at the files whose turn it is, lists the
// folders that have changed, identifies the files that hold no split, and times the splits that have no file.
type tracker struct {
	settings
	input   input
	uid     string
	listing listing
	watch   watch
	folders *heldFolders
	// preambleLines counts the lines of a file's head that stand above its records.
	preambleLines func(*file) int

	files   map[string]*file         // by name, all that were listed last
	splits  map[string]*trackedSplit // by split id
	missing map[*trackedSplit]bool

	round   int
	now     time.Time
	away    bool                   // the input's folder is missing
	unknown map[*file]bool         // to be identified in this round
	lost    []*trackedSplit        // in this round
	changed map[*trackedSplit]bool // since their readers were told
	// knowsSiblings says that the rotations which lay beside a single file at the job's start have their splits.
	knowsSiblings bool
}

func newTracker(s settings, in input, uid string, saved map[string]Position) *tracker {
	t := &tracker{
		settings: s, input: in, uid: uid, now: s.clock(),
		listing: listing{input: in, follow: s.follow, filter: s.filter}, folders: &heldFolders{open: map[uint64]*os.File{}},
		files: map[string]*file{}, splits: map[string]*trackedSplit{}, missing: map[*trackedSplit]bool{},
		unknown: map[*file]bool{}, changed: map[*trackedSplit]bool{},
	}
	for id, position := range saved {
		restored := restoredSplit(id, position)
		restored.missingSince = t.now
		t.splits[id] = restored
		t.missing[restored] = true
		t.changed[restored] = true
		t.knowsSiblings = t.knowsSiblings || position.Alone
	}
	return t
}

// Changes implements jobs.Tracker.
func (t *tracker) Changes(ctx context.Context, forgotten []string) (jobs.Changes[Position], error) {
	t.round++
	t.now = t.clock()
	t.forget(forgotten)
	if err := t.survey(ctx); err != nil {
		return jobs.Changes[Position]{}, err
	}
	changes := jobs.Changes[Position]{Addresses: map[string][]byte{}, Starts: map[string]Position{}, More: t.follow}
	for s := range t.changed {
		a := t.addressOf(s)
		if a != s.told {
			s.told = a
			changes.Addresses[s.id] = a.encode()
		}
		if t.round == 1 && a.Alone && !t.knowsSiblings && s.saved == nil {
			changes.Starts[s.id] = Position{}.at(s.id, a)
		}
		s.saved = nil
	}
	clear(t.changed)
	t.knowsSiblings = true
	return changes, nil
}

func (t *tracker) survey(ctx context.Context) error {
	if away, err := t.isAway(); away || err != nil {
		return err
	}
	live := t.liveSplit()
	for _, f := range t.watch.due(t.now) {
		if err := t.look(ctx, f); err != nil {
			return err
		}
	}
	if err := t.list(ctx); err != nil {
		return err
	}
	if len(t.unknown)+len(t.lost) > 0 {
		if err := t.identify(ctx, live); err != nil {
			return err
		}
	}
	return t.timeMissing()
}

// isAway reports whether the input's folder is missing. Nothing is concluded meanwhile.
func (t *tracker) isAway() (bool, error) {
	_, err := statPath(t.input.folder)
	away := isGone(err) && t.round > 1
	if away && !t.away {
		slog.Warn("the input's folder is away; waiting for it", "folder", t.input.folder)
	}
	t.away = away
	if !away {
		return false, err
	}
	for s := range t.missing {
		s.missingSince = t.now
	}
	return true, nil
}

// list looks at the names that have come or gone.
func (t *tracker) list(ctx context.Context) error {
	if len(t.lost) > 0 {
		t.listing.due = time.Time{}
	}
	changed, err := t.listing.refresh(ctx, t.now)
	if err != nil {
		return err
	}
	var suspects []*file
	for s := range t.missing {
		if f := t.files[s.name]; f != nil {
			suspects = append(suspects, f)
		}
	}
	if changed {
		suspects = append(suspects, t.takeNames()...)
	}
	for _, f := range suspects {
		if err := t.look(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

// takeNames makes the files those of the listing, and returns the new ones.
func (t *tracker) takeNames() (added []*file) {
	for _, name := range t.listing.names {
		f := t.files[name]
		if f == nil {
			f = t.newFile(name)
			t.files[name] = f
			added = append(added, f)
			t.watch.add(f)
		}
		f.listed = t.round
		f.folder = t.listing.folders[path.Dir(name)].identity
	}
	for name, f := range t.files {
		if f.listed != t.round {
			t.lose(f)
			f.unlisted = true
			delete(t.files, name)
			delete(t.unknown, f)
		}
	}
	return added
}

func (t *tracker) newFile(name string) *file {
	return &file{name: name, path: t.input.path(name), origins: origins(name), wanted: t.listing.wants(name)}
}

// look notices what has become of a file, once in a round.
func (t *tracker) look(ctx context.Context, f *file) error {
	if f.looked == t.round || f.unlisted {
		return nil
	}
	f.looked = t.round
	before := f.sample
	changed, err := f.update(ctx, t.now)
	if !changed || err != nil {
		return err
	}
	s := f.split
	if s == nil {
		t.unknown[f] = true
		return nil
	}
	if f.identity() == before.identity() {
		m, err := s.match(ctx, f)
		if err != nil {
			return err
		}
		if m.acceptable() {
			t.attach(m)
			return nil
		}
		s.overwritten = true
	}
	t.lose(f)
	return nil
}

// lose separates a file from its split, if it has one.
func (t *tracker) lose(f *file) {
	s := f.split
	if s == nil {
		return
	}
	t.vacate(f)
	s.file = nil
	s.missingSince = t.now
	t.missing[s] = true
	t.changed[s] = true
	t.lost = append(t.lost, s)
}

// vacate leaves a file without a split, to be identified again.
func (t *tracker) vacate(f *file) {
	f.split = nil
	t.unknown[f] = true
}

// attach has a split go on in a file.
func (t *tracker) attach(m match) {
	s := m.split
	f := m.file
	if s.file != nil && s.file != f {
		t.vacate(s.file)
	}
	s.takeUp(m)
	if f.wanted && !t.listing.wants(s.origin) {
		s.origin = f.name
	}
	f.split = s
	t.changed[s] = true
	delete(t.missing, s)
	delete(t.unknown, f)
	for _, longer := range s.longerCopies {
		if longer.split == nil && !longer.unlisted {
			t.unknown[longer] = true
		}
	}
	s.longerCopies = nil
	if t.follow {
		t.folders.hold(f.folder, path.Dir(f.path))
	}
}

// create makes a split of a file. Its id is the name, with a number if another split has that.
func (t *tracker) create(f *file, origin string) *trackedSplit {
	id := splitID(origin)
	for n := 2; t.splits[id] != nil; n++ {
		id = fmt.Sprint(splitID(origin), "#", n)
	}
	s := &trackedSplit{id: id, origin: origin}
	t.splits[id] = s
	t.attach(match{s, f, holds})
	return s
}

// forget lets go of the splits that their readers have given up.
func (t *tracker) forget(ids []string) {
	if len(ids) == 0 {
		return
	}
	for _, id := range ids {
		s := t.splits[id]
		if s.file != nil {
			t.vacate(s.file)
		}
		delete(t.splits, id)
		delete(t.missing, s)
		delete(t.changed, s)
	}
	needed := map[uint64]bool{}
	for _, s := range t.splits {
		needed[s.folder] = true
	}
	t.folders.releaseAllBut(needed)
}

func (t *tracker) addressOf(s *trackedSplit) address {
	a := address{path: t.input.path(s.name), name: s.name, origin: s.origin}
	if f := s.file; f != nil {
		a.facts = f.facts()
		a.Closed = a.Closed || f.rested && s.name != s.origin
		a.Idle = f.rested && t.isRotated(s)
	} else {
		a.facts = facts{Presence: max(s.presence, missing), Idle: s.idle, Head: s.told.Head, Tail: s.told.Tail}
		// What the reader still has open is of no use if it was written anew, or had nothing to know it by.
		if !s.overwritten && !s.empty {
			a.Identity = s.told.Identity
		}
	}
	a.Checked = s.checked
	a.Ignored = !t.listing.wants(s.origin)
	a.Alone = t.follow && t.input.only != ""
	return a
}

// isRotated reports whether a split's file has made way for another.
func (t *tracker) isRotated(s *trackedSplit) bool {
	return slices.ContainsFunc(s.file.origins, func(origin string) bool {
		return origin == s.origin || t.files[origin] != nil && isNumbered(s.name, origin)
	})
}
