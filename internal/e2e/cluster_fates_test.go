package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-io/weir/internal/job"
)

// fates is jobs in every condition, on three nodes. One of them copies between Kafka topics throughout.
type fates struct {
	*fleet
	broker *broker
	kafka  string
	ended  map[string]job.State
}

// TestEachJobKeepsItsFateThroughChangesOfNodes is one test so that its parts can share a cluster.
func TestEachJobKeepsItsFateThroughChangesOfNodes(t *testing.T) {
	u := newParallelUser(t)
	r := &fates{fleet: u.newFleet("node", "shared", 3), broker: u.newBroker(4), ended: map[string]job.State{}}
	events := u.smallFeed(1)
	r.kafka = r.run(r.broker.job("run -d -p 4 --checkpoint-interval 200ms --work-dir work", "--follow")...)
	for command, state := range map[string]job.State{"stop": job.Finished, "cancel": job.Canceled} {
		id := r.run(argv("run -d -p 1 user-totals --input events --output ? --follow", command)...)
		r.run(command, id)
		r.ended[id] = state
	}
	r.movesJobsThatAreStuck(events)
	r.givesUpAnUpgradeThatHangs(events)
	r.waitsForItsStorage()
	r.outlivesAFrozenFollower()
	r.run("stop", r.kafka)
	r.broker.mustHaveCommitted(r.broker.want)
	for _, j := range r.jobs() {
		if want, ok := r.ended[j.ID]; ok && j.State != want {
			t.Errorf("a job that was %s is %s", want, j.State)
		}
	}
	eventually(t, "working state to be deleted", func() bool { left, _ := os.ReadDir(u.path("work")); return len(left) == 0 })
}

// movesJobsThatAreStuck has one whose checkpoint fails, and one whose checkpoint never ends.
func (r *fates) movesJobsThatAreStuck(events *feed) {
	const stuck = "run -d -p 3 --restarts 0 --checkpoint-interval 0 --checkpoint-timeout ? test:faulty --fault block --in keyed --output ? --follow"
	failing, slow := r.run(argv(stuck, "500ms", "failing")...), r.run(argv(stuck, "1h", "slow")...)
	r.awaitRecords(failing, events.portion/3)
	r.awaitRecords(slow, events.portion/3)
	leader, followers := r.roles()
	r.use(leader)
	r.broker.produceEvents(200)
	followers[0].signal(syscall.SIGTERM)
	r.awaitOn(failing, 2, followers[0])
	r.run("cancel", failing)

	r.await(slow, "the other to move", func(s job.Status) bool { return s.Phase == job.Moving })
	r.mustFail(r.try("stop", slow), 1, "is moving", "try again")
	r.run("cancel", slow)
	r.ended[failing], r.ended[slow] = job.Canceled, job.Canceled
	r.awaitStopped(followers[0])
	_ = os.Remove(r.path("blocked"))
	r.restart()
}

func (r *fates) givesUpAnUpgradeThatHangs(events *feed) {
	id := r.run(argv("run -d -p 2 --restarts 0 user-totals --input events --output out --follow")...)
	r.awaitRecords(id, events.portion)
	supervising, others := r.supervising(id)
	r.use(others[0])
	upgrading := r.begin(argv("upgrade ? test:faulty --fault block --in open", id)...)
	r.takeCue("blocked")
	r.broker.produceEvents(200)
	r.stop(supervising)
	r.mustFail(upgrading.wait(), 1)
	if status := r.awaitOn(id, 2, supervising); status.Version != 1 {
		r.t.Fatalf("the job is %+v", status)
	}
	r.run("stop", id)
	r.ended[id] = job.Finished
	r.mustHaveCommitted(events.want, "out")
	r.restart()
}

// waitsForItsStorage takes the manifest away while no supervisor is there to miss it.
func (r *fates) waitsForItsStorage() {
	r.spread(r.kafka, 3)
	supervising, others := r.supervising(r.kafka)
	r.use(others[0])
	r.broker.produceEvents(200)
	supervising.kill()
	manifest := r.path("shared", r.kafka, "_job")
	r.check(os.Rename(manifest, r.path("unmounted")))
	r.await(r.kafka, "the storage to be missed", func(s job.Status) bool { return strings.Contains(s.Error, "waits for their storage") })
	r.check(os.Rename(r.path("unmounted"), manifest))
	r.broker.awaitWanted()
	r.restart()
}

func (r *fates) outlivesAFrozenFollower() {
	r.spread(r.kafka, 4)
	supervising, followers := r.supervising(r.kafka)
	r.use(supervising)
	followers[0].signal(syscall.SIGSTOP)
	r.broker.produceEvents(200)
	r.awaitOn(r.kafka, 2, followers[0])
	r.broker.awaitWanted()
	followers[0].signal(syscall.SIGCONT)
	r.awaitWhole()
}
