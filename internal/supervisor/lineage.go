package supervisor

import (
	"context"
	"slices"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
)

// lineage says whose output a version's state accounts for, so that sinks can refuse to write it again.
type lineage struct {
	ancestors []*wire.Ancestor
	// rewoundAfter is the job's last checkpoint whose output a rewind has given up. A rewind keeps
	// the job's id and its checkpoints count on, so nothing else tells which those are.
	rewoundAfter uint64
}

// rewind gives up the job's output so far, but for what its ancestors account for. If the user has
// allowed that output to be written again, it stays covered. Otherwise every later start would need --allow-duplicates too.
func (l *lineage) rewind(checkpoints *savepoint.Checkpoints, allowDuplicates bool) {
	if allowDuplicates {
		l.rewoundAfter = checkpoints.Launch().GetRewoundAfter()
	} else if checkpoints.Launch() != nil {
		l.rewoundAfter = checkpoints.LastBegun()
	}
}

// coverOwn has a deployment account for what its job has written since its last rewind, up to a checkpoint.
func (l lineage) coverOwn(d *wire.Deploy, checkpoint uint64) {
	if checkpoint != 0 {
		d.Covered = append(d.Covered, &wire.Ancestor{JobId: d.JobId, Checkpoint: checkpoint, RewoundAfter: l.rewoundAfter})
	}
}

// endsOutput reports whether a snapshot's job published nothing after it. A stop that was cut short leaves its job running.
func endsOutput(s *savepoint.Snapshot) bool { return s.Stopped && s.Committed }

// stoppedWith reports whether the job was stopped with a savepoint, and has not run since. It reads the manifest, so no attempt may be running.
func (j *Job) stoppedWith(s *savepoint.Snapshot) bool {
	return endsOutput(s) && s.JobId == j.id && s.Checkpoint == j.checkpoints.NewestID()
}

// checkRewind has a deployment's sinks look for output that the job would write again, and for other jobs that write there.
func (j *Job) checkRewind(ctx context.Context, d *wire.Deploy, allowDuplicates bool) (err error) {
	d.CheckRewind = true
	d.AllowDuplicates = allowDuplicates
	d.Restarting, err = j.config.interruptedJobs(ctx)
	d.Restarting = slices.DeleteFunc(d.Restarting, func(id string) bool { return id == j.id })
	if fault.CodeOf(err) == fault.Unavailable {
		return err
	}
	return nil // a record that cannot be read hides none of the rest
}

// interruptedJobs returns those that may have no attempt just now, and will have one again.
func (c *Config) interruptedJobs(ctx context.Context) (ids []string, _ error) {
	if c.Reports == nil {
		records, err := c.Store.List(ctx)
		for _, r := range records {
			if r.Status.State == job.Restarting {
				ids = append(ids, r.Status.ID)
			}
		}
		return ids, err
	}
	reports, err := c.Reports(ctx, false)
	for _, r := range reports {
		if r.State == job.Restarting || r.State == job.Running && r.Recorded { // its node may just have died
			ids = append(ids, r.ID)
		}
	}
	return ids, err
}
