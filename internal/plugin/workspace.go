package plugin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// A workspace says where the modules of one build come from.
type workspace struct {
	weirDir string
	modules []goModule                        // the job's, and its companions in the user's go.work
	replace map[module.Version]module.Version // a key without a version stands for all
	goMods  map[string]string                 // go.mod files that an overlay supplies, by their place
}

func workspaceFor(job goModule, source tree, cache cache) (w *workspace, err error) {
	w = &workspace{
		weirDir: job.dir,
		modules: []goModule{job},
		replace: map[module.Version]module.Version{},
		goMods:  map[string]string{},
	}
	if job.path() != weirModule {
		if w.weirDir, err = cache.source(source); err != nil {
			return nil, err
		}
		if err := w.leaveOutEngine(source); err != nil {
			return nil, err
		}
	}
	if err := w.joinUserWorkspace(job); err != nil {
		return nil, err
	}
	if len(w.modules) > 1 {
		return w, nil // as in the go command, a workspace overrides its modules' vendor folders
	}
	return w, w.useVendored(job)
}

// leaveOutEngine hides the modules that only weir's engine needs. In a workspace
// the go command fetches the go.mod of every module that is required, directly or
// not: some 200 downloads, and no building offline.
func (w *workspace) leaveOutEngine(source tree) error {
	required, err := source.requirements()
	text := fmt.Sprintf("module %s\ngo %s\n", weirModule, source.mod.Go.Version)
	for _, m := range required {
		text += fmt.Sprintf("require %s %s\n", m.Path, m.Version)
	}
	w.goMods[filepath.Join(w.weirDir, "go.mod")] = text
	return err
}

// joinUserWorkspace adopts the user's go.work, if the job is a part of it.
func (w *workspace) joinUserWorkspace(job goModule) error {
	name := os.Getenv("GOWORK")
	if name == "" || name == "auto" {
		name, _ = findAbove(job.dir, "go.work")
	}
	if !filepath.IsAbs(name) { // none, or "off"
		return nil
	}
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	work, err := modfile.ParseWork(name, data, nil)
	if err != nil {
		return err
	}
	locate := func(dir string) string {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(filepath.Dir(name), dir)
		}
		resolved, _ := realPath(dir) // a missing folder is reported if it is read
		return cmp.Or(resolved, dir)
	}
	if !slices.ContainsFunc(work.Use, func(u *modfile.Use) bool { return locate(u.Path) == job.dir }) {
		return nil
	}
	for _, use := range work.Use {
		m, err := readModule(locate(use.Path))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if m.dir != job.dir && m.path() != weirModule {
			w.modules = append(w.modules, m)
		}
	}
	for _, r := range work.Replace {
		if r.New.Version == "" {
			r.New.Path = locate(r.New.Path)
		}
		if r.Old.Path != weirModule {
			w.replace[r.Old] = r.New
		}
	}
	return nil
}

// useVendored takes the job's libraries from its vendor folder, if it has one.
// The go command's own vendor mode would not allow pins, so each vendored module
// becomes a replacement, with a go.mod that an overlay lends it.
func (w *workspace) useVendored(job goModule) error {
	list, err := os.ReadFile(filepath.Join(job.dir, "vendor", "modules.txt"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var goMod string
	for line := range strings.Lines(string(list)) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 3 && fields[0] == "#" && fields[2] != "=>": // # PATH VERSION
			goMod = ""
			if path := fields[1]; path != weirModule {
				dir := filepath.Join(job.dir, "vendor", path)
				goMod = filepath.Join(dir, "go.mod")
				w.replace[module.Version{Path: path}] = module.Version{Path: dir}
				w.goMods[goMod] = "module " + modfile.AutoQuote(path) + "\n"
			}
		case goMod != "" && len(fields) >= 3 && fields[0] == "##": // ## explicit; go VERSION
			if i := slices.Index(fields, "go"); i > 0 && i+1 < len(fields) {
				w.goMods[goMod] += "go " + strings.TrimSuffix(fields[i+1], ";") + "\n"
			}
		}
	}
	return nil
}

// pinned returns w with every module of the host held at the host's version.
func (w workspace) pinned(id identity) *workspace {
	w.replace = maps.Clone(w.replace)
	maps.DeleteFunc(w.replace, func(old, _ module.Version) bool {
		_, shared := id.dependency(old.Path)
		return shared
	})
	for _, dep := range id.Deps {
		if v, ok := id.dependency(dep.Path); ok {
			w.replace[module.Version{Path: dep.Path}] = module.Version{Path: dep.Path, Version: v}
		}
	}
	return &w
}

// write puts go.work and overlay.json in dir.
func (w *workspace) write(dir string, id identity) error {
	release := goRelease(id.GoVersion)
	work := &modfile.WorkFile{Syntax: &modfile.FileSyntax{}}
	err := work.AddGoStmt(strings.TrimPrefix(release, "go"))
	err = errors.Join(err, work.AddUse(w.weirDir, ""))
	for _, m := range w.modules {
		if m.file.Go != nil && version.Compare("go"+m.file.Go.Version, release) > 0 {
			return fmt.Errorf("%s asks for go %s, but plugins for this weir must be compiled by %s\n"+
				"Lower that line, or build weir again with the newer Go", m.file.Syntax.Name, m.file.Go.Version, release)
		}
		err = errors.Join(err, work.AddUse(m.dir, ""))
		for _, r := range m.file.Require {
			// Even for a module in use, the go command reads the go.mod of each required version.
			if r.Mod.Path == weirModule {
				err = errors.Join(err, work.AddReplace(weirModule, r.Mod.Version, w.weirDir, ""))
			}
		}
	}
	// A replacement of all versions would erase earlier ones of a single version.
	byVersion := func(a, b module.Version) int { return cmp.Compare(a.Version, b.Version) }
	for _, old := range slices.SortedFunc(maps.Keys(w.replace), byVersion) {
		err = errors.Join(err, work.AddReplace(old.Path, old.Version, w.replace[old].Path, w.replace[old].Version))
	}
	err = errors.Join(err, os.WriteFile(filepath.Join(dir, "go.work"), modfile.Format(work.Syntax), 0o666))

	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for place, text := range w.goMods {
		overlay.Replace[place] = filepath.Join(dir, shortHash(place)+".mod")
		err = errors.Join(err, os.WriteFile(overlay.Replace[place], []byte(text), 0o666))
	}
	data, jsonErr := json.Marshal(overlay)
	return errors.Join(err, jsonErr, os.WriteFile(filepath.Join(dir, "overlay.json"), data, 0o666))
}
