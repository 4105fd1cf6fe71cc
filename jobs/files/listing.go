package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"
)

// input is a folder, or one file in it.
type input struct {
	folder string
	only   string
}

var errNoInput = errors.New("does not exist")

func findInput(location string) (input, error) {
	if location == "-" {
		return input{}, refuse("standard input cannot be read again after a restart; save it to a file, and give that")
	}
	abs, err := localPath("input", location)
	if err != nil {
		return input{}, err
	}
	info, err := os.Stat(abs)
	switch {
	case isGone(err):
		return input{}, fmt.Errorf("input %s %w", abs, errNoInput) // not permanent, since its disk may be unmounted
	case err != nil:
		return input{}, err
	case info.IsDir():
		return input{folder: abs}, nil
	case !info.Mode().IsRegular():
		return input{}, notRegular(abs)
	}
	return input{folder: filepath.Dir(abs), only: filepath.Base(abs)}, nil
}

// path returns the path of a name in the input, or "" if the name leads outside the input.
func (in input) path(name string) string {
	if !filepath.IsLocal(name) {
		return ""
	}
	return filepath.Join(in.folder, name)
}

// nameOf is the reverse of splitID.
func nameOf(id string) string {
	escaped, ok := strings.CutPrefix(id, "./")
	if !ok {
		return id
	}
	name, _ := url.PathUnescape(escaped) // an invalid id gives a name that matches no file
	return name
}

// splitID returns the id for a file, which is its path within the input. A path that is not valid UTF-8 is escaped, and
// gets a prefix that no other id has.
func splitID(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return "./" + url.PathEscape(name)
}

func notRegular(path string) error {
	return refuse("input %s is not a regular file: a pipe, socket or device cannot be read again after a restart; save its data to a file", path)
}

// listing lists the files under a folder, or a single file and the files beside it that may be its rotations. A refresh
// reads only the folders that have changed, and delays the next refresh in proportion to its work.
type listing struct {
	input
	follow  bool
	filter  filter
	folders map[string]*folder
	// names lists each folder's files in name order, followed by those of its subfolders.
	names []string
	at    time.Time // when the folders were last looked at
	due   time.Time
}

type folder struct {
	identity, stamp uint64
	names, below    []string
}

// wants reports whether a file of that name is input.
func (l *listing) wants(name string) bool {
	if l.only != "" {
		return name == l.only
	}
	return l.filter.admits(name)
}

// A listing is reused for about a hundred times as long as it takes to make, unless that is below minDelay. The time is
// estimated from the number of entries and not measured, so that a busy machine does not lengthen it.
const (
	delayPerFolder = 300 * time.Microsecond
	delayPerEntry  = 60 * time.Microsecond
	minDelay       = 100 * time.Millisecond
	maxDelay       = 10 * time.Second
)

// refresh updates the listing if it is due, and reports whether any folder had changed.
func (l *listing) refresh(ctx context.Context, now time.Time) (changed bool, err error) {
	if now.Before(l.due) {
		return false, nil
	}
	found := make(map[string]*folder, len(l.folders))
	var order []*folder
	var delay time.Duration
	for todo := []string{"."}; len(todo) > 0; {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		name := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		f, err := l.read(name)
		if isGone(err) && (name != "." || l.folders != nil) {
			continue
		} else if err != nil {
			return false, fmt.Errorf("list input: %w", err)
		}
		delay += delayPerFolder
		if f != l.folders[name] {
			changed = true
			delay += delayPerEntry * time.Duration(len(f.names))
		}
		found[name] = f
		order = append(order, f)
		for _, below := range slices.Backward(f.below) {
			todo = append(todo, below)
		}
	}
	changed = changed || len(found) != len(l.folders)
	if changed {
		l.names = nil
		for _, f := range order {
			l.names = append(l.names, f.names...)
		}
	}
	l.folders = found
	l.at = now
	if delay > minDelay {
		l.due = now.Add(min(delay, maxDelay))
	}
	return changed, nil
}

func (l *listing) read(name string) (*folder, error) {
	dir := filepath.Join(l.folder, name)
	st, err := statPath(dir)
	if err != nil {
		return nil, err
	}
	f := &folder{identity: st.identity(), stamp: st.reliableStamp()}
	if old := l.folders[name]; old != nil && old.stamp == st.stamp() {
		return old, nil
	}
	entries, err := os.ReadDir(dir)
	if l.only != "" && (err == nil || errors.Is(err, fs.ErrPermission)) {
		f.names = l.withSiblings(entries)
		return f, nil
	}
	if err != nil {
		return nil, err
	}
	if holdsSnapshots(dir, entries) {
		if name == "." {
			return nil, refuse("input %s holds weir's saved state, not records; to restore it, give it to -s", dir)
		}
		return f, nil
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if err := l.take(f, path.Join(name, entry.Name()), entry.Type()); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (l *listing) withSiblings(entries []fs.DirEntry) []string {
	names := []string{l.only}
	for _, entry := range entries {
		if name := entry.Name(); name != l.only && entry.Type().IsRegular() && isSibling(name, l.only) {
			names = append(names, name)
		}
	}
	return names
}

// take adds a directory entry to its folder. It reports an unusable entry only if that is wanted as input.
func (l *listing) take(f *folder, name string, kind fs.FileMode) error {
	switch {
	case kind.IsDir() && !l.filter.excludes(name):
		f.below = append(f.below, name)
	case kind.IsRegular():
		f.names = append(f.names, name)
	case kind.IsDir() || !l.wants(name):
	case kind&fs.ModeSymlink == 0:
		return notRegular(l.path(name))
	default:
		if err := l.checkLink(l.path(name)); err != nil {
			return err
		}
		f.names = append(f.names, name)
	}
	return nil
}

func (l *listing) checkLink(link string) error {
	target, err := os.Stat(link)
	switch {
	case isGone(err) && l.follow:
		return nil // wait for its target to appear
	case isGone(err):
		return refuse("%s is a link to nothing; mend or remove it", link)
	case errors.Is(err, syscall.ELOOP):
		return refuse("%s is a link that leads back to itself; mend or remove it", link)
	case err != nil:
		return err
	case target.IsDir():
		return refuse("%s is a link to a folder, which is not followed; link its files, or begin its name with a dot", link)
	case !target.Mode().IsRegular():
		return notRegular(link)
	}
	return nil
}
