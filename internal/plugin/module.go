package plugin

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/mod/modfile"
)

// A goModule is a folder with a go.mod.
type goModule struct {
	dir  string
	file *modfile.File
}

func (m goModule) path() string { return m.file.Module.Mod.Path }

func readModule(dir string) (goModule, error) {
	name := filepath.Join(dir, "go.mod")
	data, err := os.ReadFile(name)
	if err != nil {
		return goModule{}, err
	}
	file, err := modfile.Parse(name, data, nil)
	if err != nil {
		return goModule{}, err
	}
	if file.Module == nil {
		return goModule{}, fmt.Errorf("%s has no module line", name)
	}
	return goModule{dir, file}, nil
}

// A jobPackage is the Go package that a plugin is made of.
type jobPackage struct {
	name       string // its folder, as the user wrote it
	dir        string // its folder, absolute and without links
	importPath string
	module     goModule
}

func findJob(name string) (jobPackage, error) {
	dir, err := realPath(name)
	if err != nil {
		return jobPackage{}, fmt.Errorf("cannot read the job's folder: %w", err)
	}
	if stat, err := os.Stat(dir); err != nil || !stat.IsDir() {
		return jobPackage{}, fmt.Errorf("%s is not a folder; give the folder that holds the job's Go files", name)
	}
	if files, _ := fs.Glob(os.DirFS(dir), "*.go"); len(files) == 0 {
		return jobPackage{}, fmt.Errorf("%s has no Go files; give the folder of the job's package main, or start one with: weir init DIR", name)
	}
	goMod, ok := findAbove(dir, "go.mod")
	if !ok {
		return jobPackage{}, fmt.Errorf("%s is not in a Go module: neither it nor a folder above it has a go.mod\n"+
			"Start a job's module with: weir init DIR", name)
	}
	module, err := readModule(filepath.Dir(goMod))
	if err != nil {
		return jobPackage{}, err
	}
	below, err := filepath.Rel(module.dir, dir)
	if err != nil {
		return jobPackage{}, err
	}
	return jobPackage{name, dir, path.Join(module.path(), filepath.ToSlash(below)), module}, nil
}

func realPath(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

// findAbove looks for a file in dir and the folders above it.
func findAbove(dir, name string) (string, bool) {
	for {
		file := filepath.Join(dir, name)
		if stat, err := os.Stat(file); err == nil && !stat.IsDir() {
			return file, true
		}
		if dir == filepath.Dir(dir) {
			return "", false
		}
		dir = filepath.Dir(dir)
	}
}
