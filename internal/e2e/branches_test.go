package e2e

import (
	"os"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
)

func init() { testJobs["test:branches"] = branchesJob }

// branchesJob takes the visits of the folder "finite" through two windows of 10 s,
// and only then counts them together with those of "in".
func branchesJob(j *jobs.Job) {
	follow, farewell := j.Flags.Bool("follow", false, ""), j.Flags.Bool("farewell", false, "")
	ticking := j.Flags.Bool("ticking", false, "")
	j.Parse()
	branch := readVisits(j, "finite", false, 0)
	if *farewell {
		branch = jobs.FlatMapWith(branch, jobs.FlatMapper[visit, visit]{
			FlatMap: func(e *jobs.Emitter[visit], v visit) error { e.Emit(v); return nil },
			End:     func(e *jobs.Emitter[visit]) error { e.Emit(visit{Key: "farewell"}); return nil },
		}.Open)
	}
	if *ticking {
		ticks := jobs.EventTimers[string]("ticks")
		branch = jobs.ProcessWith(jobs.KeyBy(branch, keyOfVisit), "ticking", jobs.Processor[string, visit, visit]{
			Process: func(c *jobs.Context[string, visit], _ visit) error { ticks.Set(c, c.Time()); return nil },
			OnTimer: func(c *jobs.Context[string, visit], tick jobs.Timer) error { ticks.Set(c, tick.Time+1); return nil },
		}.Open, ticks)
	}
	for _, uid := range []string{"first", "second"} {
		branch = jobs.Collect(jobs.KeyBy(branch, keyOfVisit), uid, jobs.Tumbling(10*time.Second), func(c *jobs.Context[string, visit], _ jobs.Window, all []visit) error {
			for _, v := range all {
				c.Emit(v)
			}
			return nil
		})
	}
	countWindows(jobs.KeyBy(branch.Union(readVisits(j, "in", *follow, 0)), keyOfVisit), jobs.Tumbling(10*time.Second))
}

func TestTheLastWindowsOfAShorterInputAreNotLateWhereItMeetsALongerOne(t *testing.T) {
	allAtOnce(t, []string{"1", "3"}, func(u *user, parallelism string) {
		u.visits("finite/0.jsonl", "f", 1, 11, 12)
		u.visits("in/0.jsonl", "a", 1, 100)
		u.run(argv("run -p ? test:branches", parallelism)...)
		u.mustHaveSaid("late")
		u.mustHaveSaid("out", "f [0,10000) 1", "f [10000,20000) 2", "a [0,10000) 1", "a [100000,110000) 1")
	})
}

func TestABranchThatHasEndedFiresItsWindowsAndMovesNoOtherWatermark(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		u.visits("finite/0.jsonl", "f", 1, 11, 12)
		u.visits("in/0.jsonl", "a", 21)
		id := u.detach("-p 2 --backend ? --checkpoint-interval 20ms test:branches --follow", backend)
		u.awaitCommitted("out", 2)
		savepoint := u.run("stop", id)
		u.mustHaveWatermark(savepoint, 20_999)

		// With the followed file not yet there, only the restored branch could move the watermark.
		u.check(os.Remove(u.path("in", "0.jsonl")))
		id = u.detach("-p 3 --backend ? --checkpoint-interval 20ms --drop in/0.jsonl -s ? test:branches --follow", backend, savepoint)
		u.awaitCheckpoints(id, 3)
		u.visits("in/1.jsonl", "a", 22, 31)
		u.awaitCommitted("out", 3)
		u.mustHaveWatermark(u.run("stop", id), 30_999)
		u.mustHaveSaid("out", "f [0,10000) 1", "f [10000,20000) 2", "a [20000,30000) 2")
		u.mustHaveSaid("late")
	})
}

func TestABranchThatHasEndedFiresNoWindowAgainUnlessItWasDrained(t *testing.T) {
	u := newParallelUser(t)
	u.visits("finite/0.jsonl", "f", 1, 11, 12)
	u.visits("in/0.jsonl", "a", 1)
	const job = " test:branches --follow"
	id := u.detach("-p 2 --checkpoint-interval 20ms" + job)
	eventually(t, "the branch to fire its last window", func() bool {
		return u.entriesIn(u.run("savepoint", id))["counts/windows"] == 3
	})
	stopped := u.run("stop", id)

	u.visits("finite/1.jsonl", "f", 13)
	drained := u.stopAfter(u.detach("-p 3 -s ?"+job, stopped), 1, "--drain")
	before := []string{"f [0,10000) 1", "f [10000,20000) 2", "a [0,10000) 1"}
	u.mustHaveSaid("out", before...)

	u.visits("finite/2.jsonl", "f", 2, 21)
	u.stopAfter(u.detach("-p 1 --allow-drained -s ?"+job, drained), 2, "--drain")
	u.mustHaveSaid("out", append(before, "f [20000,30000) 1")...)
}

func TestABranchWaitsForWhatItsEndFunctionsEmit(t *testing.T) {
	u := newParallelUser(t)
	u.visits("finite/0.jsonl", "f", 11)
	u.visits("in/0.jsonl", "a", 1)
	u.run(argv("run -p 1 test:branches --farewell")...)
	u.mustHaveSaid("out", "f [10000,20000) 1", "farewell [10000,20000) 1", "a [0,10000) 1")
}

func TestATimerThatNeverStopsFailsTheJobWhenItsBranchEnds(t *testing.T) {
	u := newParallelUser(t)
	u.visits("finite/0.jsonl", "f", 1)
	u.visits("in/0.jsonl", "a", 1)
	u.mustFail(u.try(argv("run -p 1 test:branches --ticking --follow")...), 1, "go on setting timers")
}
