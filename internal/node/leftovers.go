package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir-io/weir/internal/wire"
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

// discardLeftovers may be called once no earlier attempt is owed a commit. It
// tries each version once, so that code which is broken cannot hold the job up.
func (a *attempt) discardLeftovers() {
	j, now := a.job, a.version
	for _, v := range j.leftBehind(now) {
		sameSinks := v.Job == now.Job && v.Plugin == now.file && v.Entry == now.Entry && slices.Equal(v.Args, now.Args)
		if a.spared || !sameSinks {
			if err := a.discardWith(v); a.ctx.Err() != nil {
				return
			} else if err != nil {
				j.log.printf("warning: what version %d has staged could not be discarded, and will never be published: %v", v.Number, err)
			}
		}
		j.note(func(*Status) { j.history.noteStaging(v.Number, false) })
	}
}

func (a *attempt) discardWith(v Version) error {
	ctx, cancel := context.WithTimeoutCause(a.ctx, sweepTimeout, fmt.Errorf("it took longer than %s", sweepTimeout))
	defer cancel()
	worker, err := a.job.startWorker(ctx)
	if err != nil {
		return err
	}
	defer worker.stop(closeAfterFailure)
	code := &version{file: v.Plugin, Version: &wire.Version{Job: v.Job, Entry: v.Entry, Args: v.Args, Parallelism: uint32(v.Parallelism)}}
	if _, err := worker.declare(ctx, code, nil); err != nil {
		return err
	}
	_, err = worker.ask(ctx, &wire.Command{Command: &wire.Command_Rehearse{Rehearse: a.job.newDeploy(a.version, a.deploy.Attempt)}})
	return err
}
