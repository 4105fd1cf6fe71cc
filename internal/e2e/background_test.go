package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/weir-io/weir/internal/job"
)

// background is a command that runs beside the test, in a process group of its
// own as it would under a shell.
type background struct {
	u              *user
	cmd            *exec.Cmd
	stdout, stderr sharedBuffer
	ended          chan struct{}
}

type sharedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *sharedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *sharedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

func (u *user) begin(args ...string) *background {
	u.t.Helper()
	return u.beginWith(func(*exec.Cmd) {}, args...)
}

func (u *user) beginWith(adjust func(*exec.Cmd), args ...string) *background {
	u.t.Helper()
	b := &background{u: u, cmd: u.command(u.t.Context(), args...), ended: make(chan struct{})}
	b.cmd.Stdout = &b.stdout
	b.cmd.Stderr = &b.stderr
	b.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	adjust(b.cmd)
	if err := b.cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	go func() {
		defer close(b.ended)
		_ = b.cmd.Wait()
	}()
	u.t.Cleanup(func() { <-b.ended })
	return b
}

// signal reaches the whole process group, as Ctrl-C does.
func (b *background) signal(s syscall.Signal) {
	b.u.t.Helper()
	b.u.check(syscall.Kill(-b.cmd.Process.Pid, s))
}

func (b *background) wait() outcome {
	b.u.t.Helper()
	select {
	case <-b.ended:
	case <-time.After(patience):
		b.u.t.Fatalf("%q has not ended:\n%s", b.cmd.Args, &b.stderr)
	}
	return outcome{b.stdout.String(), b.stderr.String(), b.cmd.ProcessState.ExitCode()}
}

// newestJob waits until a user's newest job has started, and returns it.
func (u *user) newestJob() (j job.Status) {
	u.t.Helper()
	eventually(u.t, "a job to start", func() bool {
		all := u.jobs()
		if len(all) > 0 {
			j = all[len(all)-1]
		}
		return len(all) > 0 && j.State != job.Initializing
	})
	return j
}

// killWorker kills a running job's worker, and returns once another has taken over.
func (u *user) killWorker(id string) {
	u.t.Helper()
	before := u.awaitState(id, job.Running)
	u.check(syscall.Kill(before.PIDs[0], syscall.SIGKILL))
	u.await(id, "a restart", func(s job.Status) bool { return s.Restarts > before.Restarts && s.State == job.Running })
}

// awaitNoProcesses waits until nothing runs in the user's folder.
func (u *user) awaitNoProcesses() {
	u.t.Helper()
	dir, err := filepath.EvalSymlinks(u.dir)
	u.check(err)
	eventually(u.t, "every process to end", func() bool {
		links, _ := filepath.Glob("/proc/[0-9]*/cwd")
		for _, link := range links {
			if target, _ := os.Readlink(link); target == dir {
				return false
			}
		}
		return true
	})
}

// Tests and their jobs tell each other how far they have come by making files,
// called cues, in the user's folder.

func giveCue(name string, number int64) {
	draft := "." + name + strconv.FormatInt(time.Now().UnixNano(), 10)
	if err := os.WriteFile(draft, strconv.AppendInt(nil, number, 10), 0o666); err != nil {
		panic(err)
	}
	if err := os.Rename(draft, name); err != nil {
		panic(err)
	}
}

func hasCue(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// waitToGoOn waits for the cue "go-on". It ignores the end of the attempt, as stuck code would.
func waitToGoOn() {
	for !hasCue("go-on") {
		time.Sleep(5 * time.Millisecond)
	}
}

// takeCue waits for a job's cue, removes it, and returns its number.
func (u *user) takeCue(name string) int {
	u.t.Helper()
	eventually(u.t, "the job's cue "+name, func() bool { return hasCue(u.path(name)) })
	number, err := strconv.Atoi(u.contentOf(name))
	u.check(err)
	u.check(os.Remove(u.path(name)))
	return number
}

func (u *user) removeCue(name string) {
	u.t.Helper()
	u.check(os.RemoveAll(u.path(name)))
}
