package node

import (
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/manifest"
)

// lineage says whose output a version's state accounts for, so that sinks can refuse to write it again.
type lineage struct {
	ancestors []*wire.Ancestor
	// rewoundAfter is as in wire.Metadata. A rewind keeps the job's id and its checkpoints count on, so nothing else tells which were given up.
	rewoundAfter uint64
}

func (b *beginning) lineage(allowDuplicates bool) lineage {
	switch {
	case b.from == nil:
		return lineage{}
	case b.continued:
		return lineage{b.from.Ancestors, b.from.RewoundAfter}
	}
	l := lineage{ancestors: b.from.Lineage()}
	if b.resumed {
		l.rewind(b.holder, allowDuplicates)
	}
	return l
}

// rewind gives up the job's output so far, but for what its ancestors account for.
// With consent to write it again no more is given up than before, or every later start would need that consent too.
func (l *lineage) rewind(ledger *manifest.Manifest, allowDuplicates bool) {
	if l.rewoundAfter = ledger.Launch().GetRewoundAfter(); !allowDuplicates {
		l.rewoundAfter = ledger.LastBegun()
	}
}

// coverOwn has a deployment account for what its job has written since its last rewind, up to a checkpoint.
func (l lineage) coverOwn(d *wire.Deploy, checkpoint uint64) {
	d.Covered = append(d.Covered, &wire.Ancestor{JobId: d.JobId, Checkpoint: checkpoint, RewoundAfter: l.rewoundAfter})
}

// endsOutput reports whether a snapshot's job published nothing after it. A stop that was cut short leaves its job running.
func endsOutput(s *savepoint.Snapshot) bool { return s.Stopped && s.Committed }

// stoppedWith reports whether the job was stopped with a savepoint, and has not run since. It reads the ledger, so no attempt may be running.
func (j *Job) stoppedWith(s *savepoint.Snapshot) bool {
	return endsOutput(s) && s.JobId == j.id && s.Checkpoint == j.ledger.NewestID()
}

// checkRewind has a deployment's sinks look for output that the job would write again, and for other jobs that write there.
func (j *Job) checkRewind(d *wire.Deploy, allowDuplicates bool) {
	d.CheckRewind, d.AllowDuplicates = true, allowDuplicates
	others, _ := statuses(j.site) // a record that cannot be read hides none of the rest
	for _, other := range others {
		if other.ID != j.id && other.State == Restarting {
			d.Restarting = append(d.Restarting, other.ID)
		}
	}
}
