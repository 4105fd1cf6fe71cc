package e2e

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() {
	testJobs["test:held"] = heldJob
	testJobs["test:maps"] = mapsJob
}

// rescale takes a job through parallelism 1, 4, 3 and 7, on the other backend
// each time, and checks its output. Leg runs the job at each of the first three,
// given the flags of run, and returns its savepoint.
func (f *feed) rescale(backend, flags, job string, leg func(flags []string) (savepoint string)) {
	f.u.t.Helper()
	turn := slices.Index(backends, backend)
	restore := []string(nil)
	for i, parallelism := range []int{1, 4, 3} {
		run := argv(fmt.Sprintf("-p %d --backend %s --restarts 0 %s", parallelism, backends[(turn+i)%2], flags))
		restore = []string{"-s", leg(slices.Concat(run, restore))}
		f.more()
	}
	f.finish("-p 7 --backend ? --restarts 0 -s ? "+flags+" "+job, backends[(turn+3)%2], restore[1])
	f.u.mustHaveNothingStaged()
}

func (u *user) follow(flags []string, job string) (id string) {
	u.t.Helper()
	return u.run(slices.Concat(argv("run -d"), flags, argv(job+" --input events --output out --follow"))...)
}

func TestOutputIsExactThroughRescalesWhileCheckpointsRun(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		f := u.newFeed(7, 5, 2000, 300)
		f.rescale(backend, "--checkpoint-interval 20ms", "user-totals", func(flags []string) string {
			id := u.follow(flags, "user-totals --rate 40000")
			u.awaitRecords(id, f.portion)
			f.more()
			return u.run("stop", "--savepointPath", "savepoints", id)
		})
	})
}

type paddedTally struct {
	Tally   tally
	Padding string
}

// heldJob is user-totals, but its keyed operator takes only so many records
// until a barrier has passed a source. The barrier thus finds records in flight,
// and the cue "in-flight" says how many.
func heldJob(j *jobs.Job) {
	hold := j.Flags.Int64("hold", 0, "")
	padding := j.Flags.Int("padding", 0, "")
	payments, output := readPayments(j)
	var read, taken atomic.Int64
	barrier := make(chan struct{})
	holding := sync.OnceFunc(func() { giveCue("holding", 1) })
	payments = jobs.Filter(payments, func(payment) bool { read.Add(1); return true })
	payments.To("barriers", tap[payment]{
		write: func(context.Context, []payment) error { return nil },
		flush: sync.OnceFunc(func() { giveCue("in-flight", read.Load()-*hold); close(barrier) }),
	}.sink())
	state := jobs.Value[string, paddedTally]("totals")
	jobs.Process(jobs.KeyBy(payments, userOf), "totals-per-user", func(c *totalsContext, p payment) error {
		if *hold > 0 && taken.Add(1) > *hold {
			holding()
			<-barrier
		}
		t, known := state.Lookup(c)
		want := strings.Repeat(p.User, *padding/len(p.User))
		if known && t.Padding != want {
			return fmt.Errorf("the padding is %q", t.Padding)
		}
		t = paddedTally{tally{t.Tally.Count + 1, t.Tally.Total + p.Amount}, want}
		state.Set(c, t)
		c.Emit(userTotal{c.Key(), t.Tally.Count, t.Tally.Total})
		return nil
	}, state).To("output", files.Write[userTotal](output))
}

// stopHeld runs heldJob halfway through a portion, and stops it there.
func (f *feed) stopHeld(flags []string, job string) (savepoint string) {
	u := f.u
	u.t.Helper()
	id := u.follow(flags, job+" --hold "+strconv.FormatUint(f.portion/2, 10))
	u.takeCue("holding")
	savepoint = u.run("stop", "--savepointPath", "savepoints", id)
	if inFlight := u.takeCue("in-flight"); inFlight < 1 {
		u.t.Fatalf("the stop found %d records in flight", inFlight)
	}
	return savepoint
}

func TestOutputIsExactThroughRescalesWithRecordsInFlight(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		f := u.newFeed(4, 5, 5000, 300)
		f.rescale(backend, "--checkpoint-interval 0", "test:held", func(flags []string) string { return f.stopHeld(flags, "test:held") })
	})
}

func TestOutputIsExactWithTenTimesMoreStateThanMemory(t *testing.T) {
	const memory, job = 256 << 10, "test:held --padding 800"
	eachBackend(t, func(u *user, backend string) {
		f := u.newFeed(4, 5, 3000, 2000)
		f.rescale(backend, "--checkpoint-interval 0 --state-memory "+strconv.Itoa(memory), job, func(flags []string) string {
			savepoint := f.stopHeld(flags, job)
			if size := u.operatorIn(u.inspect(savepoint), "totals-per-user").States[0].Bytes; size < 10*memory {
				u.t.Fatalf("the state has only %d bytes", size)
			}
			return savepoint
		})
	})
}

// brake is a value that holds up any snapshot of it until the cue "go-on".
type brake struct{ On bool }

var (
	braking     = sync.OnceFunc(func() { giveCue("snapshotting", 1) })
	brakeIsFree = sync.OnceFunc(waitToGoOn)
)

func (brake) MarshalBinary() ([]byte, error) {
	braking()
	brakeIsFree()
	return []byte{1}, nil
}

func (b *brake) UnmarshalBinary([]byte) error {
	b.On = true
	return nil
}

// mapsJob is user-totals on maps that it changes in place. It calls Set after
// each change of the one that gives the count, and not for the one that gives the
// total. The brake is the first state, so a snapshot meets it before any map.
func mapsJob(j *jobs.Job) {
	cueAfter := j.Flags.Int64("cue-after", 0, "")
	payments, output := readPayments(j)
	brakes := jobs.Value[string, brake]("brake")
	counts := jobs.Value[string, map[int64]int64]("counts")
	sums := jobs.Value[string, map[int64]int64]("sums")
	var processed atomic.Int64
	jobs.Process(jobs.KeyBy(payments, userOf), "totals-per-user", func(c *totalsContext, p payment) error {
		brakes.Set(c, brake{On: true})
		if _, known := sums.Lookup(c); !known {
			counts.Set(c, map[int64]int64{})
			sums.Set(c, map[int64]int64{})
		}
		count := counts.Get(c)
		sum := sums.Get(c)
		result := userTotal{User: c.Key()}
		count[p.Amount%7]++
		counts.Set(c, count)
		sum[p.Amount%7] += p.Amount
		for bucket := range count {
			result.Count += count[bucket]
			result.Total += sum[bucket]
		}
		c.Emit(result)
		if processed.Add(1) == *cueAfter {
			giveCue("changed", 1)
		}
		return nil
	}, brakes, counts, sums).To("output", files.Write[userTotal](output))
}

func TestSlowSnapshotDoesNotSeeMapsChangedInPlace(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		f := u.smallFeed(7)
		unread := f.portion
		f.rescale(backend, "--checkpoint-interval 0", "test:maps", func(flags []string) string {
			u.removeCue("go-on")
			id := u.follow(flags, "test:maps --cue-after "+strconv.FormatUint(unread+f.portion, 10))
			u.awaitRecords(id, unread)
			saving := u.begin("savepoint", id, "savepoints")
			u.takeCue("snapshotting")
			f.more()
			u.write("go-on", "") // records then go before the rest of the snapshot
			u.takeCue("changed")
			savepoint := u.mustSucceed(saving.wait())
			// What was processed during the snapshot is given up, and must be processed again.
			u.run("cancel", id)
			unread = 2 * f.portion
			return savepoint
		})
	})
}
