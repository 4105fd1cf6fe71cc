package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() {
	testJobs["test:visits"] = visitsJob
	testJobs["test:timers"] = timersJob
}

type visit struct {
	Key    string
	Second int64
}

func keyOfVisit(v visit) string { return v.Key }

func readVisits(j *jobs.Job, folder string, follow bool, idle time.Duration) jobs.Stream[visit] {
	return jobs.From(j, folder, files.Read[visit](folder, files.Follow(follow))).
		WithEventTime(func(v visit) jobs.Time { return jobs.Time(v.Second * 1000) }, jobs.Watermarks{Idle: idle})
}

// visits appends a key's visits to a file, which it makes if need be.
func (u *user) visits(file, key string, seconds ...int) {
	u.t.Helper()
	if !hasCue(u.path(file)) {
		u.write(file, "")
	}
	var lines strings.Builder
	for _, second := range seconds {
		fmt.Fprintf(&lines, "{\"Key\":%q,\"Second\":%d}\n", key, second)
	}
	u.appendTo(file, lines.String())
}

// countWindows writes the count of each window to the folder "out", and late records to "late".
func countWindows[K, T any](in jobs.KeyedStream[K, T], windows jobs.Windows) jobs.Stream[string] {
	counts := jobs.Aggregate(in, "counts", windows, jobs.Aggregator[T, int]{Add: func(n *int, _ T) error { *n++; return nil }},
		func(c *jobs.Context[K, string], w jobs.Window, n int) error {
			return say(c, "%v [%d,%d) %d", c.Key(), w.Start, w.End, n)
		})
	counts.To("out", files.Write[string]("out"))
	jobs.Late[T](counts).To("late", files.Write[T]("late"))
	return counts
}

// visitsJob counts the visits in the folder "in" in windows of 10 s. Its
// end-of-input hook gives the cue "ended".
func visitsJob(j *jobs.Job) {
	slide, idle := j.Flags.Duration("slide", 10*time.Second, ""), j.Flags.Duration("idle", 0, "")
	finite, holdEnd := j.Flags.Bool("finite-too", false, ""), j.Flags.Bool("hold-end", false, "")
	j.Parse()
	visits := readVisits(j, "in", true, *idle)
	if *finite {
		visits = visits.Union(readVisits(j, "finite", false, 0))
	}
	jobs.FlatMapWith(countWindows(jobs.KeyBy(visits, keyOfVisit), jobs.Sliding(10*time.Second, *slide)), jobs.FlatMapper[string, string]{
		FlatMap: func(*jobs.Emitter[string], string) error { return nil },
		End: func(*jobs.Emitter[string]) error {
			giveCue("ended", 1)
			if *holdEnd {
				waitToGoOn()
			}
			return nil
		},
	}.Open).Parallelism(1).To("nothing", files.Write[string]("nothing"))
}

// stopAfter stops a job once it has read so many records.
func (u *user) stopAfter(id string, records uint64, flags ...string) (savepoint string) {
	u.t.Helper()
	u.awaitRecords(id, records)
	return u.run(append(append([]string{"stop"}, flags...), id)...)
}

func (u *user) mustHaveWatermark(snapshot string, want int64) {
	const uid = "counts"
	u.t.Helper()
	if got := u.operatorIn(u.inspect(snapshot), uid).Watermark; got == nil {
		u.t.Fatalf("%s has no watermark, want %d", uid, want)
	} else if *got != want {
		u.t.Fatalf("%s has the watermark %d, want %d", uid, *got, want)
	}
}

// awaitCheckpoints waits until a job has completed so many more.
func (u *user) awaitCheckpoints(id string, more int) job.Status {
	u.t.Helper()
	before := u.awaitState(id, job.Running).CheckpointsCompleted
	return u.await(id, "checkpoints", func(s job.Status) bool { return s.CheckpointsCompleted >= before+more })
}

func TestRestoreNeverFiresAWindowAgain(t *testing.T) {
	t.Parallel()
	for slide, want := range map[string]struct{ fired, open []string }{
		"10s": {[]string{"a [0,10000) 2"}, []string{"a [10000,20000) 1"}},
		"5s":  {[]string{"a [-5000,5000) 2", "a [0,10000) 2"}, []string{"a [10000,20000) 1", "a [15000,25000) 1"}},
	} {
		for _, parallelism := range []string{"2", "5"} {
			t.Run("slide "+slide+" at parallelism "+parallelism, func(t *testing.T) {
				u := newParallelUser(t)
				u.visits("in/0.jsonl", "a", 1, 2, 15)
				savepoint := u.stopAfter(u.detach("-p 2 test:visits --slide ?", slide), 3)
				u.mustHaveSaid("out", want.fired...)
				u.visits("in/0.jsonl", "a", 3)
				u.stopAfter(u.detach("-p ? -s ? test:visits --slide ?", parallelism, savepoint, slide), 1, "--drain")
				u.mustHaveSaid("out", append(want.open, want.fired...)...)
				u.mustHaveCommitted([]string{`{"Key":"a","Second":3}`}, "late")
			})
		}
	}
}

func TestStopFiresNothingAndTheWindowGoesOn(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		u.visits("in/0.jsonl", "a", 1, 2, 3)
		savepoint := u.stopAfter(u.detach("-p 2 --backend ? test:visits", backend), 3)
		u.mustHaveSaid("out")
		if hasCue(u.path("ended")) || u.inspect(savepoint).Drained {
			u.t.Fatal("the stop ended the input")
		}
		u.visits("in/0.jsonl", "a", 4, 5, 10)
		u.stopAfter(u.detach("-p 3 --backend ? -s ? test:visits", backend, savepoint), 3)
		u.mustHaveSaid("out", "a [0,10000) 5")
	})
}

func TestDrainFiresTheWindowsOfIdleSourcesAndNeedsConsentToResume(t *testing.T) {
	u := newParallelUser(t)
	// Only idleness can close the first window.
	u.visits("in/0.jsonl", "a", 1)
	u.visits("in/1.jsonl", "a", 11, 12)
	id := u.detach("-p 1 --checkpoint-interval 50ms test:visits --idle 1s")
	u.awaitCommitted("out", 1)
	u.awaitCheckpoints(id, 5)
	u.mustHaveSaid("out", "a [0,10000) 1")
	savepoint := u.run("stop", "--drain", id)
	drained := []string{"a [0,10000) 1", "a [10000,20000) 2"}
	u.mustHaveSaid("out", drained...)
	if s := u.inspect(savepoint); !s.Drained || !s.Committed || !hasCue(u.path("ended")) {
		t.Fatalf("the savepoint is %+v", s)
	}
	u.awaitNoProcesses()
	u.mustRefuse(argv("-s ? test:visits", savepoint), "--allow-drained")

	u.mustHaveWatermark(savepoint, 11_999)
	u.visits("in/1.jsonl", "a", 2, 13, 21)
	u.stopAfter(u.detach("-p 3 -s ? --allow-drained test:visits", savepoint), 3, "--drain")
	u.mustHaveSaid("out", append(drained, "a [10000,20000) 1", "a [20000,30000) 1")...)
	u.mustHaveCommitted([]string{`{"Key":"a","Second":2}`}, "late")
}

func TestABackfillGoesLiveFromItsLatestTime(t *testing.T) {
	u := newParallelUser(t)
	u.write("events.jsonl", strings.Join(eventsAt(1000, 11_000), ""))
	j := " user-windows --window tumbling:10s" + windowEnds
	u.run(argv("run --name live" + j)...)

	id := u.detach("--name live --resume --allow-drained --checkpoint-interval 50ms" + j + " --follow")
	u.awaitWatermarks(id, 10_999)
	u.appendTo("events.jsonl", strings.Join(eventsAt(2000, 21_000, 31_000), ""))
	u.awaitWatermarks(id, 30_999)
	u.run("stop", id)
	u.mustHaveObjects("out", windowOf(0, 10_000, 1), windowOf(10_000, 20_000, 1), windowOf(20_000, 30_000, 1))
	u.mustHaveObjects("late", eventsAt(2000)...)
}

func (u *user) verticesOf(id string) []job.Vertex {
	u.t.Helper()
	var detail job.Detail
	u.check(json.Unmarshal([]byte(u.run("status", "--json", id)), &detail))
	return detail.Vertices
}

// awaitWatermarks waits until status shows one watermark for all of a job's vertices.
func (u *user) awaitWatermarks(id string, want int64) {
	u.t.Helper()
	eventually(u.t, "the watermark", func() bool {
		vertices := u.verticesOf(id)
		differs := func(v job.Vertex) bool { return v.WatermarkMs == nil || *v.WatermarkMs != want }
		return len(vertices) > 0 && !slices.ContainsFunc(vertices, differs)
	})
}

func TestASilentFileThatHoldsTheWatermarkIsNamedWithAWayOutThatWorks(t *testing.T) {
	const day = 86_400_000
	u := newParallelUser(t)
	u.write("events/yesterday.jsonl", strings.Join(eventsAt(1000), ""))
	u.write("events/today.jsonl", strings.Join(eventsAt(day, day+10_000), ""))
	id := u.detach("-p 2 --checkpoint-interval 50ms user-windows --window tumbling:10s --input events --output out --follow")
	const named = `split "yesterday.jsonl" of "events" holds the watermark at 1970-01-01T00:00:00.999Z`
	eventually(t, "the warning", func() bool { return strings.Contains(u.run("logs", id), named) })
	if holder := u.verticesOf(id)[0].WatermarkHeldBy; holder == nil || holder.Split != "yesterday.jsonl" || holder.AheadMs != day+9999 {
		t.Errorf("the holder is %+v", holder)
	}
	status := u.run("status", id)
	wayOut := "upgrade " + id + " -- --idle 1m"
	if !strings.Contains(status, named) || !strings.Contains(status, wayOut) {
		t.Fatalf("the status is\n%s", status)
	}
	u.run(argv(strings.Replace(wayOut, "1m", "100ms", 1))...)
	u.awaitCommitted("out", 2)
	u.mustHaveObjects("out", windowOf(0, 10_000, 1), windowOf(day, day+10_000, 1))
}

// breakSavepoints puts a file in the place of the folder "savepoints".
func (u *user) breakSavepoints() {
	u.t.Helper()
	u.check(os.RemoveAll(u.path("savepoints")))
	u.write("savepoints", "")
}

func TestFailedDrainRestartsFromTheCheckpointBeforeIt(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*user){
		"the folder is lost":   (*user).breakSavepoints,
		"the worker is killed": func(u *user) { u.check(syscall.Kill(u.newestJob().PIDs[0], syscall.SIGKILL)) },
	} {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			u.visits("in/0.jsonl", "a", 1, 11, 12)
			id := u.detach("-p 2 --checkpoint-interval 0 test:visits --hold-end")
			u.awaitRecords(id, 3)
			u.run("savepoint", id)
			u.visits("in/0.jsonl", "a", 13)
			u.awaitRecords(id, 4)
			draining := u.begin("stop", "--drain", "--savepointPath", "savepoints", id)
			u.takeCue("ended")
			fail(u)
			u.write("go-on", "")
			u.mustFail(draining.wait(), 1, "the savepoint failed")
			u.await(id, "a restart", func(s job.Status) bool { return s.Restarts == 1 && s.State == job.Running })
			u.mustHaveSaid("out", "a [0,10000) 1")

			u.visits("in/0.jsonl", "a", 14, 20)
			u.awaitCommittedBySavepoints(id, "out", 2)
			u.run("stop", "--drain", id)
			u.mustHaveSaid("out", "a [0,10000) 1", "a [10000,20000) 4", "a [20000,30000) 1")
			u.mustHaveSaid("late")
			u.mustHaveNothingStaged()
		})
	}
}

func TestFinishedSourceIsNotReadAgainAndHoldsNeitherBarriersNorTime(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		u.visits("finite/0.jsonl", "f", 0, 1, 2, 3, 4, 5, 6, 7, 8, 9)
		u.visits("in/0.jsonl", "a", 1)
		id := u.detach("-p 2 --backend ? --checkpoint-interval 20ms test:visits --finite-too", backend)
		u.awaitRecords(id, 11)
		u.awaitCheckpoints(id, 2)
		savepoint := u.run("stop", id)
		u.mustHaveSaid("out")

		id = u.detach("-p 3 --backend ? --checkpoint-interval 20ms -s ? test:visits --finite-too", backend, savepoint)
		u.visits("in/0.jsonl", "a", 11, 21)
		u.awaitCommitted("out", 3)
		u.mustHaveWatermark(u.run("stop", id), 20_999)
		u.mustHaveSaid("out", "f [0,10000) 10", "a [0,10000) 1", "a [10000,20000) 1")
		u.mustHaveSaid("late")
		if u.newestJob().RecordsIn != 2 || hasCue(u.path("ended")) {
			u.t.Fatalf("the job ended its input, or read too much: %+v", u.newestJob())
		}
	})
}

// timersJob sets two timers for key a, once a barrier is on its way, so that the
// one by the clock is not due before it. The cue "deadline" says when that is.
func timersJob(j *jobs.Job) {
	slowSnapshot := j.Flags.Bool("slow-snapshot", false, "")
	j.Parse()
	byEvent := jobs.EventTimers[string]("by-event")
	byClock := jobs.ProcessingTimers[string]("by-clock")
	brakes := jobs.Value[string, brake]("brakes")
	visits := readVisits(j, "in", true, 0)
	visits.To("barriers", tap[visit]{write: func(context.Context, []visit) error { return nil }, flush: func() { giveCue("barrier", 1) }}.sink())
	jobs.ProcessWith(jobs.KeyBy(visits, keyOfVisit), "timers", jobs.Processor[string, visit, string]{
		Process: func(c *jobs.Context[string, string], v visit) error {
			if v.Key != "a" {
				return nil
			}
			awaitCue("barrier")
			deadline := jobs.TimeOf(time.Now().Add(time.Second))
			giveCue("deadline", int64(deadline))
			byEvent.Set(c, c.Time().Add(10*time.Second))
			byClock.Set(c, deadline)
			if *slowSnapshot {
				brakes.Set(c, brake{On: true})
			}
			return nil
		},
		OnTimer: func(c *jobs.Context[string, string], timer jobs.Timer) error {
			giveCue("fired", 1)
			return say(c, "%s %s", c.Key(), timer.Name)
		},
	}.Open, byEvent, byClock, brakes).To("out", files.Write[string]("out"))
}

// outwaitDeadline returns when the timer by the clock of timersJob is well overdue.
func (u *user) outwaitDeadline() {
	u.t.Helper()
	overdue := time.UnixMilli(int64(u.takeCue("deadline"))).Add(300 * time.Millisecond)
	eventually(u.t, "the deadline to pass", func() bool { return time.Now().After(overdue) })
}

func TestTimersOfAKeyThatNeverReturnsFireOnceAfterARescale(t *testing.T) {
	allAtOnce(t, backends, func(u *user, backend string) {
		u.visits("in/0.jsonl", "a", 1)
		savepoint := u.stopAfter(u.detach("-p 2 --backend ? --checkpoint-interval 0 test:timers", backend), 1)
		u.mustHaveSaid("out")
		u.outwaitDeadline()
		id := u.detach("-p 5 --backend ? -s ? test:timers", backend, savepoint)
		u.awaitCommittedBySavepoints(id, "out", 1)
		u.mustHaveSaid("out", "a by-clock")
		u.visits("in/0.jsonl", "b", 12)
		savepoint = u.stopAfter(id, 1)
		u.mustHaveSaid("out", "a by-clock", "a by-event")
		u.run("stop", "--drain", u.detach("-p 1 --backend ? -s ? test:timers", backend, savepoint))
		u.mustHaveSaid("out", "a by-clock", "a by-event")
	})
}

func TestTimersByTheClockPauseDuringAStopAndGoOnIfItFails(t *testing.T) {
	allAtOnce(t, []string{"succeeds", "fails"}, func(u *user, stop string) {
		u.visits("in/0.jsonl", "a", 1)
		id := u.detach("-p 2 --checkpoint-interval 0 test:timers --slow-snapshot")
		u.awaitRecords(id, 1)
		stopping := u.begin("stop", "--savepointPath", "savepoints", id)
		u.takeCue("snapshotting")
		u.outwaitDeadline()
		if hasCue(u.path("fired")) {
			u.t.Fatal("a timer fired behind the stop's barrier")
		}
		if stop == "succeeds" {
			u.write("go-on", "")
			savepoint := u.mustSucceed(stopping.wait())
			if hasCue(u.path("fired")) {
				u.t.Fatal("a timer fired in a job that was stopped")
			}
			id = u.detach("-s ? test:timers", savepoint)
		} else {
			u.breakSavepoints()
			u.write("go-on", "")
			u.mustFail(stopping.wait(), 1, "the savepoint failed", "RUNNING")
		}
		u.takeCue("fired")
		u.run("stop", id)
		u.mustHaveSaid("out", "a by-clock")
		if u.newestJob().Restarts > 0 {
			u.t.Fatalf("the job restarted: %s", u.newestJob().Error)
		}
	})
}
