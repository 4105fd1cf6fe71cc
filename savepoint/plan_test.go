package savepoint

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint/plan"
)

func planOf(from *Snapshot, job []*wire.Operator, consent plan.Consent) *plan.Plan {
	return plan.New(plan.Restore{From: from.Metadata, Committed: from.Committed, Job: &wire.Declared{Operators: job}, KeyGroups: int(from.KeyGroups), Consent: consent})
}

func TestPlan(t *testing.T) {
	from := newJob(t, 1).checkpoint(Entries{"a/1": "", "a/2": "", "b/1": ""})
	rename := func(job []*wire.Operator) { job[1].States[0].Name = "c" }
	retype := func(job []*wire.Operator) { job[1].States[0].Value = schemaFor[string]() }
	for name, c := range map[string]struct {
		edit          func(job []*wire.Operator)
		consent       plan.Consent
		refusal, says string
	}{
		"display names do not matter": {edit: func(job []*wire.Operator) { job[1].Name = "x" }, says: `state "a" of operator "sum": restored, 2 entries`},
		"a changed UID":               {edit: func(job []*wire.Operator) { job[1].Uid = "total" }, refusal: `no operator has that UID; if it was renamed to "total", call Formerly("sum")`},
		"a renamed state":             {edit: rename, refusal: `state "a" of operator "sum" (2 entries): it has no place`},
		"-n lists what it drops":      {edit: rename, consent: plan.Consent{DropUnclaimed: true}, says: `state "a" of operator "sum": dropped, 2 entries`},
		"new state is announced":      {edit: rename, consent: plan.Consent{Drop: []string{"sum/a"}}, says: `state "c" of operator "sum": new and empty`},
		"--drop covers only its own":  {edit: rename, consent: plan.Consent{Drop: []string{"sum/b"}}, refusal: `state "a"`},
		"-n does not cover a type":    {edit: retype, consent: plan.Consent{DropUnclaimed: true}, refusal: "is now string"},
		"--drop covers a type":        {edit: retype, consent: plan.Consent{Drop: []string{"sum"}}, says: `state "b" of operator "sum": dropped, 1 entry`},
		"a changed key":               {edit: func(job []*wire.Operator) { job[1].States[1].Key = schemaFor[int64]() }, refusal: "key type has changed"},
		"a split":                     {consent: plan.Consent{Drop: []string{"in/x/2.csv"}}, says: `split "x/2.csv" of operator "in": dropped`},
		"a mistyped --drop":           {consent: plan.Consent{Drop: []string{"sun"}}, refusal: `--drop "sun" names nothing`},
		"a sink that owes a commit":   {edit: func(job []*wire.Operator) { job[2].States = nil }, refusal: `state "transactions" of operator "out"`},
		"too many subtasks":           {edit: func(job []*wire.Operator) { job[1].Parallelism = 9 }, refusal: "parallelism 9, which is more than the 8 key groups"},
	} {
		job := testJob()
		if c.edit != nil {
			c.edit(job)
		}
		p := planOf(from, job, c.consent)
		if err := p.Err(); (err != nil) != (c.refusal != "") || !strings.Contains(fmt.Sprint(err), c.refusal) || !strings.Contains(fmt.Sprint(p.Changes), c.says) {
			t.Errorf("%s: the plan is %q, and the error %v", name, p.Changes, err)
		}
	}
}

func TestASinkThatOwesNothingMayChange(t *testing.T) {
	from := must(Open(background, newJob(t, 1).savepoint(nil, wire.Metadata_CANONICAL)))
	check(t, planOf(from, testJob()[:2], plan.Consent{}).Err())
}

func TestDroppedStateNeverReturns(t *testing.T) {
	from := newJob(t, 1).checkpoint(Entries{"a/1": "x", "b/1": "y"})
	l := newJob(t, 1).checkpoints
	adopted := must(l.Adopt(background, from, planOf(from, testJob(), plan.Consent{Drop: []string{"sum/a"}}).Kept, JobMetadata(false), t.TempDir()))
	check(t, errors.Join(l.Complete(background, adopted, nil), os.RemoveAll(from.Folder.Parent().String())))
	mustHold(t, l.Folder(), 2, Entries{"b/1": "y"})
	all := keygroups.Range{End: testGroups}
	if _, attachable := adopted.Tables(background, "sum", all); attachable {
		t.Fatal("a new state with the dropped one's number would be given its entries")
	}
	whole := newJob(t, 1).checkpoint(Entries{"a/1": "x"})
	if _, attachable := newJob(t, 1).adopt(whole, planOf(whole, testJob(), plan.Consent{}).Kept).Tables(background, "sum", all); !attachable {
		t.Fatal("a job that drops nothing cannot use its tables as they are")
	}
}
