package plugin

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/module"
)

var (
	//go:embed template/job.go
	templateJob []byte
	//go:embed template/job_test.go
	templateTest []byte
)

// Init writes a job's module to dir. If one of its files is there already, it
// writes nothing.
func (h *Host) Init(dir string) error {
	source, err := h.source()
	if err != nil {
		return err
	}
	required, err := source.requirements()
	if err != nil {
		return err
	}
	abs, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	files := map[string][]byte{
		"go.mod":      jobGoMod(modulePathFor(filepath.Base(abs)), source.mod.Go.Version, required),
		"go.sum":      source.files["go.sum"],
		".gitignore":  []byte("/" + copyDir + "/\n*.so\n"),
		"job.go":      templateJob,
		"job_test.go": templateTest,
	}
	names := append(slices.Sorted(maps.Keys(files)), copyDir)
	var taken []string
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			taken = append(taken, name)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot write a job to %s: %w", dir, err)
		}
	}
	if len(taken) > 0 {
		return fmt.Errorf("%s already has %s, and weir init overwrites nothing; give it a new folder", dir, strings.Join(taken, ", "))
	}

	err = source.extract(filepath.Join(dir, copyDir))
	for name, data := range files {
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), data, 0o666)
		}
	}
	if err != nil {
		for _, name := range names { // or the next try would find the files and refuse
			_ = os.RemoveAll(filepath.Join(dir, name))
		}
		return fmt.Errorf("cannot write a job to %s: %w", dir, err)
	}
	return nil
}

// modulePathFor names a module after its folder. The prefix keeps a folder
// called log or time clear of the standard library.
func modulePathFor(folder string) string {
	words := regexp.MustCompile(`[a-z0-9_]+`).FindAllString(strings.ToLower(folder), -1)
	path := "example.com/" + strings.Join(words, "-")
	if module.CheckPath(path) != nil || strings.HasSuffix(path, "/vendor") {
		return "example.com/job"
	}
	return path
}

func jobGoMod(path, goVersion string, required []module.Version) []byte {
	text := fmt.Appendf(nil, `module %s

go %s

// The go command reads weir's packages from this copy. "weir build" refreshes
// it, and writes it if it is missing, as it is in a fresh clone.
replace %s => ./%s

require %[3]s v0.0.0

require (
`, path, goVersion, weirModule, copyDir)
	for _, m := range required {
		text = fmt.Appendf(text, "\t%s %s // indirect\n", m.Path, m.Version)
	}
	return append(text, ")\n"...)
}
