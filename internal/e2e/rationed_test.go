package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
)

// draw is record N of a split of a rationed source.
type draw struct{ Split, N int64 }

func timeOfDraw(d draw) jobs.Time { return jobs.Time(d.N) }

// rationed is a source of so many splits that never ends. Each gives as many
// records as the test has allowed it.
type rationed int64

// endless is an allowance that no test uses up.
const endless = 1 << 60

func (r rationed) Splits(ctx context.Context) (ids []string, more bool, err error) {
	return numbers{splits: int64(r)}.Splits(ctx)
}

func (rationed) Open(context.Context, jobs.Task) (jobs.Reader[draw, int64], error) {
	return new(rationedReader), nil
}

type rationedReader struct{ turns []draw }

func (r *rationedReader) Add(_ context.Context, split jobs.Split[int64]) error {
	number, err := strconv.ParseInt(split.ID, 10, 64)
	r.turns = append(r.turns, draw{number, split.Position})
	return err
}

func (r *rationedReader) Read(_ context.Context, b *jobs.Batch[draw, int64]) error {
	var allowed []int64
	content, err := os.ReadFile("allowed")
	if err == nil {
		err = json.Unmarshal(content, &allowed)
	}
	for turn := 0; err == nil && turn < len(r.turns) && len(b.Records) == 0; turn++ {
		next := r.turns[0]
		for ; len(b.Records) < b.Limit && next.N < allowed[next.Split]; next.N++ {
			b.Records = append(b.Records, next)
		}
		r.turns = append(r.turns[1:], next)
		if len(b.Records) > 0 {
			b.Split = strconv.FormatInt(next.Split, 10)
			b.Position = next.N
		}
	}
	return err
}

func (*rationedReader) Close() error { return nil }

// allow says how many records each split of a rationed source has.
func (u *user) allow(records ...int64) {
	u.t.Helper()
	content, err := json.Marshal(records)
	u.check(err)
	u.write("allowed.draft", string(content))
	u.check(os.Rename(u.path("allowed.draft"), u.path("allowed")))
}

// drawnIn returns how many records of each split of the source "draws" a snapshot covers.
func (u *user) drawnIn(snapshot string) (records []int64) {
	u.t.Helper()
	for _, split := range u.operatorIn(u.inspect(snapshot), "draws").States[0].Splits {
		records = append(records, int64(split.Records))
	}
	return records
}

// entriesIn returns the number of entries of each keyed state in a snapshot, under "UID/STATE".
func (u *user) entriesIn(snapshot string) map[string]uint64 {
	u.t.Helper()
	entries := map[string]uint64{}
	for _, o := range u.inspect(snapshot).Operators {
		for _, state := range o.States {
			if state.Key != "" {
				entries[o.UID+"/"+state.Name] = state.Entries
			}
		}
	}
	return entries
}

// detach starts a job in the background, and returns its id.
func (u *user) detach(flagsAndJob string, values ...string) string {
	u.t.Helper()
	return u.run(argv("run -d "+flagsAndJob, values...)...)
}

// say is how the jobs whose records are sentences emit one.
func say[K any](c *jobs.Context[K, string], format string, args ...any) error {
	c.Emit(fmt.Sprintf(format, args...))
	return nil
}

// sentences is what such a job must commit.
type sentences []string

func (s *sentences) add(format string, args ...any) { *s = append(*s, fmt.Sprintf(format, args...)) }

func (u *user) mustHaveSaid(dir string, want ...string) {
	u.t.Helper()
	quoted := make([]string, len(want))
	for i, sentence := range want {
		quoted[i] = strconv.Quote(sentence)
	}
	u.mustHaveCommitted(quoted, dir)
}

// allAtOnce runs tests that mostly wait side by side, however few CPUs there are.
func allAtOnce(t *testing.T, cases []string, test func(u *user, name string)) {
	t.Parallel()
	var all sync.WaitGroup
	for _, name := range cases {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(newUser(t), name) }) })
	}
	all.Wait()
}

func awaitCue(name string) {
	for !hasCue(name) {
		time.Sleep(5 * time.Millisecond)
	}
}

// mustHaveEachNumberOnce checks that the folder "out" holds just the numbers below a limit.
func (u *user) mustHaveEachNumberOnce(limit int64) {
	u.t.Helper()
	seen := make([]bool, limit)
	lines := u.committed("out")
	for _, line := range lines {
		n, err := strconv.ParseInt(line, 10, 64)
		if err != nil || n < 0 || n >= limit || seen[n] {
			u.t.Fatalf("%s is committed twice, or should not be at all", line)
		}
		seen[n] = true
	}
	if int64(len(lines)) != limit {
		u.t.Fatalf("%d numbers are committed, want %d", len(lines), limit)
	}
}
