package savepoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// Location is a file or folder of some storage.
type Location struct {
	storage storage
	path    string
}

// ParseLocation reads a path, a file:// URL or s3://BUCKET/PREFIX. It does no I/O.
func ParseLocation(text string) (l Location, err error) {
	scheme, rest, isURL := strings.Cut(text, "://")
	switch {
	case text == "":
		return l, errors.New("the location is empty")
	case isURL && scheme == "s3":
		name, prefix, _ := strings.Cut(rest, "/")
		if name == "" || strings.ContainsAny(name, ":@? ") {
			return l, fmt.Errorf("%s names no bucket; write s3://BUCKET/PREFIX, and give a server's address in AWS_ENDPOINT_URL_S3", text)
		}
		l = Location{bucketNamed(name), path.Join("/", prefix)}
	case strings.HasPrefix(text, "file:/"):
		l, err = parseFileURL(text)
	case isURL && !strings.Contains(scheme, "/"):
		return l, fmt.Errorf("%s: weir cannot use %s:// locations; give a path, a file:// URL or s3://BUCKET/PREFIX", text, scheme)
	case strings.HasPrefix(text, "s3:"):
		return l, fmt.Errorf("%s is not a URL; write s3://BUCKET/PREFIX, or ./%[1]s for a local folder of that name", text)
	case text == "~" || strings.HasPrefix(text, "~/"):
		return l, fmt.Errorf("%s begins with a ~ that no shell has expanded; write the whole path, or ./%[1]s for a folder of that name", text)
	default:
		l, err = onDisk(text)
	}
	if err == nil && !utf8.ValidString(l.String()) {
		return Location{}, fmt.Errorf("%q is not UTF-8, so weir could not report it in JSON; choose another folder", l)
	}
	return l, err
}

func parseFileURL(text string) (Location, error) {
	u, err := url.Parse(text)
	if err != nil {
		return Location{}, err
	}
	if u.Host != "" && u.Host != "localhost" || u.RawQuery != "" || u.Fragment != "" {
		return Location{}, fmt.Errorf("%s is not a local file URL; write file:///absolute/path, or a plain path", text)
	}
	return onDisk(u.Path)
}

func onDisk(name string) (Location, error) {
	absolute, err := filepath.Abs(name)
	return Location{disk{localFiles}, absolute}, err
}

// Join returns the location of a name inside l.
func (l Location) Join(name string) Location { return Location{l.storage, path.Join(l.path, name)} }

// String returns l in a form that ParseLocation reads from any working folder.
func (l Location) String() string {
	if l.storage == nil {
		return ""
	}
	return l.storage.address(l.path)
}

func (l Location) parent() Location { return Location{l.storage, path.Dir(l.path)} }

func (l Location) makeDir() error { return l.storage.makeDir(l.path) }

// makePath is makeDir where others may have made the folders above, and not synced them.
func (l Location) makePath() error {
	err := l.makeDir()
	for ; err == nil && l.parent() != l; l = l.parent() {
		_ = l.storage.syncDir(l.parent().path) // it may be read-only, or not ours to open
	}
	return err
}

func (l Location) list(ctx context.Context) ([]string, error) { return l.storage.list(ctx, l.path) }

// remove does not mind that the file is gone already.
func (l Location) remove(ctx context.Context) error {
	return ignoreMissing(l.storage.remove(ctx, l.path))
}

func (l Location) write(ctx context.Context, content []byte, exclusive bool) error {
	d, err := l.storage.create(ctx, l.path, exclusive)
	if err != nil {
		return err
	}
	defer d.discard()
	if _, err := d.Write(content); err != nil {
		return err
	}
	return d.publish()
}

func (l Location) readAll(ctx context.Context, limit int64) ([]byte, error) {
	size, err := l.storage.size(ctx, l.path)
	if err != nil {
		return nil, err
	}
	if size > limit {
		return nil, damaged(l, "it has %d bytes, and the limit is %d", size, limit)
	}
	return l.readAt(ctx, 0, size)
}

func (l Location) readAt(ctx context.Context, offset, length int64) ([]byte, error) {
	in, err := l.storage.read(ctx, l.path, offset, length)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	content := make([]byte, length)
	if _, err := io.ReadFull(in, content); err != nil {
		return nil, fmt.Errorf("reading %s: %w", l, err)
	}
	return content, nil
}

// removeFolder deletes a folder that holds only files. Any metadata goes first,
// so that what is left never passes for a snapshot.
func (l Location) removeFolder(ctx context.Context) error {
	names, err := l.list(ctx)
	if ignoreMissing(err) != nil {
		return err
	}
	files := make([]Location, 0, len(names))
	for _, name := range names {
		if name != metadataFile {
			files = append(files, l.Join(name))
		} else if err := l.Join(name).remove(ctx); err != nil {
			return err
		}
	}
	if err := removeAll(ctx, files); err != nil {
		return err
	}
	return l.remove(ctx)
}

// removeWithDrafts is removeFolder for a folder in which a write may have been cut short.
func (l Location) removeWithDrafts(ctx context.Context) error {
	_ = l.storage.removeDrafts(ctx, l.path, func(string) bool { return true }) // a bucket may not allow it
	return l.removeFolder(ctx)
}

func removeAll(ctx context.Context, files []Location) error {
	return inParallel(ctx, files, func(ctx context.Context, file Location) error { return file.remove(ctx) })
}
