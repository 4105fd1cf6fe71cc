package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() {
	testJobs["test:rejects"] = rejectsJob
	testJobs["test:lookups"] = lookupsJob
	testJobs["test:rules"] = rulesJob
}

func rejectsJob(j *jobs.Job) {
	j.Parse()
	visits := readVisits(j, "in", true, 0)
	visits.To("out", files.Write[visit]("out"))
	jobs.Rejects(visits).To("rejects", files.Write[jobs.Rejected]("rejects"))
}

func TestUndecodableRecordsReachTheirSideOutputOnce(t *testing.T) {
	u := newParallelUser(t)
	var good, bad []string
	lines := map[string]int{}
	// Each portion begins and ends with bad records, so that snapshots fall between two.
	portion := func() {
		for _, file := range []string{"in/0.jsonl", "in/1.jsonl"} {
			var text strings.Builder
			for i := range 100 {
				lines[file]++
				line := fmt.Sprintf(`{"Key":%q,"Second":%d}`, file, lines[file])
				if i%3 == 0 {
					line = []string{line[:len(line)-1], `{"Second":"soon"}`, "\xff\xfe" + line}[i/3%3]
					bad = append(bad, fmt.Sprintf("%s:%d %q", u.path(file), lines[file], line+"\n"))
				} else {
					good = append(good, line)
				}
				text.WriteString(line + "\n")
			}
			u.appendTo(file, text.String())
		}
	}
	u.write("in/0.jsonl", "")
	u.write("in/1.jsonl", "")
	portion()
	id := u.detach("-p 1 test:rejects")
	u.awaitCommittedBySavepoints(id, "rejects", len(bad))
	savepoint := u.run("stop", id)
	portion()
	id = u.detach("-p 3 --checkpoint-interval 0 -s ? test:rejects", savepoint)
	u.awaitRecords(id, uint64(len(good)/2))
	u.killWorker(id)
	portion()
	u.awaitCommittedBySavepoints(id, "rejects", len(bad))
	u.run("stop", id)

	u.mustHaveCommitted(good, "out")
	var got []string
	for _, line := range u.committed("rejects") {
		var r jobs.Rejected
		u.check(json.Unmarshal([]byte(line), &r))
		if r.Cause == "" || r.Split == "" || !strings.Contains(r.Position, r.Split) {
			t.Fatalf("a rejected record is %+v", r)
		}
		got = append(got, fmt.Sprintf("%s %q", r.Position, r.Bytes))
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(bad))) {
		t.Fatalf("the rejected records are\n%q\nwant\n%q", got, bad)
	}
}

// lookupsJob makes calls that end out of order, some at their second try, and of which
// those from record 100 on wait for the cue "go-on". Then it counts results that keep their order.
func lookupsJob(j *jobs.Job) {
	j.Parse()
	var tried sync.Map
	var waiting atomic.Int64
	draws := jobs.From(j, "draws", rationed(1)).WithEventTime(timeOfDraw, jobs.Watermarks{})
	draws.To("barriers", tap[draw]{write: func(context.Context, []draw) error { return nil }, flush: func() { giveCue("barrier", 1) }}.sink())
	found := jobs.AsyncMap(draws, jobs.Async{Concurrency: 32, Timeout: patience, Retries: 1, Pause: time.Millisecond}, func(_ context.Context, d draw) (draw, error) {
		if _, again := tried.LoadOrStore(d, true); !again && d.N%10 == 0 {
			return draw{}, errors.New("the service is busy")
		}
		if d.N >= 100 && !hasCue("go-on") {
			if waiting.Add(1) == 32 {
				giveCue("calling", 1)
			}
			waitToGoOn()
		}
		time.Sleep(time.Duration(d.N*7%5) * time.Millisecond)
		return d, nil
	})
	next := jobs.Value[int64, int64]("next")
	inOrder := jobs.Process(jobs.KeyBy(found, splitOf), "order", func(c *jobs.Context[int64, draw], d draw) error {
		if d.N != next.Get(c) {
			return jobs.Permanent(fmt.Errorf("result %d came in the place of %d", d.N, next.Get(c)))
		}
		next.Set(c, d.N+1)
		c.Emit(d)
		return nil
	}, next)
	countWindows(jobs.KeyBy(inOrder, splitOf), jobs.Tumbling(10*time.Millisecond))
}

func TestSavepointWaitsForAsynchronousCallsAndLosesNone(t *testing.T) {
	u := newParallelUser(t)
	u.allow(505)
	id := u.detach("-p 2 --checkpoint-interval 0 test:lookups")
	u.takeCue("calling")
	stopping := u.begin("stop", id)
	u.takeCue("barrier")
	u.write("go-on", "")
	savepoint := u.mustSucceed(stopping.wait())
	drawn := u.drawnIn(savepoint)[0]
	u.mustHaveSaid("out", windowsOver(0, 0, (drawn-1)/10*10, 10)...)

	u.allow(3000)
	id = u.detach("-p 3 --checkpoint-interval 10ms -s ? test:lookups", savepoint)
	u.awaitRecords(id, 1)
	u.killWorker(id)
	u.awaitCommitted("out", 299)
	u.run("stop", "--drain", id)
	u.mustHaveSaid("late")
	u.mustHaveSaid("out", windowsOver(0, 0, 3000, 10)...)
}

type rulebook struct {
	Subtask int
	Rules   []draw
}

// rulesJob broadcasts four splits, and keeps their records in the order that they
// arrive. At the end each subtask writes them for each of its keys.
func rulesJob(j *jobs.Job) {
	j.Parse()
	rules := jobs.Broadcast[int64, []draw]("rules")
	known := jobs.Value[int64, bool]("known")
	keys := jobs.KeyBy(jobs.From(j, "keys", numbers{splits: 1, limit: 60}), func(n int64) int64 { return n })
	jobs.ProcessWith(keys, "ruled", func(_ context.Context, task jobs.Task) (jobs.Processor[int64, int64, rulebook], error) {
		return jobs.Processor[int64, int64, rulebook]{
			Process: func(c *jobs.Context[int64, rulebook], _ int64) error { known.Set(c, true); return nil },
			End:     func(c *jobs.Context[int64, rulebook]) error { c.Emit(rulebook{task.Subtask, rules.Get(c)}); return nil },
		}, nil
	}, known, jobs.UpdatedBy(rules, jobs.From(j, "draws", rationed(4), jobs.Rate(4000)), func(all *[]draw, d draw) error {
		*all = append(*all, d)
		return nil
	})).To("out", files.Write[rulebook]("out"))
}

func TestBroadcastStateIsTheSameOnAllSubtasksAfterRescales(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		const each = 200
		var restore string
		for leg, parallelism := range []int{3, 1, 5} {
			u.allow(slices.Repeat([]int64{int64(leg+1) * each}, 4)...)
			id := u.detach(restore+" -p ? --backend ? --checkpoint-interval 20ms test:rules", strconv.Itoa(parallelism), backend)
			read := uint64(4 * each)
			if leg == 0 {
				read += 60
			}
			restore = "-s " + u.stopAfter(id, read, "--drain="+strconv.FormatBool(leg == 2))
		}
		var first []draw
		subtasks := map[int]bool{}
		for _, line := range u.committed("out") {
			var held rulebook
			u.check(json.Unmarshal([]byte(line), &held))
			if first == nil {
				first = held.Rules
			}
			subtasks[held.Subtask] = true
			if !slices.Equal(held.Rules, first) {
				u.t.Fatalf("subtask %d has other rules than the first", held.Subtask)
			}
		}
		var next [4]int64
		for _, rule := range first {
			next[rule.Split]++
			if rule.N != next[rule.Split]-1 {
				u.t.Fatalf("rule %+v is out of its place", rule)
			}
		}
		if len(subtasks) != 5 || len(first) != 3*4*each {
			u.t.Fatalf("%d subtasks have %d rules", len(subtasks), len(first))
		}
	})
}
