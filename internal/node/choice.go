package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/objstorage"
	"github.com/weir-io/weir/savepoint/plan"
)

// choice is what an attempt begins from. Its steps come between those of the worker.
type choice interface {
	// code returns the version to run, and its graph if the worker has declared that already.
	code(*Job) (*version, *wire.Declared)
	// choose runs once the job has declared its graph.
	choose(*attempt) error
	// announce runs once the operators are open, when they can refuse nothing more, and before any record is read.
	announce(*attempt) error
}

// firstAttempt judges the restore, and makes the snapshot the job's own.
type firstAttempt struct {
	*beginning
	spec *Spec
}

func (firstAttempt) code(j *Job) (*version, *wire.Declared) { return j.current(), nil }

func (f firstAttempt) choose(a *attempt) error {
	j := a.job
	if err := cmp.Or(checkSkips(f.spec.Skips, a.declared.Operators), f.number(j, a.version)); err != nil {
		return err
	}
	if a.deploy.AssumeCommitted = f.spec.AssumeCommitted; f.atEnd(f.spec) {
		return restart{}.choose(a)
	}
	j.checkRewind(a.deploy, f.spec.AllowDuplicates)
	f.abandoned(a.ctx, j.site, a.deploy.Abandoned)
	p, err := a.adopt(f.from, f.spec.Consent)
	if err != nil || f.from == nil {
		a.notes = []string{"starting with empty state"}
		return err
	}
	if f.continued {
		a.version.coverOwn(a.deploy, f.from.Checkpoint)
	}
	if !f.continued || a.version.Number != j.ledger.Launch().GetVersion().GetNumber() {
		a.watchKeys(nil)
	}
	a.spareWhatIsOwed(p, !f.continued)
	a.deploy.MaybeRewound = !f.continued && !endsOutput(f.from)
	if f.resumed && !f.continued {
		a.deploy.MaybeRewound = !j.stoppedWith(f.from)
	}
	a.notes = append([]string{"restored from " + f.from.Folder.String()}, p.Lines()...)
	return nil
}

// number gives a resumed job's version a new number if it differs from the last.
func (f firstAttempt) number(j *Job, v *version) error {
	last := j.ledger.Launch()
	if f.launch.Version, f.launch.RewoundAfter = v.Version, v.rewoundAfter; last.GetVersion() == nil {
		return nil
	}
	if v.Number = last.Version.Number; !sameVersion(v.Version, last.Version) || !f.continued {
		v.Number = j.history.nextNumber(last.Version)
	}
	if !f.continued {
		return nil
	}
	return checkNotReplaced(j.site, j.id, v.Version, last)
}

// announce makes the first write that changes what a resumed job would go on from.
func (f firstAttempt) announce(a *attempt) error {
	j, adopted, cause, from := a.job, a.from, byRun, ""
	if f.resumed && !f.continued {
		if _, err := a.saveNewestCheckpoint(f.from); err != nil {
			return err
		}
	}
	if adopted != nil {
		adopted.Committed = true // the sinks have repeated its commits
	}
	f.launch.Spent = consentsOf(slices.Concat(spelled(f.launch.Spent), f.consentsUsed(a)))
	if err := j.ledger.Complete(a.ctx, adopted, f.launch); f.resumed && errors.Is(err, objstorage.ErrUnknownOutcome) {
		return fmt.Errorf("%w\nThe start may have taken effect all the same, with its -s and what it drops. It is safe to repeat the same command", err)
	} else if err != nil {
		return err
	}
	if f.resumed {
		cause = ByResume
	}
	if f.from != nil {
		from = f.from.Folder.String()
	}
	j.note(func(*Status) {
		j.history.add(a.version, cause, from)
		j.history.settle(a.version.Number, "")
		j.prunePlugins()
	})
	if err := f.takeName(j.ctx); err != nil {
		return err
	}
	a.discardSpared()
	return nil
}

func (f firstAttempt) takeName(ctx context.Context) error {
	if f.name == nil {
		return nil
	}
	if err := f.name.Give(ctx, f.id); err != nil {
		f.mayHaveName = errors.Is(err, objstorage.ErrUnknownOutcome)
		return fmt.Errorf("cannot take the name %q: %w", f.spec.Name, err)
	}
	return nil
}

// restart begins from the newest checkpoint. If that is damaged the job fails: an
// older one would repeat output that is already published.
type restart struct {
	// asksSinks is for a job that had ended, so that another may have written in its place.
	asksSinks bool
}

func (restart) code(j *Job) (*version, *wire.Declared) { return j.current(), nil }

func (r restart) choose(a *attempt) (err error) {
	if a.from, err = a.job.ledger.Newest(a.ctx); err != nil {
		return err
	}
	if r.asksSinks {
		a.job.checkRewind(a.deploy, false)
		a.version.coverOwn(a.deploy, a.job.ledger.NewestID())
	}
	if a.from == nil {
		a.notes = []string{"no checkpoint has completed, so the job starts again with empty state"}
		return nil
	}
	a.notes = []string{"restored from " + a.from.Folder.String()}
	a.job.note(func(*Status) { a.job.newest = a.from }) // the ledger knows whether it is committed
	// A job's code may declare another graph than last time, if it looks at its surroundings.
	p := a.version.plan(a.declared, a.from, plan.Consent{AllowDrained: true})
	a.deploy.Origins = p.Origins
	return p.Err()
}

func (restart) announce(a *attempt) error {
	a.job.note(func(*Status) { a.job.wasSuspended = false })
	return nil
}

// adopt plans the restore of a snapshot, which may be nil, and stages what the job keeps of it.
func (a *attempt) adopt(from *savepoint.Snapshot, consent plan.Consent) (p *plan.Plan, err error) {
	p = a.version.plan(a.declared, from, consent)
	if a.deploy.Origins, err = p.Origins, p.Err(); from == nil {
		return p, err
	} else if err != nil {
		return p, fmt.Errorf("cannot restore %s:\n%w", from.Folder, err)
	}
	a.source = from
	a.from, err = a.job.ledger.Adopt(a.ctx, from, p.Kept, a.job.metadata(a.version), a.deploy.WorkDir)
	return p, err
}
