// Package e2e tests weir from outside, through its command line and real processes.
//
// The test binary is itself a weir, with the built-in jobs and those that the
// tests register, so that supervisors and workers run under -race when the tests do.
package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/weir-io/weir/internal/cli"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/examples/usertotals"
	"github.com/weir-io/weir/jobs/examples/userwindows"
	"github.com/weir-io/weir/jobs/examples/wordcount"
)

const actAsWeir = "WEIR_TEST_ACT_AS_WEIR"

var patience time.Duration

func init() {
	flag.DurationVar(&patience, "patience", 3*time.Minute, "bounds every wait; it only ends a test that has hung")
}

// testJobs are the test binary's built-in jobs. A test file adds its own in init.
var testJobs = map[string]func(*jobs.Job){"user-totals": usertotals.Job, "user-windows": userwindows.Job, "wordcount": wordcount.Job}

func TestMain(m *testing.M) {
	if os.Getenv(actAsWeir) != "" {
		// It builds no plugin: TestAnInstalledWeir installs a real weir for that.
		source := fstest.MapFS{"go.mod": {Data: []byte("module github.com/weir-io/weir")}}
		os.Exit(cli.Weir{Source: source, Jobs: testJobs}.Main(os.Args))
	}
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Exit(m.Run())
}

// user is someone with a working folder and a weir home of their own.
type user struct {
	t testing.TB
	// weir is the executable. It is the test binary unless a test sets another.
	weir string
	dir  string
	env  []string
}

// newUser's jobs are cancelled when the test ends, and any data race in them fails it.
func newUser(t testing.TB) *user {
	t.Helper()
	return newUserIn(t, t.TempDir())
}

func newUserIn(t testing.TB, dir string) *user {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	u, races := &user{t: t, weir: self, dir: dir}, t.TempDir()
	u.env = append(os.Environ(), actAsWeir+"=1", "WEIR_HOME="+u.path("home"), "GORACE=atexit_sleep_ms=0 log_path="+filepath.Join(races, "race"))
	t.Cleanup(func() {
		for _, j := range u.jobs() {
			if !j.State.Ended() {
				u.try("cancel", j.ID)
			}
			log, _ := os.ReadFile(j.Log)
			if t.Failed() {
				t.Logf("log of job %s:\n%.5000s", j.ID, log)
			}
		}
		reports, _ := filepath.Glob(filepath.Join(races, "*"))
		for _, name := range reports {
			report, _ := os.ReadFile(name)
			t.Errorf("%s", report)
		}
	})
	return u
}

func (u *user) path(elements ...string) string {
	return filepath.Join(append([]string{u.dir}, elements...)...)
}

func (u *user) write(name, content string) {
	u.t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(u.path(name)), 0o777), os.WriteFile(u.path(name), []byte(content), 0o666)); err != nil {
		u.t.Fatal(err)
	}
}

type outcome struct {
	stdout, stderr string
	status         int
}

func (u *user) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, u.weir, args...)
	cmd.Dir = u.dir
	cmd.Env = u.env
	return cmd
}

// try runs a weir command to its end.
func (u *user) try(args ...string) outcome {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := u.command(ctx, args...)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	if ctx.Err() != nil || cmd.ProcessState == nil {
		u.t.Fatalf("weir %q: %v\n%s", args, err, &stderr)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// run runs a command that must succeed, and returns its trimmed stdout.
func (u *user) run(args ...string) string {
	u.t.Helper()
	o := u.try(args...)
	if o.status != 0 {
		u.t.Fatalf("weir %q exited %d:\n%s", args, o.status, o.stderr)
	}
	return strings.TrimSpace(o.stdout)
}

// mustFail checks that a command exited with a status, and said all of the given things.
func (u *user) mustFail(o outcome, status int, says ...string) {
	u.t.Helper()
	if o.status != status {
		u.t.Fatalf("exit status %d, want %d:\n%s", o.status, status, o.stderr)
	}
	for _, text := range says {
		if !strings.Contains(o.stderr, text) {
			u.t.Fatalf("the error does not say %q:\n%s", text, o.stderr)
		}
	}
}

func (u *user) jobs() (all []job.Status) {
	u.t.Helper()
	if err := json.Unmarshal([]byte(u.run("list", "-a", "--json")), &all); err != nil {
		u.t.Fatal(err)
	}
	return all
}

// await returns a job's status once it meets a condition. The job must not end before.
func (u *user) await(id, what string, met func(job.Status) bool) (status job.Status) {
	u.t.Helper()
	poll(u.t, what, 200*time.Millisecond, func() bool { // each look starts a process
		for _, j := range u.jobs() {
			if j.ID == id {
				status = j
			}
		}
		if !met(status) && status.State.Ended() {
			u.t.Fatalf("waiting for %s, but the job is %s: %s", what, status.State, status.Error)
		}
		return met(status)
	})
	return status
}

func (u *user) awaitRecords(id string, records uint64) job.Status {
	u.t.Helper()
	return u.await(id, "records to be read", func(s job.Status) bool { return s.RecordsIn >= records })
}

func (u *user) awaitState(id string, state job.State) job.Status {
	u.t.Helper()
	return u.await(id, "the job to be "+string(state), func(s job.Status) bool { return s.State == state })
}

const shortestPause = 25 * time.Millisecond

func eventually(t testing.TB, what string, met func() bool) {
	t.Helper()
	poll(t, what, shortestPause, met)
}

// poll asks less often as a wait grows long.
func poll(t testing.TB, what string, longestPause time.Duration, met func() bool) {
	t.Helper()
	for began := time.Now(); !met(); time.Sleep(min(max(time.Since(began)/8, shortestPause), longestPause)) {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
