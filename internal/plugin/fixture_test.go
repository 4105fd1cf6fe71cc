package plugin

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// shared holds what the tests of this package build once and all use.
var shared string

func TestMain(m *testing.M) {
	var err error
	if shared, err = os.MkdirTemp("", "weir plugin's "); err != nil {
		panic(err)
	}
	defer os.RemoveAll(shared)
	m.Run()
}

// A testHost is testdata/host, built from a checkout that no longer exists.
type testHost struct {
	binary string
	dir    string // its working directory
	env    []string
}

// writeCheckout copies to dir as much of the project as testdata/host needs.
func writeCheckout(dir string) error {
	var err error
	for _, name := range []string{"keygroups", "internal/fault", "internal/plugin"} {
		err = errors.Join(err, os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join("../..", name))))
	}
	for to, from := range map[string]string{"go.mod": "../../go.mod", "go.sum": "../../go.sum", "main.go": "testdata/host/main.go"} {
		data, readErr := os.ReadFile(from)
		err = errors.Join(err, readErr, os.WriteFile(filepath.Join(dir, to), data, 0o666))
	}
	return err
}

// buildHost builds a host from the same folder each time. edit, if set, is a
// file that gets one more comment.
func buildHost(edit string, flags ...string) (testHost, error) {
	checkout := filepath.Join(shared, "checkout")
	defer os.RemoveAll(checkout)
	if err := writeCheckout(checkout); err != nil {
		return testHost{}, err
	}
	if edit != "" {
		data, err := os.ReadFile(filepath.Join(checkout, edit))
		if err != nil {
			return testHost{}, err
		}
		if err := os.WriteFile(filepath.Join(checkout, edit), append([]byte("// Edited.\n\n"), data...), 0o666); err != nil {
			return testHost{}, err
		}
	}
	binary := filepath.Join(shared, "host-"+shortHash(fmt.Sprint(edit, flags)))
	cmd := exec.Command("go", append(append([]string{"build", "-o", binary}, flags...), ".")...)
	cmd.Dir = checkout
	cmd.Env = append(os.Environ(), "GOFLAGS=-buildvcs=false", "GOWORK=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		return testHost{}, fmt.Errorf("%w: %s", err, out)
	}
	return testHost{binary: binary, env: []string{"CACHE=" + filepath.Join(shared, "cache")}}, nil
}

var plainHost = sync.OnceValues(func() (testHost, error) { return buildHost("") })

// newHost returns a host that works in a folder of the test's own.
func newHost(t *testing.T, edit string, flags ...string) testHost {
	t.Helper()
	h, err := plainHost()
	if edit != "" || len(flags) > 0 {
		h, err = buildHost(edit, flags...)
	}
	if err != nil {
		t.Fatal(err)
	}
	h.dir = t.TempDir()
	return h
}

func (h testHost) with(env ...string) testHost {
	h.env = append(append([]string{}, h.env...), env...)
	return h
}

func (h testHost) in(dir string) testHost {
	h.dir = dir
	return h
}

func (h testHost) exec(program string, args ...string) (stdout, stderr string, err error) {
	var out, log bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir = h.dir
	cmd.Stdout = &out
	cmd.Stderr = &log
	cmd.Env = append(cmd.Environ(), h.env...)
	err = cmd.Run()
	return out.String(), log.String(), err
}

func (h testHost) ok(t *testing.T, args ...string) (stdout, stderr string) {
	t.Helper()
	stdout, stderr, err := h.exec(h.binary, args...)
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, stderr)
	}
	return stdout, stderr
}

func (h testHost) fails(t *testing.T, args ...string) (stderr string) {
	t.Helper()
	_, stderr, err := h.exec(h.binary, args...)
	if exit := new(exec.ExitError); !errors.As(err, &exit) || exit.ExitCode() != 1 {
		t.Fatalf("%q: got %v, want exit status 1\n%s", args, err, stderr)
	}
	return stderr
}

// goIn runs the go command in a folder below the host's.
func (h testHost) goIn(t *testing.T, dir string, args ...string) string {
	t.Helper()
	stdout, stderr, err := h.in(filepath.Join(h.dir, dir)).exec("go", args...)
	if err != nil {
		t.Fatalf("go %q: %v\n%s", args, err, stderr)
	}
	return stdout
}

// prints builds the job in dir, runs it, and returns the build's log.
func (h testHost) prints(t *testing.T, dir, want string) (log string) {
	t.Helper()
	_, log = h.ok(t, "build", dir, "job.so")
	if got, _ := h.ok(t, "run", "job.so", "Job"); got != want {
		t.Fatalf("the job printed %q, want %q", got, want)
	}
	return log
}

func (h testHost) write(t *testing.T, files map[string]string) {
	t.Helper()
	writeFiles(t, h.dir, files)
}

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		file := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, []byte(text), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func wantAbsent(t *testing.T, path ...string) {
	t.Helper()
	if _, err := os.Lstat(filepath.Join(path...)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s: got %v, want no such file", filepath.Join(path...), err)
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("missing %q in:\n%s", part, got)
		}
	}
}

const jobModule = `module example.com/job

go 1.26.0

require github.com/weir-io/weir v0.0.0

replace github.com/weir-io/weir => ./.weir
`

// jobSource is a job for testdata/host that prints an expression.
func jobSource(expression string, imports ...string) string {
	var extra string
	for _, path := range imports {
		extra += fmt.Sprintf("import %q\n", path)
	}
	return fmt.Sprintf(`package main

import "fmt"
import "github.com/weir-io/weir/keygroups"
%s
func Job(s keygroups.Space) { fmt.Print(%s) }
`, extra, expression)
}

// simpleJob prints 128.
var simpleJob = map[string]string{"my job/go.mod": jobModule, "my job/job.go": jobSource("s.Count()")}

// libraryJob uses a library that needs a later tint than protoactor, and so the
// host, does. Only the later one has tint.Attr.
func libraryJob(call string) map[string]string {
	return map[string]string{
		"job/go.mod": jobModule + "require example.com/lib v1.0.0\nreplace example.com/lib => ../lib\n",
		"job/job.go": jobSource("lib.Key()", "example.com/lib"),
		"lib/go.mod": "module example.com/lib\ngo 1.22\nrequire github.com/lmittmann/tint v1.1.2\n",
		"lib/lib.go": "package lib\nimport \"github.com/lmittmann/tint\"\nfunc Key() string { return " + call + ".Key }\n",
	}
}
