package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
)

func init() {
	testJobs["test:table"] = func(j *jobs.Job) {
		checks := j.Flags.Bool("checks", false, "")
		payments, output := readPayments(j)
		var sink jobs.Transactional[userTotal, tableRows] = table(output)
		if *checks {
			sink = checkedTable{table(output)}
		}
		totalsOf(payments).To("output", jobs.ExactlyOnce(sink))
	}
}

// table is a folder that only Commit touches, as it is with a table in a database.
type table string

type tableRows struct{ Path, Lines string }

func (t table) Open(_ context.Context, task jobs.Task) (jobs.Stager[userTotal, tableRows], error) {
	return &tableStager{prefix: filepath.Join(string(t), fmt.Sprintf("part-%d-%d", task.Attempt, task.Subtask))}, nil
}

func (table) Commit(_ context.Context, rows tableRows) error {
	return os.WriteFile(rows.Path, []byte(rows.Lines), 0o600)
}

func (table) Abort(context.Context, jobs.Start) error { return nil }

type checkedTable struct{ table }

func (t checkedTable) CheckDestination(context.Context) error {
	_, err := os.Stat(string(t.table))
	return err
}

type tableStager struct {
	prefix string
	lines  strings.Builder
}

func (s *tableStager) Write(_ context.Context, totals []userTotal) error {
	for _, total := range totals {
		if err := json.NewEncoder(&s.lines).Encode(total); err != nil {
			return err
		}
	}
	return nil
}

func (s *tableStager) Prepare(_ context.Context, checkpoint uint64) (tableRows, error) {
	defer s.lines.Reset()
	return tableRows{fmt.Sprint(s.prefix, "-", checkpoint), s.lines.String()}, nil
}

func (*tableStager) Close() error { return nil }

func TestAnUpgradeToADestinationThatFailsItsCheckIsRolledBack(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	u.check(os.Mkdir(u.path("out"), 0o700))
	id := f.follow("test:table --checks")
	u.mustFail(u.try(argv("upgrade --probation 0 ? test:table --output mistyped", id)...), 1, "mistyped", "running version 1 again")
	f.advance(id)
	u.run("stop", id)
	u.mustBeSameLines(u.committed("out"), f.want)
}

// oweAWrongTable returns a job that keeps failing, since an upgrade has had it prepare output for a table that does not exist.
func (f *feed) oweAWrongTable() (id string) {
	u := f.u
	u.t.Helper()
	u.check(os.Mkdir(u.path("out"), 0o700))
	id = f.follow("--checkpoint-interval 50ms test:table")
	u.run(argv("upgrade --probation 0 ? test:table --output mistyped", id)...)
	f.more()
	u.await(id, "the way back to be named", func(s job.Status) bool {
		return strings.Contains(s.Error, `"weir rollback --rewind `+id+`"`) && strings.Contains(s.Error, "--drop output/transactions")
	})
	return id
}

func TestTheWaysPastACommitThatKeepsFailingWork(t *testing.T) {
	t.Parallel()
	t.Run("rewind", func(t *testing.T) {
		u := newParallelUser(t)
		f := u.smallFeed(2)
		id := f.oweAWrongTable()
		u.run("rollback", "--probation", "0", "--rewind", id)
		f.catchUp(id)
		u.run("stop", id)
		u.mustBeSameLines(u.committed("out"), f.want)
	})
	t.Run("drop", func(t *testing.T) {
		u := newParallelUser(t)
		id := u.smallFeed(2).oweAWrongTable()
		u.run("rollback", "--probation", "0", "--drop", "output/transactions", id)
		u.run("stop", id)
	})
}
