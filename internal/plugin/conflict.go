package plugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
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

// upgrade reports whether the host's version is merely later, as any go.mod allows.
func (c conflict) upgrade() bool {
	return semver.IsValid(c.want) && semver.Compare(c.want, c.have) < 0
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

// explain turns a failure of the go command into an error for the user. It blames the pinned versions only if the job
// compiles without them.
func (c *compilation) explain(ctx context.Context, failure error, flags buildFlags, tags []string) error {
	if !errors.As(failure, new(goFailure)) {
		return failure
	}
	plain := fmt.Errorf("cannot build %s:\n%w", c.job.name, failure)
	if err := c.workspace.write(c.scratch, c.host); err != nil {
		return errors.Join(plain, err)
	}
	packages, err := c.list(ctx, flags, tags)
	conflicts := c.conflicts(packages)
	if err != nil || len(conflicts) == 0 {
		return plain
	}
	if _, err := c.goCommand(ctx, []string{"build", "-o", os.DevNull}, flags.forPackages(packages), tags); err != nil {
		return plain
	}
	var lines strings.Builder
	for _, conflict := range relevantConflicts(conflicts, packages, failure.Error()) {
		fmt.Fprintf(&lines, "  %s\n", conflict)
	}
	// No `go get` would bring a package that the host's version lacks.
	cause := regexp.MustCompile(`; to add it:(\n\t.*)+`).ReplaceAllString(failure.Error(), "")
	return fmt.Errorf("%s does not compile with the version of a module that it must share with this weir:\n%s%s\n"+
		"Use a release of the library that accepts weir's version, or build weir with the version that the job wants", c.job.name, &lines, cause)
}

// relevantConflicts returns the conflicts that a failure points to: those in the modules of the packages that it names,
// and of their imports. If there are none, it returns all.
func relevantConflicts(conflicts []conflict, packages []listedPackage, failure string) []conflict {
	words := strings.Fields(strings.ReplaceAll(failure, ";", " "))
	suspects := map[string]bool{}
	for _, p := range packages {
		if slices.Contains(words, p.ImportPath) {
			suspects[p.ImportPath] = true
			for _, imported := range p.Imports {
				suspects[imported] = true
			}
		}
	}
	var kept []conflict
	for _, c := range conflicts {
		if slices.ContainsFunc(packages, func(p listedPackage) bool {
			return suspects[p.ImportPath] && p.Module != nil && p.Module.Path == c.path
		}) {
			kept = append(kept, c)
		}
	}
	if len(kept) == 0 {
		return conflicts
	}
	return kept
}
