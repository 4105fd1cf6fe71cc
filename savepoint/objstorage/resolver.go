package objstorage

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// Resolver turns text into locations. The zero value uses the real disk.
type Resolver struct {
	// Files, if set, stands in for the disk. A relative path then starts at its root.
	Files FileSystem
}

// Parse reads a location on the real disk, or in a bucket.
func Parse(text string) (Location, error) { return Resolver{}.Parse(text) }

// Parse reads a path, a file:// URL or s3://BUCKET/PREFIX. It does no I/O.
func (r Resolver) Parse(text string) (l Location, err error) {
	scheme, rest, isURL := strings.Cut(text, "://")
	switch {
	case text == "":
		return l, errors.New("the location is empty")
	case isURL && scheme == "s3":
		name, prefix, _ := strings.Cut(rest, "/")
		if name == "" || strings.ContainsAny(name, ":@? ") {
			return l, fmt.Errorf("%s names no bucket; write s3://BUCKET/PREFIX, and give a server's address in AWS_ENDPOINT_URL_S3", text)
		}
		l = Location{r, bucketNamed(name), path.Join("/", prefix)}
	case strings.HasPrefix(text, "file:/"):
		l, err = r.parseFileURL(text)
	case isURL && !strings.Contains(scheme, "/"):
		return l, fmt.Errorf("%s: weir cannot use %s:// locations; give a path, a file:// URL or s3://BUCKET/PREFIX", text, scheme)
	case strings.HasPrefix(text, "s3:"):
		return l, fmt.Errorf("%s is not a URL; write s3://BUCKET/PREFIX, or ./%[1]s for a local folder of that name", text)
	case text == "~" || strings.HasPrefix(text, "~/"):
		return l, fmt.Errorf("%s begins with a ~ that no shell has expanded; write the whole path, or ./%[1]s for a folder of that name", text)
	default:
		l, err = r.parsePath(text)
	}
	if err == nil && !utf8.ValidString(l.String()) {
		return Location{}, fmt.Errorf("%q is not UTF-8, so weir could not report it in JSON; choose another folder", l)
	}
	return l, err
}

func (r Resolver) parseFileURL(text string) (Location, error) {
	u, err := url.Parse(text)
	if err != nil {
		return Location{}, err
	}
	if u.Host != "" && u.Host != "localhost" || u.RawQuery != "" || u.Fragment != "" {
		return Location{}, fmt.Errorf("%s is not a local file URL; write file:///absolute/path, or a plain path", text)
	}
	return r.parsePath(u.Path)
}

func (r Resolver) parsePath(name string) (Location, error) {
	if r.Files != nil {
		return Location{r, disk{r.Files}, path.Join("/", name)}, nil
	}
	absolute, err := filepath.Abs(name)
	return Location{r, disk{osFiles{}}, absolute}, err
}
