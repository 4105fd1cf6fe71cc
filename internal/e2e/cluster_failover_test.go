package e2e

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/job"
)

// trial is a job on three nodes, to which things happen while records are in flight.
type trial struct {
	*fleet
	feed *feed
	id   string
	fed  int
}

// flow appends a portion, and returns once some but not all of it has been read.
func (r *trial) flow() {
	r.t.Helper()
	before := r.awaitOn(r.id, 3)
	r.feed.more()
	r.fed += int(r.feed.portion)
	r.await(r.id, "records to be read", func(s job.Status) bool { return s.RecordsIn > before.RecordsIn || s.Restarts > before.Restarts })
}

// resumes waits for the job to read records again, on so many nodes, and then for all its output.
func (r *trial) resumes(after string, began time.Time, nodes int, avoid ...*member) {
	r.t.Helper()
	r.awaitOn(r.id, nodes, avoid...)
	r.t.Logf("running again %.1f s after %s", time.Since(began).Seconds(), after)
	r.awaitCommitted("out", r.fed)
}

func (r *trial) loses(who string, victim, witness *member) {
	r.t.Helper()
	r.use(witness)
	r.flow()
	began := time.Now()
	victim.kill()
	r.resumes("SIGKILL of "+who, began, 2, victim)
	r.restart()
	r.spread(r.id, 5)
}

func (r *trial) losesAll() {
	r.t.Helper()
	r.flow()
	for _, m := range r.members {
		m.process.signal(syscall.SIGKILL)
	}
	for _, m := range r.members {
		m.process.wait()
		m.process = nil
	}
	alone := r.members[0]
	alone.launch()
	eventually(r.t, "a node with no quorum to be healthy, and not ready", func() bool {
		return alone.probe("/healthz") == http.StatusOK && alone.probe("/readyz") == http.StatusServiceUnavailable
	})
	r.restart()
	r.awaitCommitted("out", r.fed)
	r.spread(r.id, 4)
}

// outlivesAFrozenSupervisor leaves that node's worker running, and wakes it once the job has gone on without it.
func (r *trial) outlivesAFrozenSupervisor() {
	r.t.Helper()
	frozen, others := r.supervising(r.id)
	r.use(others[0])
	r.flow()
	began := time.Now()
	frozen.signal(syscall.SIGSTOP)
	eventually(r.t, "the node to count as dead", func() bool { return !r.nodes().CanLoseNode })
	r.resumes("SIGSTOP of its own node", began, 2, frozen)
	frozen.signal(syscall.SIGCONT)
	r.awaitWhole()
	r.use(frozen)
	r.spread(r.id, 6)
}

func (r *trial) breaks(cue, says string) {
	r.t.Helper()
	r.flow()
	before := r.awaitOn(r.id, 3).Restarts
	began := time.Now()
	r.write(cue, "")
	status := r.await(r.id, "a restart", func(s job.Status) bool { return s.Restarts > before })
	r.mustFail(outcome{stderr: status.Error}, 0, says)
	r.resumes("a "+cue, began, 3)
}

func TestAClusterKeepsOutputExactThroughEveryLoss(t *testing.T) {
	t.Parallel()
	for _, storage := range []string{"shared", "s3://weir/cluster"} {
		t.Run(storage[:2], func(t *testing.T) {
			u := newParallelUser(t)
			if storage != "shared" {
				u.newSeaweed()
			}
			r := &trial{fleet: u.newFleet("node", storage, 3), feed: u.newFeed(7, 6, 500, 200)}
			r.fed = int(r.feed.portion)
			r.id = r.run(argv("run -d -p 6 --checkpoint-interval 200ms test:cuttable --input events --output out --follow --rate 4000")...)
			_, others := r.supervising(r.id)
			r.loses("another node", others[0], others[1])
			supervising, others := r.supervising(r.id)
			r.loses("its own node", supervising, others[0])
			r.outlivesAFrozenSupervisor()
			r.breaks("cut", "the worker at 127.0.0.1:")
			r.breaks("stall", "nothing has come from the worker at 127.0.0.1:")
			r.losesAll()
			r.run("stop", r.id)
			r.mustHaveCommitted(r.feed.want, "out")
			r.mustHaveNothingStaged()
		})
	}
}

func TestNodesThatAreStoppedHandTheirWorkOver(t *testing.T) {
	u := newParallelUser(t)
	f := u.newFleet("node", "shared", 3)
	events := u.smallFeed(4)
	id := f.run(argv("run -d -p 3 --restarts 0 --checkpoint-interval 0 user-totals --input events --output out --follow")...)
	// With no periodic checkpoints, only a hand-over can have committed what was read.
	handOver := func(portions int, members ...*member) {
		t.Helper()
		f.awaitRecords(id, events.portion)
		f.stop(members...)
		if lines := len(u.committed("out")); lines != portions*int(events.portion) {
			t.Fatalf("%d lines are committed after %d portions of %d", lines, portions, events.portion)
		}
	}
	for i, role := range []string{"worker", "supervisor"} {
		supervising, others := f.supervising(id)
		stopped := map[string]*member{"worker": others[0], "supervisor": supervising}[role]
		f.use(others[1])
		handOver(i+1, stopped)
		if status := f.awaitOn(id, 2, stopped); status.Restarts > 0 {
			t.Fatalf("the %s's stop cost a restart: %s", role, status.Error)
		}
		f.restart()
		f.spread(id, 3)
		events.more()
	}
	handOver(3, f.members...)
	f.restart()
	events.more()
	f.awaitRecords(id, events.portion)
	f.run("stop", id)
	u.mustHaveCommitted(events.want, "out")
}
