package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

type (
	seenOnce struct{ Seen bool }
	seenSum  struct{ Sum int64 }
)

func init() {
	testJobs["test:seen"] = func(j *jobs.Job) { rememberUsers[seenOnce](readPayments(j)) }
	// Its restore of what test:seen saved stands still part of the way, until the cue "go-on".
	testJobs["test:seen-slowly"] = func(j *jobs.Job) {
		var migrated atomic.Int32
		jobs.Migrate(j, func(seenOnce) (seenSum, error) {
			if migrated.Add(1) == 300 {
				waitToGoOn()
			}
			return seenSum{}, nil
		})
		rememberUsers[seenSum](readPayments(j))
	}
}

// rememberUsers stands still at the user "held", until the cue "go-on".
func rememberUsers[V any](payments jobs.Stream[payment], output string) {
	seen := jobs.Value[string, V]("seen")
	jobs.Process(jobs.KeyBy(payments, func(p payment) string { return p.User }), "users", func(c *jobs.Context[string, payment], p payment) error {
		seen.Set(c, *new(V))
		if p.User == "held" {
			giveCue("held", 1)
			waitToGoOn()
		}
		return nil
	}, seen).To("output", files.Write[payment](output))
}

// terminal is a command on a pseudo-terminal that it controls.
type terminal struct {
	*background
	keyboard *os.File
	received sharedBuffer
	hungUp   chan struct{}
}

func (u *user) onTerminal(adjust func(*exec.Cmd), args ...string) *terminal {
	u.t.Helper()
	keyboard, tty, err := pty.Open()
	u.check(err)
	defer tty.Close()
	u.t.Cleanup(func() { keyboard.Close() })
	u.check(pty.Setsize(tty, &pty.Winsize{Rows: 24, Cols: 100}))
	term := &terminal{keyboard: keyboard, hungUp: make(chan struct{})}
	term.background = u.beginWith(func(cmd *exec.Cmd) {
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = tty, tty, tty, append(slices.Clone(cmd.Env), "TERM=xterm")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 2}
		if adjust != nil {
			adjust(cmd)
		}
	}, args...)
	go func() {
		defer close(term.hungUp)
		_, _ = io.Copy(&term.received, keyboard)
	}()
	return term
}

// screen returns what a terminal of endless height would show.
func (term *terminal) screen() string {
	var rows []string
	for line := range strings.SplitSeq(term.received.String(), "\n") {
		row := ""
		for pass := range strings.SplitSeq(line, "\r") {
			if text := strings.ReplaceAll(pass, "\x1b[K", ""); text != pass || len(text) > len(row) {
				row = text
			} else {
				row = text + row[len(text):]
			}
		}
		rows = append(rows, row)
	}
	return strings.Join(rows, "\n")
}

func (term *terminal) await(pattern string) {
	term.u.t.Helper()
	defer func() {
		if term.u.t.Failed() {
			term.u.t.Logf("the screen ends:\n%s", term.screen()[max(len(term.screen())-2000, 0):])
		}
	}()
	wanted := regexp.MustCompile(pattern)
	eventually(term.u.t, pattern, func() bool { return wanted.MatchString(term.screen()) })
}

func (term *terminal) press(keys string) {
	_, err := term.keyboard.WriteString(keys)
	term.u.check(err)
}

// finish returns the screen that a command leaves, which must succeed.
func (term *terminal) finish() string {
	term.u.t.Helper()
	status := term.wait().status
	<-term.hungUp
	if status != 0 {
		term.u.t.Fatalf("exit status %d:\n%s", status, term.screen())
	}
	return term.screen()
}

func TestTheStatusLineLeavesAJobsOutputWhole(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	term := u.onTerminal(nil, argv("run -p 2 user-totals --input events --follow")...)
	term.await(`\n. RUNNING: 900 records.*$`)
	f.more()
	term.await(`\n. RUNNING: 1,800 records, [\d,]+/s.*$`)
	// A terminal echoes Ctrl-C wherever it is, and drops what it has yet to show.
	eventually(t, "every record", func() bool { return strings.Count(term.screen(), "}\n") == len(f.want) })
	term.press("\x03")
	var records []string
	screen := term.finish()
	for row := range strings.SplitSeq(screen, "\n") {
		if strings.Contains(row, "{") {
			records = append(records, row)
		}
	}
	slices.Sort(records)
	if !slices.Equal(records, slices.Sorted(slices.Values(f.want))) {
		t.Fatalf("the records on the screen are not the job's:\n%s", screen)
	}
	u.mustShow(screen, "stopping with a savepoint; interrupt again to cancel\n", "savepoint-", "!RUNNING", "!taking", "!\x1b")
}

func TestBarsShowHowFarASavepointAndARestoreHaveCome(t *testing.T) {
	u := newParallelUser(t)
	var events strings.Builder
	for i := range 999 {
		fmt.Fprintf(&events, `{"user":"%d","amount":1}`+"\n", i)
	}
	u.write("events/a.jsonl", events.String()+`{"user":"held","amount":1}`+"\n")
	id := u.run(argv("run -d -p 1 --checkpoint-interval 0 test:seen --follow")...)
	u.takeCue("held")
	term := u.onTerminal(nil, "stop", id)
	term.await(`^taking a savepoint \[=+>-+\] 1 of 2 subtasks, \w+$`)
	u.write("go-on", "")
	path := strings.TrimSuffix(term.finish(), "\n")
	u.removeCue("go-on")

	term = u.onTerminal(nil, argv("run -d -p 1 -s ? test:seen-slowly --follow", path)...)
	term.await(`(?m)^restoring \[=+>-+\] 256 of 1,000 entries, \w+$`)
	u.write("go-on", "")
	u.mustShow(term.finish(), "is running", "!of 1,000", "!restored 256")
	u.mustShow(u.logOf(u.newestJob()), "is running", "!restored 256")

	export := u.run("state", "export", path)
	lines, feed, err := os.Pipe()
	u.check(err)
	defer feed.Close()
	term = u.onTerminal(func(cmd *exec.Cmd) { cmd.Stdin = lines }, "state", "import", "-", "imported")
	u.check(lines.Close())
	_, err = feed.WriteString(export[:2048])
	u.check(err)
	term.await(`^. reading \(2\.0 KiB, \w+\)$`)
	_, err = feed.WriteString(export[2048:])
	u.check(err)
	u.check(feed.Close())
	u.run("state", "diff", path, strings.TrimSuffix(term.finish(), "\n"))
}

func TestBashCompletesAJobsNameAsText(t *testing.T) {
	u := newParallelUser(t)
	u.smallFeed(1)
	const name = `it's: $(echo a) "b" *!`
	u.run("run", "--name", name, "test:seen")
	u.check(os.Symlink(u.weir, u.path("weir")))
	u.write("rc", "PS1='ready '\nunset HISTFILE\n"+u.run("completion", "bash"))
	bash, err := exec.LookPath("bash")
	u.check(err)
	term := u.onTerminal(func(cmd *exec.Cmd) {
		cmd.Path = bash
		cmd.Args = []string{"bash", "--rcfile", "rc"}
		cmd.Env = append(cmd.Env, "INPUTRC="+os.DevNull)
	})
	term.await("ready ")
	for i, typed := range []string{"it", `"it`, `it\'s:`} {
		term.press("./weir statu\t" + typed + "\t --js\t >" + fmt.Sprint(i) + "\r")
	}
	term.press("exit\r")
	term.finish()
	for i := range 3 {
		u.mustShow(u.contentOf(fmt.Sprint(i)), fmt.Sprintf(`"name":%q`, name))
	}
}
