package jobtest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

func TestRenamedStatesKeepTheirValuesLivesAndTimers(t *testing.T) {
	trials(t, 8, func(r trial) {
		type handles struct {
			value  *jobs.ValueState[string, int]
			table  *jobs.MapState[string, int, int]
			alarms *jobs.Timers[string]
		}
		named := func(prefix string, formerly ...string) handles {
			option := func(name string) jobs.StateOption {
				var names []string
				for _, old := range formerly {
					names = append(names, old+name)
				}
				return jobs.Formerly(names...)
			}
			return handles{
				jobs.Value[string, int](prefix+"value", jobs.TTL(time.Hour), option("value")),
				jobs.MapOf[string, int, int](prefix+"map", option("map"), jobs.TTL(2*time.Hour)),
				jobs.ProcessingTimers[string](prefix+"alarms", option("alarms")),
			}
		}
		entry := func(h handles, uid string, formerly ...string) func(*jobs.Job) {
			return func(j *jobs.Job) {
				to(jobs.ProcessWith(byKey(from[event](j, "in")), uid, jobs.Processor[string, event, string]{
					Process: func(c *say, e event) error {
						h.value.Set(c, e.ID)
						h.table.Put(c, 1, e.ID)
						h.alarms.Set(c, c.Now().Add(50*time.Minute))
						return nil
					},
					OnTimer: func(c *say, timer jobs.Timer) error {
						n := h.table.Get(c, 1)
						c.Emit(fmt.Sprint(timer.Name, " ", c.Key(), h.value.Get(c), n))
						return nil
					},
				}.Open, h.value, h.table, h.alarms).Formerly(formerly...), "out")
			}
		}
		job := r.start(entry(named("old-"), "first"))
		jobtest.Source[event](job, "in").Feed(event{Key: "a", ID: 1}, event{Key: "b", ID: 2})
		job.Advance(30 * time.Minute)
		job.Restore(job.Snapshot(), append(r.layout(), jobtest.Upgrade(entry(named("new-", "unused-", "old-"), "second", "first")))...)
		job.Restore(job.Snapshot(), r.layout()...)

		job.Advance(29 * time.Minute)
		inAnyOrder(r, take[string](job, "out"), "new-alarms a1 1", "new-alarms b2 2")
		equal(r, "entries before the first life ends", job.Entries("second"), 4)
		job.Advance(2 * time.Minute)
		equal(r, "entries after it", job.Entries("second"), 2)
		job.Advance(time.Hour)
		equal(r, "entries after the second", job.Entries("second"), 0)
	})
}

func TestARenamedOperatorKeepsItsStateInEveryPlace(t *testing.T) {
	inEveryPlace(t, "a rename", func(r trial, place, says, _ string) {
		job := filled(r, asNarrow, place)
		job.Restore(job.Snapshot(), append(r.layout(), jobtest.Upgrade(func(j *jobs.Job) {
			to(operatorIn(asNarrow, j, "renamed", place).Formerly("op"), "out")
		}))...)
		job.Restore(job.Snapshot(), r.layout()...)
		mustSay(r, job, says)
	})
}

func TestARenamedWindowDoesNotFireAgain(t *testing.T) {
	entry := func(uid string, formerly ...string) func(*jobs.Job) {
		return func(j *jobs.Job) {
			report(collected(timed(j, uid+"-in", jobs.Watermarks{}), uid, jobs.Tumbling(time.Second)).Formerly(formerly...))
		}
	}
	job := jobtest.Start(t, entry("old"))
	jobtest.Source[event](job, "old-in").Feed(event{"k", 1, 0}, event{"k", 2, 1500})
	job.Restore(job.Snapshot(), jobtest.Upgrade(entry("new", "old")), jobtest.Drop("old-in"))
	jobtest.Source[event](job, "new-in").Feed(event{"k", 3, 0})
	job.End()
	inOrder(t, take[firing](job, "out"), firing{"k", 0, 1000, []int{1}}, firing{"k", 1000, 2000, []int{2}})
	inOrder(t, take[event](job, "late"), event{"k", 3, 0})
}

func TestWhatFormerNamesLeaveInDoubt(t *testing.T) {
	state := func(name string, formerly ...string) jobs.State[string] {
		return jobs.Value[string, int](name, jobs.Formerly(formerly...))
	}
	for i, c := range []struct {
		was, now version
		drop     []string
		refusal  string
	}{
		{was: listing(jobs.SplitList[int]("a")), now: listing(jobs.SplitList[int]("b", jobs.Formerly("a")))},
		{was: holds(state("a")), now: holds(state("b")), refusal: `if it was renamed to "b", give that state the option jobs.Formerly("a")`},
		{was: holds(state("a")), now: keeping("next", state("a")), refusal: `if it was renamed to "next", call Formerly("op") on that operator`},
		{was: holds(state("a")), now: holds(jobs.Value[string, bool]("b", jobs.Formerly("a"))), refusal: `was int64 and is now bool; add a migration, or keep the type; or give the state up with --drop op/a`},
		{was: holds(state("a"), state("b")), now: holds(state("b", "a")), refusal: `state "a" of operator "op" (0 entries): it has no place in the job: state "b" has it as a former name, but takes the stored state "b"`},
		{was: holds(state("a"), state("b")), now: holds(state("b", "a")), drop: []string{"op/a"}},
		{was: holds(state("a"), state("b")), now: holds(state("b", "a")), drop: []string{"op/b"}},
		{
			was:     func(in jobs.Stream[event]) { keeping("a", state("s"))(in); keeping("b", state("s"))(in) },
			now:     func(in jobs.Stream[event]) { collected(in, "b", jobs.Tumbling(time.Second)).Formerly("a") },
			drop:    []string{"b/s"},
			refusal: `state "s" of operator "a" (0 entries): it has no place in the job: operator "b" has its UID as a former one, but takes the state of "b"`,
		},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			job := jobtest.Start(t, c.was.job)
			err := job.Try(func() { job.Restore(job.Snapshot(), jobtest.Upgrade(c.now.job), jobtest.Drop(c.drop...)) })
			if c.refusal == "" {
				equal(t, "the error", err, nil)
			} else {
				mentions(t, err, c.refusal)
			}
		})
	}
	mentions(t, jobtest.Check(holds(state("a", "b"), state("b")).job), `state "a" of operator "op" formerly had the name "b", which the job still uses`)
	mentions(t, jobtest.Check(func(j *jobs.Job) { collected(timed(j, "in", jobs.Watermarks{}), "op", jobs.Counting(1)).Formerly("in") }), `formerly had the UID "in"`)
	mentions(t, jobtest.Check(func(j *jobs.Job) { jobs.Filter(from[event](j, "in"), func(event) bool { return true }).Formerly("a") }), "has no UID")
}
