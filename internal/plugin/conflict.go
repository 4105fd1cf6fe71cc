package plugin

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A conflict is a module that the host links at one version and the job asks
// for at another.
type conflict struct {
	path, want, have string
	users            []string // the modules of the job that import it
}

func (c conflict) String() string {
	s := fmt.Sprintf("%s: the job wants %s, and this weir has %s", c.path, c.want, c.have)
	if len(c.users) > 0 {
		s += fmt.Sprintf(" (imported by %s)", strings.Join(c.users, ", "))
	}
	return s
}

func (c *compilation) conflicts(packages []listedPackage) []conflict {
	byModule := map[string]*conflict{}
	byPackage := map[string]*conflict{}
	for _, p := range packages { // a package comes after all that it imports
		if p.Module == nil || p.Module.Path == weirModule {
			continue
		}
		path := p.Module.Path
		if have, shared := c.host.dependency(path); shared {
			if want := c.wanted(p.Module); want != have {
				if byModule[path] == nil {
					byModule[path] = &conflict{path: path, want: want, have: have}
				}
				byPackage[p.ImportPath] = byModule[path]
			}
			continue
		}
		for _, imported := range p.Imports {
			if found := byPackage[imported]; found != nil && !slices.Contains(found.users, path) {
				found.users = append(found.users, path)
			}
		}
	}
	var conflicts []conflict
	for _, path := range slices.Sorted(maps.Keys(byModule)) {
		conflicts = append(conflicts, *byModule[path])
	}
	return conflicts
}

// wanted is the version of m that the job would have without pins, or what its
// go.mod replaces m with.
func (c *compilation) wanted(m *listedModule) string {
	for _, r := range c.job.module.file.Replace {
		if r.Old.Path != m.Path || r.Old.Version != "" && r.Old.Version != m.Version {
			continue
		}
		if r.New.Path == m.Path {
			return r.New.Version
		}
		return r.New.String()
	}
	return m.Version
}
