package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/savepoint"
)

// newParallelUser lets the test run beside others.
func newParallelUser(t *testing.T) *user {
	t.Helper()
	t.Parallel()
	return newUser(t)
}

// eachBackend runs a test on both backends.
func eachBackend(t *testing.T, test func(u *user, backend string)) {
	t.Parallel()
	for _, backend := range backends {
		t.Run(backend, func(t *testing.T) { test(newParallelUser(t), backend) })
	}
}

var backends = []string{"badger", "memory"}

// argv splits a command line at its spaces, and then puts a value in the place of each "?".
func argv(line string, values ...string) []string {
	args := strings.Fields(line)
	for i, arg := range args {
		if arg == "?" {
			args[i] = values[0]
			values = values[1:]
		}
	}
	return args
}

func (u *user) check(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) contentOf(name string) string {
	u.t.Helper()
	content, err := os.ReadFile(u.path(name))
	u.check(err)
	return string(content)
}

// mustSucceed checks that a command exited 0, and said all of the given things on stderr.
func (u *user) mustSucceed(o outcome, says ...string) string {
	u.t.Helper()
	u.mustFail(o, 0, says...)
	return strings.TrimSpace(o.stdout)
}

func (u *user) inspect(path string) (summary savepoint.Summary) {
	u.t.Helper()
	u.check(json.Unmarshal([]byte(u.run("inspect", "--verify", "--json", path)), &summary))
	return summary
}

func (u *user) operatorIn(summary savepoint.Summary, uid string) savepoint.OperatorSummary {
	u.t.Helper()
	i := slices.IndexFunc(summary.Operators, func(o savepoint.OperatorSummary) bool { return o.UID == uid })
	if i < 0 {
		u.t.Fatalf("%s has no operator %q", summary.Path, uid)
	}
	return summary.Operators[i]
}

// tree maps each file and folder under a folder to a digest of its content.
func (u *user) tree(dir string) map[string]string {
	u.t.Helper()
	tree := map[string]string{}
	u.check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			tree[path] = "folder"
			return err
		}
		content, err := os.ReadFile(path)
		tree[path] = fmt.Sprintf("%x", sha256.Sum256(content))
		return err
	}))
	return tree
}

func (u *user) mustBeUnchanged(dir string, before map[string]string) {
	u.t.Helper()
	after := u.tree(dir)
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after))) {
		if before[path] != after[path] {
			u.t.Fatalf("%s was %q and is now %q", path, before[path], after[path])
		}
	}
}

// mustRefuse checks that "weir run" with these arguments exits 1 and names the
// cause, both in the foreground and detached, and leaves no trace. Test jobs
// give a cue with their first record, so a record that was processed is a trace.
func (u *user) mustRefuse(args []string, says ...string) {
	u.t.Helper()
	for _, dir := range []string{"jobs", "work", "checkpoints"} {
		u.check(os.MkdirAll(u.path("home", dir), 0o777))
	}
	before := u.tree(u.dir)
	for _, run := range [][]string{{"run"}, {"run", "-d"}} {
		o := u.try(slices.Concat(run, args)...)
		u.mustFail(o, 1, says...)
		if o.stdout != "" {
			u.t.Fatalf("a refused job printed %q", o.stdout)
		}
		u.awaitNoProcesses()
		u.mustBeUnchanged(u.dir, before)
	}
}

// mustHaveNothingStaged checks that the folder "out" holds only parts, and the sink's receipts and claim.
func (u *user) mustHaveNothingStaged() {
	u.t.Helper()
	staged, _ := filepath.Glob(u.path("out", ".*"))
	staged = slices.DeleteFunc(staged, func(path string) bool {
		return strings.HasSuffix(path, ".receipt") || strings.HasSuffix(path, ".lock")
	})
	if len(staged) > 0 {
		u.t.Fatalf("these files were left staged: %q", staged)
	}
}
