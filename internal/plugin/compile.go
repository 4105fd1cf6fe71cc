package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"
)

// A compilation turns one job into a plugin for one host.
type compilation struct {
	host      identity
	source    tree
	job       jobPackage
	tool      toolchain
	workspace *workspace // without pins
	scratch   string
	log       io.Writer
}

// A listedPackage is what `go list` says of a package.
type listedPackage struct {
	ImportPath, Name string
	Standard, Stale  bool
	Imports          []string
	Module           *listedModule
}

type listedModule struct {
	Path, Version string
}

// run writes the plugin to out, and returns the version conflicts that pinning resolved. If out is already up to date,
// nothing is linked.
func (c *compilation) run(ctx context.Context, out string) ([]conflict, error) {
	if err := c.workspace.pinned(c.host).write(c.scratch, c.host); err != nil {
		return nil, err
	}
	flags, err := c.flags()
	if err != nil {
		return nil, err
	}
	_, tags := readStamp(c.host.BuildInfo)
	packages, err := c.list(ctx, flags, tags)
	if err != nil {
		return nil, c.explain(ctx, err, flags, tags)
	}
	if name := packages[len(packages)-1].Name; name != "main" {
		return nil, fmt.Errorf("%s holds package %s, but a plugin is made of a package main that exports `func Job(j *jobs.Job)`", c.job.name, name)
	}
	s, err := c.stamp(packages)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(packages, func(p listedPackage) bool { return p.Standard && p.Stale }) {
		fmt.Fprintf(c.log, "Compiling the parts of Go's standard library that no plugin has used yet. This can take a minute.\n")
	}
	if _, err := c.goCommand(ctx, []string{"build", "-o", out}, flags.forPackages(packages), append(s.tags(), tags...)); err != nil {
		return nil, c.explain(ctx, err, flags, tags)
	}
	return c.conflicts(packages), nil
}

func (c *compilation) goCommand(ctx context.Context, command, flags, tags []string) ([]byte, error) {
	last := []string{"-overlay=" + filepath.Join(c.scratch, "overlay.json"), "-tags=" + strings.Join(tags, ","), "--", c.job.importPath}
	return c.tool.with("GOWORK="+filepath.Join(c.scratch, "go.work")).run(ctx, slices.Concat(command, flags, last)...)
}

// list returns every package of the plugin, the job's own last.
func (c *compilation) list(ctx context.Context, flags buildFlags, tags []string) ([]listedPackage, error) {
	out, err := c.goCommand(ctx, []string{"list", "-deps", "-json=ImportPath,Name,Standard,Stale,Imports,Module"}, flags.general, tags)
	if err != nil {
		return nil, err
	}
	var packages []listedPackage
	for dec := json.NewDecoder(bytes.NewReader(out)); dec.More() || len(packages) == 0; {
		var p listedPackage
		if err := dec.Decode(&p); err != nil {
			return nil, fmt.Errorf("reading the output of go list: %w", err)
		}
		packages = append(packages, p)
	}
	return packages, nil
}

// buildFlags make the shared packages compile exactly as the host's did.
type buildFlags struct {
	general  []string
	byModule map[string]string
}

// forPackages leaves out the flags of modules that the packages are not in. The go
// command tries each flag on every package, which for all of weir's takes a second.
func (f buildFlags) forPackages(packages []listedPackage) []string {
	flags := slices.Clone(f.general)
	// The last pattern that matches wins, so a nested module must follow its parent.
	for _, path := range slices.Sorted(maps.Keys(f.byModule)) {
		if slices.ContainsFunc(packages, func(p listedPackage) bool { return strings.HasPrefix(p.ImportPath+"/", path+"/") }) {
			flags = append(flags, f.byModule[path])
		}
	}
	return flags
}

func (c *compilation) flags() (buildFlags, error) {
	flags := []string{"-buildmode=plugin"}
	for _, key := range sharedSwitches {
		if setting(c.host.BuildInfo, key) == "true" {
			flags = append(flags, key)
		}
	}
	// A host built for a debugger has -gcflags=all=-N -l.
	common, ok := strings.CutPrefix(setting(c.host.BuildInfo, "-gcflags"), "all=")
	if ok {
		flags = append(flags, "-gcflags=all="+common)
	} else {
		// Only debuggers read DWARF, and it slows the link. Stack traces and profiles do without.
		common = ""
		flags = append(flags, "-ldflags=-w")
	}

	renames := map[string][2]string{weirModule: {c.workspace.weirDir, c.host.root}}
	for _, dep := range c.host.Deps {
		version, ok := c.host.dependency(dep.Path)
		if !ok {
			continue
		}
		path, err := module.EscapePath(dep.Path)
		if err != nil {
			return buildFlags{}, err
		}
		escaped, err := module.EscapeVersion(version)
		if err != nil {
			return buildFlags{}, fmt.Errorf("this weir was built with a local replacement of %s, which plugins cannot share", dep.Path)
		}
		folder := path + "@" + escaped
		recorded := dep.Path + "@" + version
		if c.host.modCache != "" {
			recorded = c.host.modCache + "/" + folder
		}
		renames[dep.Path] = [2]string{filepath.Join(c.tool.modCache, folder), recorded}
	}
	byModule := map[string]string{}
	for _, path := range slices.Sorted(maps.Keys(renames)) {
		rename, err := renameFlag(renames[path][0], renames[path][1])
		if err != nil {
			return buildFlags{}, err
		}
		byModule[path] = fmt.Sprintf("-gcflags=%s/...=%s %s", path, common, rename)
	}
	return buildFlags{general: flags, byModule: byModule}, nil
}

// renameFlag is the compiler flag that records files in the folder from as being in to.
func renameFlag(from, to string) (string, error) {
	both := from + " " + to
	quote := `"`
	if strings.Contains(both, quote) {
		quote = "'"
	}
	if strings.Contains(both, quote) || strings.Contains(both, ";") || strings.Contains(both, "=>") {
		return "", fmt.Errorf("the Go compiler cannot be given the folders %s and %s: "+
			"their names may hold no ; or =>, and only one kind of quote", from, to)
	}
	return quote + "-trimpath=" + from + "=>" + to + quote, nil
}

// stamp describes the plugin for Check. A job inside a checkout of weir is
// compiled against that checkout, which must then agree with the host.
func (c *compilation) stamp(packages []listedPackage) (stamp, error) {
	s := stamp{dir: c.job.dir, paths: c.host.pathsDigest(), packages: map[string]string{}}
	for _, p := range packages {
		dir, ok := strings.CutPrefix(p.ImportPath, weirModule+"/")
		files := c.source.packageFiles(dir)
		if !ok || p.Name == "main" || len(files) == 0 {
			continue
		}
		for _, name := range files {
			file := filepath.Join(c.workspace.weirDir, name)
			if data, err := os.ReadFile(file); err != nil || !bytes.Equal(data, c.source.files[name]) {
				return stamp{}, fmt.Errorf("%s has changed since this weir was built, and a plugin must share it with weir\n"+
					"Build weir again from %s", file, c.workspace.weirDir)
			}
		}
		s.packages[dir] = c.source.packageDigest(dir)
	}
	return s, nil
}
