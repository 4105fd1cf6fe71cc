package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() { testJobs["test:edited"] = editedJob }

// editedJob is user-totals after an edit, or as it was.
func editedJob(j *jobs.Job) {
	edit := j.Flags.String("edit", "", "")
	payments, output := readPayments(j)
	byUser := jobs.KeyBy(payments, userOf)
	var totals jobs.Stream[userTotal]
	switch *edit {
	case "":
		totals = totalsOf(payments)
	case "uid":
		totals = jobs.Process(byUser, "sums-per-user", addTo(tallies), tallies)
	case "state-name":
		sums := jobs.Value[string, tally]("sums")
		totals = jobs.Process(byUser, "totals-per-user", addTo(sums), sums)
	case "type":
		type textual struct {
			Count int64
			Total string
		}
		totals = jobs.Process(byUser, "totals-per-user", func(*totalsContext, payment) error { return nil }, jobs.Value[string, textual]("totals"))
	case "key-type":
		byAmount := jobs.KeyBy(payments, func(p payment) int64 { return p.Amount })
		totals = jobs.Process(byAmount, "totals-per-user", func(*jobs.Context[int64, userTotal], payment) error { return nil }, jobs.Value[int64, tally]("totals"))
	case "former-names":
		sums := jobs.Value[string, tally]("sums", jobs.Formerly("totals"))
		totals = jobs.Process(byUser, "sums-per-user", addTo(sums), sums).Formerly("totals-per-user")
	case "operator-parallelism":
		totals = totalsOf(payments).Parallelism(17)
	case "display-name":
		totals = totalsOf(payments).Name("Running totals")
	case "more-steps":
		payments = jobs.Map(payments, func(_ context.Context, p payment) (payment, error) { return p, nil })
		totals = jobs.Filter(totalsOf(payments), func(userTotal) bool { return true }).Parallelism(5)
	case "more-state":
		totals = jobs.Process(byUser, "totals-per-user", addTo(tallies), jobs.Value[string, bool]("flagged"), tallies)
	}
	totals.To("output", files.Write[userTotal](output))
}

// stopAfterOnePortion returns a savepoint with 16 key groups and two runs, and a feed that has more to read.
func (u *user) stopAfterOnePortion() (f *feed, savepoint string) {
	u.t.Helper()
	f = u.smallFeed(2)
	savepoint = u.run("stop", "--savepointPath", "savepoints", f.follow("-p 2 --key-groups 16 --checkpoint-interval 0 user-totals"))
	u.awaitNoProcesses()
	f.more()
	return f, savepoint
}

func TestMismatchedRestoreIsRefused(t *testing.T) {
	u := newParallelUser(t)
	f, savepoint := u.stopAfterOnePortion()
	const state = `state "totals" of operator "totals-per-user"`
	for _, c := range []struct {
		args string
		says []string
	}{
		{"test:edited --edit uid", []string{state, "60 entries", "no operator has that UID", `"sums-per-user"`, `--drop totals-per-user/totals`}},
		{"test:edited --edit state-name", []string{state, "no state of that name", `"sums"`}},
		{"test:edited --edit type", []string{state, "field Total was int64 and is now string"}},
		{"test:edited --edit key-type", []string{state, "key type", "string", "int64"}},
		{"-n test:edited --edit type", []string{state, "field Total was int64 and is now string"}},
		{"-p 17 test:edited", []string{"parallelism 17", "16 key groups"}},
		{"test:edited --edit operator-parallelism", []string{`"totals-per-user" has parallelism 17`, "16 key groups"}},
		{"--key-groups 2 -p 3 test:edited", []string{"parallelism 3", "2 key groups"}},
		{"--drop totals-per-user/total test:edited", []string{`"totals-per-user/total" names nothing`}},
		{"--drop events test:edited --edit uid", []string{state, "no operator has that UID"}},
	} {
		u.mustRefuse(argv("-s ? "+c.args, savepoint), c.says...)
		u.mustFail(u.try(argv("run --dry-run -s ? "+c.args, savepoint)...), 1, c.says...)
	}
	f.finish("-s ? test:edited", savepoint)
	u.takeCue("processed")
}

func TestDamagedSavepointIsRefusedByFileName(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"_metadata", "_committed", "*-s2-1.run", "*-s3-1.run"} {
		t.Run(name, func(t *testing.T) {
			u := newParallelUser(t)
			f, savepoint := u.stopAfterOnePortion()
			if entries, _ := os.ReadDir(savepoint); len(entries) != 4 {
				t.Fatalf("the savepoint holds %v, and this test damages four files", entries)
			}
			matches, _ := filepath.Glob(filepath.Join(savepoint, name))
			if len(matches) != 1 {
				t.Fatalf("%q match %s", matches, name)
			}
			file := matches[0]
			whole, err := os.ReadFile(file)
			u.check(err)
			random := rand.New(rand.NewPCG(1, 2))
			damages := [][]byte{{}, whole[:len(whole)/2], whole[:len(whole)-1], append(slices.Clone(whole), 0)}
			// One flip falls in each sixteenth of the file.
			for i := range 16 {
				flipped := slices.Clone(whole)
				from := i * len(whole) / 16
				to := (i + 1) * len(whole) / 16
				flipped[from+random.IntN(to-from)] ^= 1 << random.IntN(8)
				damages = append(damages, flipped)
			}
			for i, damaged := range damages {
				u.check(os.WriteFile(file, damaged, 0o666))
				u.mustRefuse(argv("--backend ? -s ? test:edited", backends[i%2], savepoint), file, "damaged")
				u.mustFail(u.try("inspect", "--verify", savepoint), 1, file)
			}
			// Without the marker a savepoint is whole, and its restore repeats the commits.
			u.check(os.Remove(file))
			if name != "_committed" {
				u.mustRefuse(argv("-s ? test:edited", savepoint), file, "missing")
				u.mustFail(u.try("inspect", savepoint), 1, file)
				u.check(os.WriteFile(file, whole, 0o666))
			}
			f.finish("-s ? test:edited", savepoint)
		})
	}
}

func TestHarmlessEditsRestoreExactly(t *testing.T) {
	t.Parallel()
	for edit, says := range map[string]string{
		"display-name": `state "totals" of operator "totals-per-user": restored, 60 entries`,
		"more-steps":   `state "totals" of operator "totals-per-user": restored, 60 entries`,
		"former-names": `state "sums" of operator "sums-per-user": restored, 60 entries`,
		"more-state":   `state "flagged" of operator "totals-per-user": new and empty`,
	} {
		t.Run(edit, func(t *testing.T) {
			u := newParallelUser(t)
			f, savepoint := u.stopAfterOnePortion()
			u.mustSucceed(f.finish("-p 3 -s ? test:edited --edit ?", savepoint, edit), "restored from "+savepoint, says)
		})
	}
}

// totalsOver returns what user-totals writes for some lines of events.
func totalsOver(lines []string) (want []string) {
	totals := map[string]tally{}
	for _, line := range lines {
		var p payment
		if _, err := fmt.Sscanf(line, `{"user":%q,"amount":%d}`, &p.User, &p.Amount); err != nil {
			panic(err)
		}
		t := tally{totals[p.User].Count + 1, totals[p.User].Total + p.Amount}
		totals[p.User] = t
		want = append(want, fmt.Sprintf(`{"user":%q,"count":%d,"total":%d}`, p.User, t.Count, t.Total))
	}
	return want
}

func TestDroppedStateIsListedAndStartsEmpty(t *testing.T) {
	u := newParallelUser(t)
	_, savepoint := u.stopAfterOnePortion()
	var first, second [3][]string
	for i := range first {
		lines := strings.Fields(u.contentOf(fmt.Sprintf("events/events-%d.jsonl", i)))
		first[i], second[i] = lines[:300], lines[300:]
	}
	const droppedTotals = `state "totals" of operator "totals-per-user": dropped, 60 entries`
	fromZero := totalsOver(slices.Concat(second[:]...))
	firstFileAgain := totalsOver(slices.Concat(first[0], first[1], first[2], first[0], second[0], second[1], second[2]))[900:]
	for i, c := range []struct {
		args, says string
		want       []string
	}{
		{"-n test:edited --edit uid", droppedTotals, fromZero},
		{"--allowNonRestoredState test:edited --edit state-name", droppedTotals, fromZero},
		{"--drop totals-per-user test:edited --edit uid", droppedTotals, fromZero},
		{"--drop totals-per-user/totals test:edited", droppedTotals, fromZero},
		{"--drop totals-per-user/totals test:edited --edit type", droppedTotals, nil},
		{"--drop events/events-0.jsonl test:edited", `split "events-0.jsonl" of operator "events": dropped`, firstFileAgain},
		{"--drop events --drop totals-per-user test:edited", `state "splits" of operator "events": dropped, 3 entries`, totalsOver(slices.Concat(slices.Concat(first[:]...), slices.Concat(second[:]...)))},
	} {
		out := fmt.Sprint("out-", i)
		u.mustSucceed(u.try(argv("run -s ? "+c.args+" --output ?", savepoint, out)...), c.says)
		u.mustHaveCommitted(c.want, out)
	}
}

func TestDroppedStateDoesNotComeBackWithARestart(t *testing.T) {
	u := newParallelUser(t)
	_, savepoint := u.stopAfterOnePortion()
	o := u.try(argv("run -d --checkpoint-interval 0 -s ? --drop totals-per-user test:edited --output fresh --follow", savepoint)...)
	id := u.mustSucceed(o, "dropped, 60 entries")
	u.killWorker(id)
	var second []string
	for i := range 3 {
		second = append(second, strings.Fields(u.contentOf(fmt.Sprintf("events/events-%d.jsonl", i)))[300:]...)
	}
	u.awaitCommittedBySavepoints(id, "fresh", len(second))
	u.mustHaveCommitted(totalsOver(second), "fresh")
}
