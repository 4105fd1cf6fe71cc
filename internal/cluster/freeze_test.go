package cluster

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"reflect"
	"syscall"
	"testing"
	"time"
)

const childVariable = "WEIR_TEST_FOUNDER_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(childVariable); dir != "" {
		log.Fatal(runFounder(dir))
	}
	_ = flag.Set("test.parallel", "6") // the tests mostly wait for leases
	os.Exit(m.Run())
}

// runFounder founds a cluster and leads it. It prints its invitation, a line
// when its term ends, and another when it fails.
func runFounder(dir string) error {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	m, err := Start(context.Background(), Config{
		DataDir: dir, Host: "127.0.0.1", API: "http://127.0.0.1:0", Storage: "/shared", Token: "the token", Build: "build-one",
	})
	if err != nil {
		return err
	}
	term, err := m.Lead(context.Background())
	if err != nil {
		return err
	}
	if err := json.NewEncoder(os.Stdout).Encode(m.Invitation()); err != nil {
		return err
	}
	<-term.Context().Done()
	fmt.Println(context.Cause(term.Context()))
	fmt.Println(<-m.Failed())
	select {}
}

// spawn starts a founder in a process of its own, and so many nodes in this one.
// The founder is also etcd's leader, and the voter that all the others talk to.
func spawn(t *testing.T, others int) (founder *exec.Cmd, nextLine func() string, last *Member) {
	founder = exec.CommandContext(t.Context(), os.Args[0])
	founder.Env = append(os.Environ(), childVariable+"="+t.TempDir())
	founder.Stderr = os.Stderr
	_, err := founder.StdinPipe()
	must(t, err)
	stdout, err := founder.StdoutPipe()
	must(t, err)
	must(t, founder.Start())
	t.Cleanup(func() { _ = founder.Wait() })
	lines := bufio.NewScanner(stdout)
	nextLine = func() string {
		must(t, stdout.(*os.File).SetReadDeadline(time.Now().Add(patience)))
		lines.Scan()
		return lines.Text()
	}
	var invitation Invitation
	must(t, json.Unmarshal([]byte(nextLine()), &invitation))
	for range others {
		last = start(t, with(configure(t, nil), func(c *Config) {
			c.Join = func(context.Context) (Invitation, error) { return invitation, nil }
		}))
	}
	return founder, nextLine, last
}

func TestAFrozenSoleVoterTakesNobodyForDeadWhenItThaws(t *testing.T) {
	t.Parallel()
	founder, _, spare := spawn(t, 1)
	before := awaitShape(t, spare, "VS")
	must(t, founder.Process.Signal(syscall.SIGSTOP))
	await(t, "every lease to be overdue", func() bool { return spare.silence() > leaseTTL+time.Second })
	must(t, founder.Process.Signal(syscall.SIGCONT))
	for range 2 {
		since := time.Now()
		await(t, "a renewal", func() bool { return spare.silence() < time.Since(since) })
	}
	if after, _ := spare.View(); !reflect.DeepEqual(before, after) {
		t.Errorf("the cluster was %+v and is now %+v", before, after)
	}
}

func TestAFrozenLeaderIsReplacedAndLearnsOfItWhenItThaws(t *testing.T) {
	t.Parallel()
	founder, nextLine, spare := spawn(t, 3)
	before := awaitShape(t, spare, "VVVS")
	must(t, founder.Process.Signal(syscall.SIGSTOP))
	frozen := time.Now()
	term := lead(t, spare)
	t.Logf("another node led after %v", time.Since(frozen))

	must(t, founder.Process.Signal(syscall.SIGCONT))
	if line := nextLine(); line != ErrDeposed.Error() {
		t.Errorf("the founder's term ended with %q", line)
	}
	for i, n := range awaitShape(t, spare, "VVVS").Nodes[1:] {
		if n.Session != before.Nodes[i+1].Session {
			t.Errorf("node %s lost its lease", n.ID)
		}
	}
	must(t, term.Check(bounded(t)))

	must(t, founder.Process.Signal(syscall.SIGSTOP))
	awaitShape(t, spare, "vVVS")
	must(t, spare.Remove(bounded(t), before.Nodes[0].ID))
	must(t, founder.Process.Signal(syscall.SIGCONT))
	wantError(t, fmt.Errorf("%s", nextLine()), "was removed")
	awaitShape(t, spare, "VVV")
}
