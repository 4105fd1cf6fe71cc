package files

import (
	"fmt"
	"path"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/jobs"
)

// This file handles splits that have no file.

const (
	// forgetAfter is how long a file must be missing from its folder before its split is forgotten.
	forgetAfter = 7 * time.Second
	// If a file's whole folder is unavailable, its split holds back the watermark for unavailableIdle, and is
	// remembered for unavailableForget. Both times run only while the input has other files.
	unavailableIdle   = time.Minute
	unavailableForget = 24 * time.Hour
)

// expireMissing marks the splits that have been missing for long enough as idle, and then as gone.
func (t *tracker) expireMissing() error {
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
		switch unavailable := t.folderIsUnavailable(s); {
		case unavailable && len(t.files) > 0 && t.input.only == "":
			idleAt = unavailableIdle
			goneAt = unavailableForget
		case unavailable && t.input.only == "", t.input.only != "" && !t.files[t.input.only].exists():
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

// folderIsUnavailable reports whether a split's folder is neither listed nor known to be deleted. A different folder at
// the same path, such as an empty mount point, does not count as listed.
func (t *tracker) folderIsUnavailable(s *trackedSplit) bool {
	if listed := t.listing.folders[path.Dir(s.name)]; listed != nil && (listed.identity == s.folder || s.folder == 0) {
		return false
	}
	return !t.folders.isDeleted(s.folder)
}

// checkRestorable returns an error for a restored split whose file is missing and had unread data.
func (t *tracker) checkRestorable(s *trackedSplit) error {
	p := s.saved
	if p.Offset >= p.Size || p.Offset == 0 && !t.listing.wants(s.origin) {
		return nil
	}
	err := unreadError(t.uid, s.id, s.name, *p)
	if t.follow || t.folderIsUnavailable(s) {
		return err // not permanent, since the file may be put back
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

// edited returns the error for a followed file that was edited. It restarts the job, since only the checkpointed
// position can tell whether the edit is in the part already read.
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
