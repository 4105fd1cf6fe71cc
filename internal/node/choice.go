package node

import (
	"errors"
	"fmt"

	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/plan"
)

// choice is what an attempt begins from. Its steps come between those of the worker.
type choice interface {
	// choose runs once the job has declared its graph.
	choose(*attempt) error
	// accept runs once the worker has restored, and nothing else can refuse that.
	accept(*attempt) error
	// announce runs once the operators are open, before any record is read.
	announce(*attempt) error
}

// firstAttempt judges the restore, and makes the snapshot the job's own.
type firstAttempt struct{ *beginning }

func (f firstAttempt) choose(a *attempt) (err error) {
	j := a.job
	if f.atEnd(&j.spec) {
		a.deploy.AssumeCommitted = j.spec.AssumeCommitted
		return restart{}.choose(a)
	}
	a.deploy.CheckRewind, a.deploy.AllowDuplicates, a.deploy.AssumeCommitted = true, j.spec.AllowDuplicates, j.spec.AssumeCommitted
	if f.abandoned(j.ctx, j.home, a.deploy.Abandoned); f.from == nil {
		a.notes = []string{"starting with empty state"}
		return a.plan(nil, plan.Consent{}).Err()
	}
	p := a.plan(f.from, j.spec.Consent)
	if err := p.Err(); err != nil {
		return fmt.Errorf("cannot restore %s:\n%w", f.from.Folder, err)
	}
	if a.from, err = j.ledger.Adopt(j.ctx, f.from, p.Kept, j.metadata, a.deploy.WorkDir); err != nil {
		return err
	}
	a.deploy.Covered[f.from.JobId] = f.from.Checkpoint
	// A stop that was cut short leaves its job running, and one that was resumed has gone on since.
	a.deploy.MaybeRewound = !f.continued && (!f.from.Stopped || !f.from.Committed || f.resumed)
	a.notes = append([]string{"restored from " + f.from.Folder.String()}, p.Lines()...)
	return nil
}

func (f firstAttempt) accept(a *attempt) error {
	if a.from == nil || f.atEnd(&a.job.spec) {
		a.job.ledger.NoteLaunch(f.launch)
		return nil
	}
	return a.job.ledger.Complete(a.job.ctx, a.from, f.launch)
}

func (f firstAttempt) announce(a *attempt) error {
	if f.name == nil {
		return nil
	}
	if err := f.name.Give(a.job.ctx, f.id); err != nil {
		f.mayHaveName = errors.Is(err, savepoint.ErrUnknownOutcome)
		return fmt.Errorf("cannot take the name %q: %w", a.job.spec.Name, err)
	}
	return nil
}

// restart begins from the newest checkpoint. If that is damaged the job fails: an
// older one would repeat output that is already published.
type restart struct{}

func (restart) choose(a *attempt) (err error) {
	if a.from, err = a.job.ledger.Newest(a.job.ctx); err != nil {
		return err
	}
	if a.from == nil {
		a.notes = []string{"no checkpoint has completed, so the job starts again with empty state"}
		return nil
	}
	a.notes = []string{"restored from " + a.from.Folder.String()}
	// A job's code may declare another graph than last time, if it looks at its surroundings.
	return a.plan(a.from, plan.Consent{AllowDrained: true}).Err()
}

func (restart) accept(*attempt) error   { return nil }
func (restart) announce(*attempt) error { return nil }

func (a *attempt) plan(from *savepoint.Snapshot, consent plan.Consent) *plan.Plan {
	r := plan.Restore{Job: a.declared, KeyGroups: int(a.job.metadata.KeyGroups), Backend: a.job.metadata.Backend, Consent: consent}
	if from != nil {
		r.From, r.Committed = from.Metadata, from.Committed
	}
	p := plan.New(r)
	a.deploy.Origins = p.Origins
	return p
}
