package node

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/plan"
)

// A sink discards only what was staged under its own UID and at its own destination. So
// what another version has left, after a rollback or a crash, takes that version's code.

func (h *History) noteStaging(number uint32, staging bool) {
	if i := slices.IndexFunc(h.Versions, func(v Version) bool { return v.Number == number }); i >= 0 {
		h.Versions[i].Staging = staging
	}
}

// leftBehind returns the other versions that may have staged output.
func (j *Job) leftBehind(now *version) []Version {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(j.history.Versions), func(v Version) bool { return !v.Staging || v.Number == now.Number })
}

// spareWhatIsOwed has an attempt discard nothing as it opens, if it gives up commits that a checkpoint may owe.
// They are needed until the attempt's own checkpoint is complete, and only then may it call discardSpared.
func (a *attempt) spareWhatIsOwed(p *plan.Plan, rewinds bool) {
	if p.DropsOutput || rewinds && a.job.ledger.MayOweCommits() {
		a.spared, a.deploy.Abandoned = a.deploy.Abandoned, nil
	}
}

// discardSpared does the discarding that spareWhatIsOwed put off, if it put any off.
func (a *attempt) discardSpared() {
	if a.spared != nil {
		a.discardWith(a.version)
		a.discardLeftovers()
	}
}

// discardLeftovers may be called once no earlier attempt is owed a commit. It
// tries each version once, so that code which is broken cannot hold the job up.
func (a *attempt) discardLeftovers() {
	j, now := a.job, a.version
	for _, v := range j.leftBehind(now) {
		if sameSinks := v.Job == now.Job && v.Plugin == now.file && v.Entry == now.Entry && slices.Equal(v.Args, now.Args); !sameSinks {
			a.discardWith(&version{file: v.Plugin, Version: &wire.Version{Number: v.Number, Job: v.Job, Entry: v.Entry, Args: v.Args, Parallelism: uint32(v.Parallelism)}})
		}
		if a.ctx.Err() != nil {
			return
		}
		j.note(func(*Status) { j.history.noteStaging(v.Number, false) })
	}
}

func (a *attempt) discardWith(code *version) {
	ctx, cancel := context.WithTimeoutCause(a.ctx, sweepTimeout, fmt.Errorf("it took longer than %s", sweepTimeout))
	defer cancel()
	worker, err := a.job.startWorker(ctx)
	if err == nil {
		defer worker.stop(closeAfterFailure)
		_, err = worker.declare(ctx, code, nil)
	}
	if err == nil {
		d := a.job.newDeploy(a.version, a.deploy.Attempt)
		maps.Copy(d.Abandoned, a.spared)
		_, err = worker.ask(ctx, &wire.Command{Command: &wire.Command_AbortTransactions{AbortTransactions: d}})
	}
	if err != nil && a.ctx.Err() == nil {
		a.job.log.printf("warning: what the sinks of version %d have staged could not be discarded, and will never be published: %v", code.Number, err)
	}
}
