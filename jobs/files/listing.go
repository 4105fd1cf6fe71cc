package files

import (
	"context"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"
)

// input is a folder, or one file in it.
type input struct {
	folder string
	only   string
}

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
		return input{}, refuse("input %s does not exist", abs)
	case err != nil:
		return input{}, classify(err)
	case info.IsDir():
		return input{folder: abs}, nil
	case !info.Mode().IsRegular():
		return input{}, notRegular(abs)
	}
	return input{folder: filepath.Dir(abs), only: filepath.Base(abs)}, nil
}

// path returns where a split's file would be, or "" if it is no part of the input.
func (in input) path(id string) string {
	name := id
	if escaped, ok := strings.CutPrefix(id, "./"); ok {
		name, _ = url.PathUnescape(escaped)
	}
	if !filepath.IsLocal(name) || in.only != "" && name != in.only {
		return ""
	}
	return filepath.Join(in.folder, name)
}

// splitID is a file's path within the input. One that is not UTF-8 is escaped,
// behind a prefix that no other id has.
func splitID(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return "./" + url.PathEscape(name)
}

func notRegular(path string) error {
	return refuse("input %s is not a regular file: a pipe, socket or device cannot be read again after a restart; save its data to a file", path)
}

// listing finds the files under a folder. When asked again it reads only the
// folders that have changed, and rests in proportion to the work.
type listing struct {
	root    string
	follow  bool
	folders map[string]*folder
	ids     []string
	due     time.Time
}

type folder struct {
	stamp      uint64
	ids, below []string
	sighted    bool // by a lookout
}

// A listing is reused for about a hundred times as long as it took to make, if
// that is noticeable. Counting the work keeps a busy machine from stretching it.
const (
	restPerFolder = 300 * time.Microsecond
	restPerEntry  = 60 * time.Microsecond
	shortRest     = 100 * time.Millisecond
	longRest      = 10 * time.Second
)

// refresh returns the ids: a folder's files by name, then its folders by name.
func (l *listing) refresh(ctx context.Context) ([]string, error) {
	if time.Now().Before(l.due) {
		return l.ids, nil
	}
	found := make(map[string]*folder, len(l.folders))
	var order []*folder
	changed, rest := false, time.Duration(0)
	var visit func(name string) error
	visit = func(name string) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		f, err := l.read(name)
		if isGone(err) && name != "." {
			return nil
		} else if err != nil {
			return classify(fmt.Errorf("list input: %w", err))
		}
		if rest += restPerFolder; f != l.folders[name] {
			changed, rest = true, rest+restPerEntry*time.Duration(len(f.ids))
		}
		found[name], order = f, append(order, f)
		for _, below := range f.below {
			if err := visit(below); err != nil {
				return err
			}
		}
		return nil
	}
	if err := visit("."); err != nil {
		return nil, err
	}
	if changed {
		l.ids = nil
		for _, f := range order {
			l.ids = append(l.ids, f.ids...)
		}
	}
	l.folders = found
	if rest > shortRest {
		l.due = time.Now().Add(min(rest, longRest))
	}
	return l.ids, nil
}

func (l *listing) read(name string) (*folder, error) {
	dir := filepath.Join(l.root, name)
	st, err := statPath(dir)
	if err != nil {
		return nil, err
	}
	f := &folder{stamp: st.settledStamp()}
	if old := l.folders[name]; old != nil && old.stamp == st.stamp() {
		return old, nil
	}
	entries, err := os.ReadDir(dir)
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
		kind := entry.Type()
		if kind&fs.ModeSymlink != 0 {
			link := filepath.Join(dir, entry.Name())
			target, err := os.Stat(link)
			switch {
			case isGone(err) && l.follow:
				kind = 0 // the reader waits for its target
			case isGone(err):
				return nil, refuse("%s is a link to nothing; mend or remove it", link)
			case err != nil:
				return nil, err
			case target.IsDir():
				return nil, refuse("%s is a link to a folder, which is not followed; link its files, or begin its name with a dot", link)
			default:
				kind = target.Mode().Type()
			}
		}
		switch {
		case kind.IsDir():
			f.below = append(f.below, path.Join(name, entry.Name()))
		case kind.IsRegular():
			f.ids = append(f.ids, splitID(path.Join(name, entry.Name())))
		default:
			return nil, notRegular(filepath.Join(dir, entry.Name()))
		}
	}
	return f, nil
}
