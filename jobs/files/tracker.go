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

// tracker decides which file each split is in. A job has one, in its first worker, so no two readers can disagree. It
// does not know how far the readers have read. It keeps fingerprints of what it has seen in each file, and a reader
// reads only what the tracker has seen.
//
// Each call of Changes is a round. A round checks the files that are due, lists the folders that have changed,
// identifies the files that have no split, and expires the splits that have no file.
type tracker struct {
	settings
	input    input
	uid      string
	listing  listing
	schedule pollSchedule
	folders  *heldFolders
	// preambleLines counts the lines of a file's head that stand above its records.
	preambleLines func(*file) int

	files   map[string]*file         // all files of the last listing, by name
	splits  map[string]*trackedSplit // by split id
	missing map[*trackedSplit]bool

	round       int
	now         time.Time
	unavailable bool                   // the input's folder is missing
	unknown     map[*file]bool         // to be identified in this round
	lost        []*trackedSplit        // the splits that lost their file in this round
	changed     map[*trackedSplit]bool // the splits whose readers may need a new address
	// knowsSiblings says that splits exist for the rotations that were beside a single input file when the job started.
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
	if err := t.scan(ctx); err != nil {
		return jobs.Changes[Position]{}, err
	}
	changes := jobs.Changes[Position]{Addresses: map[string][]byte{}, Starts: map[string]Position{}, More: t.follow}
	for s := range t.changed {
		a := t.addressOf(s)
		if a != s.sent {
			s.sent = a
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

func (t *tracker) scan(ctx context.Context) error {
	if unavailable, err := t.isUnavailable(); unavailable || err != nil {
		return err
	}
	live := t.liveSplit()
	for _, f := range t.schedule.due(t.now) {
		if err := t.check(ctx, f); err != nil {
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
	return t.expireMissing()
}

// isUnavailable reports whether the input's folder is missing. While it is, no split is treated as gone.
func (t *tracker) isUnavailable() (bool, error) {
	_, err := statPath(t.input.folder)
	unavailable := isGone(err) && t.round > 1
	if unavailable && !t.unavailable {
		slog.Warn("the input's folder is away; waiting for it", "folder", t.input.folder)
	}
	t.unavailable = unavailable
	if !unavailable {
		return false, err
	}
	for s := range t.missing {
		s.missingSince = t.now
	}
	return true, nil
}

// list refreshes the listing, and checks the files that have appeared or that have the name of a missing split.
func (t *tracker) list(ctx context.Context) error {
	if len(t.lost) > 0 {
		t.listing.due = time.Time{}
	}
	changed, err := t.listing.refresh(ctx, t.now)
	if err != nil {
		return err
	}
	var candidates []*file
	for s := range t.missing {
		if f := t.files[s.name]; f != nil {
			candidates = append(candidates, f)
		}
	}
	if changed {
		candidates = append(candidates, t.takeNames()...)
	}
	for _, f := range candidates {
		if err := t.check(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

// takeNames updates t.files to match the listing, and returns the new files.
func (t *tracker) takeNames() (added []*file) {
	for _, name := range t.listing.names {
		f := t.files[name]
		if f == nil {
			f = t.newFile(name)
			t.files[name] = f
			added = append(added, f)
			t.schedule.add(f)
		}
		f.listed = t.round
		f.folder = t.listing.folders[path.Dir(name)].identity
	}
	for name, f := range t.files {
		if f.listed != t.round {
			t.detach(f)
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

// check samples a file, and finds out whether it still holds its split. It does so at most once in a round.
func (t *tracker) check(ctx context.Context, f *file) error {
	if f.checked == t.round || f.unlisted {
		return nil
	}
	f.checked = t.round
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
	t.detach(f)
	return nil
}

// detach separates a file from its split, if it has one. The split is then missing.
func (t *tracker) detach(f *file) {
	s := f.split
	if s == nil {
		return
	}
	t.unassign(f)
	s.file = nil
	s.missingSince = t.now
	t.missing[s] = true
	t.changed[s] = true
	t.lost = append(t.lost, s)
}

// unassign marks a file as having no split, so that it is identified again.
func (t *tracker) unassign(f *file) {
	f.split = nil
	t.unknown[f] = true
}

// attach makes a split continue in a file.
func (t *tracker) attach(m match) {
	s := m.split
	f := m.file
	if s.file != nil && s.file != f {
		t.unassign(s.file)
	}
	s.adopt(m)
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

// create creates a split for a file. Its id is the name, followed by a number if another split has that id.
func (t *tracker) create(f *file, origin string) *trackedSplit {
	id := splitID(origin)
	for n := 2; t.splits[id] != nil; n++ {
		id = fmt.Sprint(splitID(origin), "#", n)
	}
	s := &trackedSplit{id: id, origin: origin}
	t.splits[id] = s
	t.attach(match{s, f, contains})
	return s
}

// forget drops the splits that their readers have forgotten.
func (t *tracker) forget(ids []string) {
	if len(ids) == 0 {
		return
	}
	for _, id := range ids {
		s := t.splits[id]
		if s.file != nil {
			t.unassign(s.file)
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
		a.Closed = a.Closed || f.quiescent && s.name != s.origin
		a.Idle = f.quiescent && t.isRotated(s)
	} else {
		a.facts = facts{Presence: max(s.presence, missing), Idle: s.idle, Head: s.sent.Head, Tail: s.sent.Tail}
		// The reader may finish a file that it still has open, unless that was rewritten or was empty.
		if !s.overwritten && !s.empty {
			a.Identity = s.sent.Identity
		}
	}
	a.Checked = s.checked
	a.Ignored = !t.listing.wants(s.origin)
	a.Alone = t.follow && t.input.only != ""
	return a
}

// isRotated reports whether a split's file has been rotated away from its original name.
func (t *tracker) isRotated(s *trackedSplit) bool {
	return slices.ContainsFunc(s.file.origins, func(origin string) bool {
		return origin == s.origin || t.files[origin] != nil && isNumbered(s.name, origin)
	})
}
