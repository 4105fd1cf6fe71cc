package plugin

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"go/version"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// A tree is the part of weir's source that plugins are compiled against.
type tree struct {
	files map[string][]byte // by slash-separated name
	mod   *modfile.File
}

// readTree reads source, less its tests, which go:embed cannot leave out.
func readTree(source fs.FS) (tree, error) {
	t := tree{files: map[string][]byte{}}
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "testdata":
			return fs.SkipDir
		case !entry.IsDir() && !strings.HasSuffix(name, "_test.go"):
			t.files[name], err = fs.ReadFile(source, name)
		}
		return err
	})
	if err == nil {
		t.mod, err = modfile.Parse("go.mod", t.files["go.mod"], nil)
	}
	if err != nil {
		return tree{}, fmt.Errorf("reading the source embedded in weir: %w", err)
	}
	return t, nil
}

// digest is a short hash of the files whose names keep accepts. It includes the
// language version, which changes what the same text means.
func (t tree) digest(keep func(name string) bool) string {
	h := sha256.New()
	fmt.Fprintln(h, version.Lang("go"+t.mod.Go.Version))
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		if keep(name) {
			fmt.Fprintf(h, "%q %d\n%s", name, len(t.files[name]), t.files[name])
		}
	}
	return fmt.Sprintf("%.8x", h.Sum(nil))
}

// packageDigest is the digest of the package in dir, such as "jobs/files".
func (t tree) packageDigest(dir string) string {
	return t.digest(func(name string) bool { return path.Dir(name) == dir })
}

// packageFiles returns the names of the files of the package in dir.
func (t tree) packageFiles(dir string) []string {
	var names []string
	for name := range t.files {
		if path.Dir(name) == dir {
			names = append(names, name)
		}
	}
	return names
}

// requirements returns the modules that the tree's own files import, in order of
// path. They are few of those in its go.mod, which also serves the engine.
func (t tree) requirements() ([]module.Version, error) {
	required := map[string]module.Version{}
	for _, r := range t.mod.Require {
		required[r.Mod.Path] = r.Mod
	}
	var imported []module.Version
	for name, data := range t.files {
		if path.Ext(name) != ".go" {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, data, parser.ImportsOnly)
		if err != nil {
			return nil, err
		}
		for _, spec := range file.Imports {
			for prefix := strings.Trim(spec.Path.Value, `"`); prefix != "."; prefix = path.Dir(prefix) {
				if m, ok := required[prefix]; ok {
					imported = append(imported, m)
					break
				}
			}
		}
	}
	module.Sort(imported)
	return slices.Compact(imported), nil
}

// marker is a file in every extracted tree. It shows that the folder is weir's
// to overwrite, and is the lock for doing so.
const marker = ".written-by-weir"

// extract makes dir hold the tree and nothing else. Files that are already
// right are left alone, so a build that is reading them is not disturbed.
func (t tree) extract(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, marker), flock.SetPermissions(0o666))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if _, wanted := t.files[name]; err != nil || wanted || entry.IsDir() || name == marker {
			return err
		}
		return os.Remove(filepath.Join(dir, name))
	})
	if err != nil {
		return err
	}
	for name, data := range t.files {
		file := filepath.Join(dir, name)
		if old, err := os.ReadFile(file); err == nil && bytes.Equal(old, data) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(file, data, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// copyDir is where a job's module keeps the copy of weir that the go command
// and editors use. Plugins are never built from it.
const copyDir = ".weir"

// refreshCopy brings the job's copy of weir up to date, or writes it if it is
// missing, as in a fresh clone. A folder that weir did not write is left alone.
func (t tree) refreshCopy(job goModule) error {
	for _, r := range job.file.Replace {
		if r.Old.Path != weirModule || path.Clean(r.New.Path) != copyDir {
			continue
		}
		dir := filepath.Join(job.dir, copyDir)
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if len(entries) == 0 || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == marker }) {
			return t.extract(dir)
		}
	}
	return nil
}
