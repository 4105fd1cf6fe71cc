package e2e

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/jobstore"
)

var (
	chaosKills = flag.Int("kills", 25, "how often each chaos test kills its job")
	chaosSeed  = flag.Uint64("seed", 1, "of the chaos tests")
)

// chaos keeps a job going as a service manager would, and kills it at seeded moments.
type chaos struct {
	*user
	random  *rand.Rand
	job     string // with its arguments
	from    string // the savepoint of the last stop that succeeded
	running *background
	kills   map[string]int // by victim and what it was doing
	total   int
	// spans are how long each aim seems to last on this machine. Kills are spread over that time.
	spans map[string]float64
}

func (c *chaos) command(more string) []string {
	flags := fmt.Sprintf("run --name chaos --resume --restarts unlimited --checkpoint-interval 5ms -p %d --backend %s --state-memory %s ",
		1+c.random.IntN(5), backends[c.random.IntN(2)], []string{"64k", "64m"}[c.random.IntN(2)])
	if c.from != "" {
		flags += "-s " + c.from + " "
	}
	return argv(flags + c.job + more)
}

func (c *chaos) client(id string) *api.Client {
	return api.NewClient(jobstore.Home(c.path("home")).Socket(id), id)
}

// status is empty while no supervisor answers. It starts no process, so that it is soon enough to catch a restore.
func (c *chaos) status() (status job.Status) {
	if r, err := jobstore.Find(context.Background(), jobstore.Home(c.path("home")), "chaos", ""); err == nil {
		status, _ = c.client(r.Status.ID).Status(c.t.Context())
	}
	return status
}

// reach waits until the job has a worker and meets a condition. It starts the job if need be.
func (c *chaos) reach(met func(job.Status) bool) (status job.Status) {
	c.t.Helper()
	if c.running == nil {
		c.running = c.begin(c.command(" --follow --rate 20000")...)
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		if status = c.status(); len(status.PIDs) > 0 && met(status) {
			return status
		}
		select {
		case <-c.running.ended:
			// A job does not restart before it has first run, so the death of its worker ends it.
			if o := c.running.wait(); !strings.Contains(o.stderr, "died (signal: killed)") || strings.Contains(o.stderr, "is running at") {
				c.t.Fatalf("the job ended by itself:\n%s", o.stderr)
			}
			c.running = c.begin(c.command(" --follow --rate 20000")...)
		default:
			if time.Now().After(deadline) {
				c.t.Fatalf("the job is stuck:\n%s", &c.running.stderr)
			}
		}
	}
}

func (c *chaos) kill(worker int) (victim string) {
	victim = []string{"worker", "worker", "supervisor", "both"}[c.random.IntN(4)]
	_ = syscall.Kill(map[string]int{"worker": worker, "supervisor": c.running.cmd.Process.Pid, "both": -c.running.cmd.Process.Pid}[victim], syscall.SIGKILL)
	if victim != "worker" {
		c.running.wait()
		c.running = nil
	}
	return victim
}

// strike kills once, and returns the worker that there was.
func (c *chaos) strike(lastWorker int) (worker int) {
	aim := []string{"restore", "checkpoint", "savepoint", "stop"}[c.random.IntN(4)]
	began := -1
	status := c.reach(func(s job.Status) bool {
		if began < 0 {
			began = s.CheckpointsCompleted
		}
		return s.PIDs[0] != lastWorker && (aim == "restore" || s.State == job.Running && s.CheckpointsCompleted > began)
	})
	var saving sync.WaitGroup
	var saved api.Saved
	request := (job.SavepointRequest{Native: c.random.IntN(2) == 0, Stop: aim == "stop"})
	if aim == "savepoint" || aim == "stop" {
		saving.Go(func() { saved, _ = c.client(status.ID).Savepoint(c.t.Context(), request) })
	}
	span := cmp.Or(c.spans[aim], 0.04)
	time.Sleep(time.Duration(c.random.Float64() * span * float64(time.Second)))
	missed := aim == "restore" && c.status().State == job.Running
	victim := c.kill(status.PIDs[0])
	saving.Wait()
	if missed || saved.Path != "" {
		c.spans[aim] = span * 0.7
		aim = "checkpoint"
	} else if aim != "checkpoint" { // one follows another
		c.spans[aim] = span * 1.1
	}
	if saved.Path != "" && c.inspect(saved.Path).Stopped {
		c.from = saved.Path
		if c.running != nil {
			c.mustSucceed(c.running.wait())
		}
		c.running = nil
	} else {
		c.kills[victim+" in a "+aim]++
		c.total++
	}
	return status.PIDs[0]
}

// runChaos calls more before each kill, and at last runs the job to the end of its input.
func (u *user) runChaos(j string, more func()) {
	c := &chaos{user: u, random: rand.New(rand.NewPCG(*chaosSeed, 0)), job: j, kills: map[string]int{}, spans: map[string]float64{}}
	for worker, fed := 0, 0; c.total < *chaosKills; worker = c.strike(worker) {
		for ; fed <= c.total; fed++ {
			more()
		}
	}
	if c.running != nil {
		_ = syscall.Kill(-c.running.cmd.Process.Pid, syscall.SIGKILL) // it may have ended
		c.running.wait()
	}
	u.run(c.command("")...)
	u.t.Log(c.total, "kills:", c.kills)
}

func TestFilesAreExactThroughChaos(t *testing.T) {
	u := newParallelUser(t)
	f := u.newFeed(*chaosKills+1, 4, 400, 1500)
	u.runChaos("user-totals --input events --output out", f.more)
	u.mustHaveCommitted(f.want, "out")
	u.mustHaveNothingStaged()
}

func TestKafkaIsExactThroughChaos(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(4)
	u.runChaos("user-totals --input "+b.url("events")+" --output "+b.url("out"), func() { b.produceEvents(200) })
	b.mustHaveCommitted(b.want)
}
