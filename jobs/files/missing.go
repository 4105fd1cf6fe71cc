package files

import (
	"fmt"
	"path"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/jobs"
)

// This file says what becomes of a split that has no file.

const (
	// forgetAfter is how long listings of a file's folder must lack it.
	forgetAfter = 7 * time.Second
	// A file whose folder is away holds the watermark for awayIdle, and is remembered for awayForget.
	// Both count only while the input has other files.
	awayIdle   = time.Minute
	awayForget = 24 * time.Hour
)

// timeMissing gives up the splits that have been missing for long enough.
func (t *tracker) timeMissing() error {
	for s := range t.missing {
		if s.saved != nil {
			if err := t.checkRestorable(s); err != nil {
				return err
			}
		}
		if s.presence == gone || !t.follow {
			continue
		}
		idleAt, goneAt := forgetAfter, forgetAfter
		switch away := t.folderIsAway(s); {
		case away && len(t.files) > 0 && t.input.only == "":
			idleAt = awayIdle
			goneAt = awayForget
		case away && t.input.only == "", t.input.only != "" && !t.files[t.input.only].exists():
			s.missingSince = t.now
		}
		missingFor := t.listing.at.Sub(s.missingSince)
		if missingFor >= idleAt && !s.idle {
			s.idle = true
			t.changed[s] = true
		}
		if missingFor >= goneAt {
			s.presence = gone
			t.changed[s] = true
		}
	}
	return nil
}

// folderIsAway reports whether the folder that a split was in is neither listed nor known to be deleted.
// Another folder in its place, such as a bare mount point, does not count.
func (t *tracker) folderIsAway(s *trackedSplit) bool {
	if listed := t.listing.folders[path.Dir(s.name)]; listed != nil && (listed.identity == s.folder || s.folder == 0) {
		return false
	}
	return !t.folders.isDeleted(s.folder)
}

// checkRestorable refuses a restored split whose unread part is nowhere.
func (t *tracker) checkRestorable(s *trackedSplit) error {
	p := s.saved
	if p.Offset >= p.Size || p.Offset == 0 && !t.listing.wants(s.origin) {
		return nil
	}
	err := unreadError(t.uid, s.id, s.name, *p)
	if t.follow || t.folderIsAway(s) {
		return err // it may be put back
	}
	return jobs.Permanent(err)
}

func unreadError(uid, id, name string, p Position) error {
	unread := fmt.Sprintf("%d of its %d bytes", p.Size-p.Offset, p.Size)
	if isCompressed(name) {
		unread = "some of it"
	}
	return fmt.Errorf("%s is gone from the input, with %s unread (after line %d); put the file back, or restore with %s to do without the rest",
		name, unread, p.Line, fault.DropFlag(uid, id))
}

// edited ends an attempt, since only a checkpoint says whether the edit is in what was read.
func (s *trackedSplit) edited(f *file) error {
	return fmt.Errorf("%s was edited while it was followed; the job goes on if the lines that it had read are unchanged", f.path)
}

func changedError(uid, id, path string, p Position, size int64, shortened bool) error {
	what := fmt.Sprintf("was changed or replaced: its first %d bytes (to line %d) are not the ones that were read", p.Offset, p.Line)
	if shortened {
		what = fmt.Sprintf("has %d bytes, but %d had been read (to line %d): it was shortened or replaced, and %d bytes are missing",
			size, p.Offset, p.Line, p.Offset-size)
	}
	return refuse("%s %s; put the file back, or restore with %s to read it from the start", path, what, fault.DropFlag(uid, id))
}
