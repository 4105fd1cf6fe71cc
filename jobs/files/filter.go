package files

import (
	"path"
	"slices"
	"strings"
)

// Include makes a source read only those files of a folder that match one of the patterns.
//
// Patterns are as for path.Match. A pattern with a slash is matched against the path within the input, and any other
// against the file's name. A pattern that matches a folder matches everything in it. A file that is being read is
// followed to its end, even if it is renamed to a name that is not included.
func Include(patterns ...string) ReadOption {
	return func(s *settings) { s.filter.include = append(s.filter.include, patterns...) }
}

// Exclude makes a source skip the files and subfolders that match one of the patterns, even if they are included. See
// Include.
func Exclude(patterns ...string) ReadOption {
	return func(s *settings) { s.filter.exclude = append(s.filter.exclude, patterns...) }
}

// filter chooses among the names in a folder.
type filter struct{ include, exclude []string }

func (f filter) check() error {
	for _, pattern := range slices.Concat(f.include, f.exclude) {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" || path.IsAbs(pattern) {
			return refuse("%q is no pattern for names within the input; write one such as '*.jsonl', 'app-[0-9].log' or 'logs/*.csv'", pattern)
		}
	}
	return nil
}

func (f filter) admits(name string) bool {
	return (len(f.include) == 0 || matchesAny(f.include, name)) && !f.excludes(name)
}

func (f filter) excludes(name string) bool { return matchesAny(f.exclude, name) }

// matchesAny reports whether a pattern matches a path or one of its parent folders.
func matchesAny(patterns []string, name string) bool {
	for _, pattern := range patterns {
		pattern = strings.TrimSuffix(pattern, "/")
		for part := name; part != "." && part != "/"; part = path.Dir(part) {
			subject := path.Base(part)
			if strings.Contains(pattern, "/") {
				subject = part
			}
			if ok, _ := path.Match(path.Clean(pattern), subject); ok { // check has refused a bad pattern
				return true
			}
		}
	}
	return false
}
