package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

// lingerAsKilled holds open the moment in which a killed supervisor has dropped
// its connections and not yet its lock. It ends once a client has asked three times.
func (u *user) lingerAsKilled(id string) {
	u.t.Helper()
	lock := flock.New(u.path("home", "jobs", id, "lock"))
	u.check(lock.Lock())
	folder, err := os.Open(u.path("home", "jobs", id))
	u.check(err)
	socket := fmt.Sprintf("/proc/self/fd/%d/control.sock", folder.Fd())
	u.check(os.RemoveAll(socket))
	listener, err := net.Listen("unix", socket)
	u.check(err)
	listener.(*net.UnixListener).SetUnlinkOnClose(false)
	u.t.Cleanup(func() {
		_ = listener.Close()
		_ = folder.Close()
	})
	go func() {
		for range 3 {
			if connection, err := listener.Accept(); err == nil {
				_ = connection.Close()
			}
		}
		_ = listener.Close()
		_ = lock.Unlock()
	}()
}

func TestCommandsWaitForAKilledSupervisorToLoseItsLock(t *testing.T) {
	u := newParallelUser(t)
	u.smallFeed(1)
	running := u.begin(argv("run --checkpoint-interval 20ms user-totals --input events --output out --follow")...)
	u.awaitCommitted("out", 1)
	id := u.newestJob().ID
	u.check(running.cmd.Process.Kill())
	running.wait()
	u.awaitNoProcesses()

	for _, c := range []struct {
		command string
		status  int
		says    string
	}{
		{"list -a", 0, "FAILED"},
		{"savepoint ID", 1, "is FAILED"},
		{"stop ID", 1, "is FAILED"},
		{"cancel ID", 1, "it is FAILED"},
		{"rescale -p 3 --dry-run ID", 0, "it would be accepted"},
	} {
		u.lingerAsKilled(id)
		if o := u.try(strings.Fields(strings.Replace(c.command, "ID", id, 1))...); o.status != c.status || !strings.Contains(o.stdout+o.stderr, c.says) {
			t.Fatalf("%q exited %d, want %d and %q:\n%s%s", c.command, o.status, c.status, c.says, o.stdout, o.stderr)
		}
	}
}
