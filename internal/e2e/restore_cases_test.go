package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func init() { testJobs["test:retyped"] = retypedJob }

// counted keeps a V for each user, and writes what next makes of it.
func counted[V any](next func(v *V, amount int64) (count, total int64)) func(jobs.Stream[payment]) jobs.Stream[userTotal] {
	return func(payments jobs.Stream[payment]) jobs.Stream[userTotal] {
		state := jobs.Value[string, V]("totals")
		return jobs.Process(jobs.KeyBy(payments, userOf), "totals-per-user", func(c *totalsContext, p payment) error {
			v := state.Get(c)
			count, total := next(&v, p.Amount)
			state.Set(c, v)
			c.Emit(userTotal{p.User, count, total})
			return nil
		}, state)
	}
}

func retypedJob(j *jobs.Job) {
	type (
		shorter struct{ Count int64 }
		renamed struct{ Count, Sum int64 }
	)
	as := j.Flags.String("as", "", "")
	payments, output := readPayments(j)
	map[string]func(jobs.Stream[payment]) jobs.Stream[userTotal]{
		"int64":   counted(func(v *int64, _ int64) (int64, int64) { return increase(v, 1), 0 }),
		"int32":   counted(func(v *int32, _ int64) (int64, int64) { return increase(v, 1), 0 }),
		"string":  counted(func(*string, int64) (int64, int64) { return 0, 0 }),
		"shorter": counted(func(v *shorter, _ int64) (int64, int64) { return increase(&v.Count, 1), 0 }),
		"renamed": counted(func(v *renamed, n int64) (int64, int64) { return increase(&v.Count, 1), increase(&v.Sum, n) }),
	}[*as](payments).To("output", files.Write[userTotal](output))
}

// saveTwoPayments returns a savepoint after ann has paid 5 and 6, and leaves a payment of 7 to be read.
func (u *user) saveTwoPayments(backend, job string) (savepoint string) {
	u.t.Helper()
	u.write("events/0.csv", "user,amount\nann,5\nann,6\n")
	id := u.run(argv("run -d --backend ? "+job+" --follow", backend)...)
	u.awaitRecords(id, 2)
	savepoint = u.run("stop", id)
	u.awaitNoProcesses()
	u.removeCue("processed")
	u.appendTo("events/0.csv", "ann,7\n")
	return savepoint
}

func TestARetypedStateIsRefusedBeforeItsFirstUse(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		savepoint := u.saveTwoPayments(backend, "test:retyped --as int64")
		for _, now := range []string{"string", "int32"} {
			u.mustRefuse(argv("--backend ? -s ? test:retyped --as ?", backend, savepoint, now), `state "totals"`, "was int64 and is now "+now)
		}
	})
}

func TestAFieldMayGoOrComeButNotLookRenamed(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		restore := argv("--backend ? -s ?", backend, u.saveTwoPayments(backend, "test:edited"))
		u.mustRefuse(slices.Concat(restore, argv("test:retyped --as renamed")), "field Total is gone and field Sum is new, which looks like a rename")
		for job, want := range map[string][2]string{
			"--drop totals-per-user/totals/Total test:retyped --as shorter": {"field Total is removed", `{"user":"ann","count":3,"total":0}`},
			"test:next": {"field Largest is new", `{"user":"ann","count":3,"total":18}`},
		} {
			if got := u.mustSucceed(u.try(slices.Concat(argv("run"), restore, argv(job+" --output -"))...), want[0]); got != want[1] {
				u.t.Errorf("%s wrote %s, want %s", job, got, want[1])
			}
		}
	})
}

func TestADroppedStateStaysEmptyWhenItsNameReturns(t *testing.T) {
	u := newParallelUser(t)
	id := u.run(argv("run -d -n -s ? test:edited --edit state-name --follow", u.saveTwoPayments("badger", "test:edited"))...)
	u.awaitRecords(id, 1)
	savepoint := u.run("stop", id)
	u.appendTo("events/0.csv", "ann,8\n")
	got := u.mustSucceed(u.try(argv("run -n -s ? test:edited --output -", savepoint)...), `state "totals" of operator "totals-per-user": new and empty`)
	if want := `{"user":"ann","count":1,"total":8}`; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestARetainedCheckpointRestoresRescaledEditedAndOnEitherBackend(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		f := u.smallFeed(2)
		id := f.follow("-p 2 --backend ? --checkpoint-interval 0 user-totals", backend)
		u.run("savepoint", "--dispose", u.run("savepoint", "--format", "native", id))
		f.more()
		u.awaitRecords(id, 2*f.portion)
		u.run("cancel", id)
		checkpoint := u.newestJob().LastCheckpoint.Path
		for i, from := range []string{checkpoint, filepath.Join(checkpoint, "_metadata")} {
			for _, now := range backends {
				out := fmt.Sprint(now, i)
				u.run(argv("run -p ? --backend ? -s ? test:edited --edit more-steps --output ?", []string{"5", "1"}[i], now, from, out)...)
				u.mustHaveCommitted(f.want, "out", out)
			}
		}
	})
}

func TestAPathThatIsNoSnapshotIsRefusedAndNoPathSaysSo(t *testing.T) {
	u := newParallelUser(t)
	_, savepoint := u.stopAfterOnePortion()
	u.mustRefuse(argv("-s absent test:edited"), u.path("absent"), "does not exist")
	u.mustRefuse(argv("-s savepoints test:edited"), u.path("savepoints"), filepath.Base(savepoint))
	if o := u.try(argv("run test:edited --output anew")...); strings.Contains(u.mustSucceed(o, "starting with empty state")+o.stderr, "restored") {
		t.Fatalf("an empty start speaks of a restore:\n%s", o.stderr)
	}
}

func TestDamagedNativeSavepointIsRefusedByFileName(t *testing.T) {
	eachBackend(t, func(u *user, backend string) {
		f := u.smallFeed(2)
		savepoint := u.run("stop", "--format", "native", f.follow("-p 2 --backend ? user-totals", backend))
		u.awaitNoProcesses()
		runs, _ := filepath.Glob(filepath.Join(savepoint, "*.run"))
		if len(runs) == 0 {
			u.t.Fatal("the savepoint has no run")
		}
		for _, run := range runs {
			whole, err := os.ReadFile(run)
			u.check(err)
			flipped := slices.Clone(whole)
			flipped[len(whole)/2] ^= 1
			for _, damaged := range [][]byte{flipped, whole[:len(whole)/2]} {
				u.check(os.WriteFile(run, damaged, 0o666))
				u.mustRefuse(argv("--backend ? -s ? test:edited", backend, savepoint), run, "damaged")
			}
			u.check(os.WriteFile(run, whole, 0o666))
		}
		f.finish("-s ? test:edited", savepoint)
	})
}
