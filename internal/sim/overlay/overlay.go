// Package overlay builds programs with a seeded Go runtime, and with a fault planted in weir if one is asked for.
//
// It changes no source file: edited copies go to "go build -overlay". Each edit is anchored to text
// that must occur exactly once, so other sources than those it was written for fail the build.
package overlay

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

var (
	//go:embed added/runtime.go.txt
	addedToRuntime string
	//go:embed added/seeded.go.txt
	addedToSeeded string
)

// edit replaces the one occurrence of anchor in a file.
type edit struct {
	file, anchor, replacement string
}

func replace(file, anchor, replacement string) edit { return edit{file, anchor, replacement} }
func before(file, anchor, text string) edit         { return edit{file, anchor, text + anchor} }
func after(file, anchor, text string) edit          { return edit{file, anchor, anchor + text} }

// sources maps the paths of files to their new content.
type sources map[string]string

func (s sources) apply(root string, edits []edit) error {
	for _, e := range edits {
		path := filepath.Join(root, e.file)
		content, edited := s[path]
		if !edited {
			original, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			content = string(original)
		}
		if count := strings.Count(content, e.anchor); count != 1 {
			return fmt.Errorf("%s has %q %d times, and not once", path, e.anchor, count)
		}
		s[path] = strings.Replace(content, e.anchor, e.replacement, 1)
	}
	return nil
}

// write stores the sources in dir, and returns the path of the file that lists them for the go command.
func (s sources) write(dir string) (string, error) {
	copies := map[string]string{}
	for path, content := range s {
		copies[path] = filepath.Join(dir, fmt.Sprintf("%d-%s", len(copies), filepath.Base(path)))
		if err := os.WriteFile(copies[path], []byte(content), 0o600); err != nil {
			return "", err
		}
	}
	listing, err := json.Marshal(struct{ Replace map[string]string }{copies})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, listing, 0o600)
}

// edited returns all the sources that differ in a build with a plant, or with none if it is "".
func edited(ctx context.Context, plant string) (sources, error) {
	out, err := exec.CommandContext(ctx, "go", "env", "GOROOT", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("go env: %w", err)
	}
	goroot, gomod, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	library := filepath.Join(goroot, "src")
	module := filepath.Dir(gomod)
	s := sources{
		filepath.Join(library, "runtime/simulation.go"):         addedToRuntime,
		filepath.Join(module, "internal/sim/seeded/runtime.go"): addedToSeeded,
	}
	if err := s.apply(library, runtimeEdits); err != nil {
		return nil, fmt.Errorf("the simulator's runtime does not fit %s; adapt internal/sim/overlay/runtime.go: %w", runtime.Version(), err)
	}
	if plant == "" {
		return s, nil
	}
	edits, known := plants[plant]
	if !known {
		return nil, fmt.Errorf("no plant is called %q; choose from: %s", plant, strings.Join(Plants(), " "))
	}
	if err := s.apply(module, edits); err != nil {
		return nil, fmt.Errorf("the plant %s does not fit weir; adapt internal/sim/overlay/plants.go: %w", plant, err)
	}
	return s, nil
}

// Build compiles a main package to the file executable. The plant is one of Plants, or "".
func Build(ctx context.Context, pkg, plant, executable string) error {
	s, err := edited(ctx, plant)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "weir-overlay-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	listing, err := s.write(dir)
	if err != nil {
		return err
	}
	// Without cgo and debug information it compiles and links sooner.
	build := exec.CommandContext(ctx, "go", "build", "-overlay", listing, "-gcflags=all=-dwarf=false", "-ldflags=-w", "-o", executable, pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return nil
}
