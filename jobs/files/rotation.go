package files

import (
	"path"
	"slices"
	"strings"
)

// This file says which names a file may get when it is rotated.

const separators = ".-_~"

// origins returns the names of which name may be a rotation. For example, app.log is an origin of app.log.1,
// app.log-20240501.gz, app.log.old, app-2024-05-01.log and old/app.log.1.
func origins(name string) (names []string) {
	dir, base := path.Split(plainName(name))
	ext := path.Ext(base)
	add := func(base string) {
		names = append(names, dir+base)
		if dir != "" {
			names = append(names, path.Join(dir, "..", base))
		}
	}
	for i := 1; i < len(base); i++ {
		if strings.IndexByte(separators, base[i]) < 0 {
			continue
		}
		stem := base[:i]
		numbered := isNumbered(base, stem)
		if numbered || strings.Contains(stem, ".") || base[i:] == ".old" {
			add(stem)
		}
		if i < len(base)-len(ext) && (numbered || base[i] == '.') {
			add(stem + ext)
		}
	}
	return names
}

// isNumbered reports whether name is stem, a separator and then a digit.
func isNumbered(name, stem string) bool {
	rest, ok := strings.CutPrefix(name, stem)
	return ok && len(rest) > 1 && '0' <= rest[1] && rest[1] <= '9'
}

// isSibling reports whether name may be a rotation of live.
func isSibling(name, live string) bool {
	return plainName(name) == plainName(live) || slices.Contains(origins(name), live)
}

// index finds the splits that a file may continue, or be a copy of.
type index struct {
	byIdentity map[uint64][]*trackedSplit
	// byName has each split under its original and its current name, without any compression's extension.
	byName map[string][]*trackedSplit
	// byOrigin has each split under the names of which it may be a rotation, if a file has or had such a name.
	byOrigin map[string][]*trackedSplit
	files    map[string]*file
}

func indexOf(splits map[string]*trackedSplit, files map[string]*file) *index {
	x := &index{map[uint64][]*trackedSplit{}, map[string][]*trackedSplit{}, map[string][]*trackedSplit{}, files}
	for _, s := range splits {
		x.addNames(s)
	}
	for _, s := range splits {
		x.addOrigins(s)
	}
	return x
}

func (x *index) add(s *trackedSplit) {
	x.addNames(s)
	x.addOrigins(s)
}

func (x *index) addNames(s *trackedSplit) {
	x.byIdentity[s.home] = append(x.byIdentity[s.home], s)
	if last := s.status.identity(); s.status.regular && last != s.home {
		x.byIdentity[last] = append(x.byIdentity[last], s)
	}
	name, origin := plainName(s.name), plainName(s.origin)
	x.byName[name] = append(x.byName[name], s)
	if origin != name {
		x.byName[origin] = append(x.byName[origin], s)
	}
}

func (x *index) addOrigins(s *trackedSplit) {
	var names []string
	if s.file != nil {
		names = s.file.origins
	} else {
		names = origins(s.name)
	}
	for _, name := range names {
		// app.log.1 is always a rotation, but events-1.jsonl is one only if events.jsonl exists.
		isRotation := x.byName[name] != nil || x.files[name] != nil || path.Ext(name) != "" && isNumbered(s.name, name)
		if isRotation && name != s.origin {
			x.byOrigin[name] = append(x.byOrigin[name], s)
		}
	}
}

func (x *index) sameFile(f *file) []*trackedSplit { return x.byIdentity[f.identity()] }

func (x *index) sameName(f *file) (splits []*trackedSplit) {
	for _, s := range x.byName[plainName(f.name)] {
		if s.name == f.name {
			splits = append(splits, s)
		}
	}
	return splits
}

// related returns the splits that share a file's name stem.
func (x *index) related(f *file) []*trackedSplit {
	splits := slices.Clone(x.byName[plainName(f.name)])
	for _, name := range f.origins {
		splits = append(append(splits, x.byName[name]...), x.byOrigin[name]...)
	}
	return splits
}
