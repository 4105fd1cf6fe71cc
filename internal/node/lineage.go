package node

import (
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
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
func (l *lineage) rewind(ledger *savepoint.Ledger, allowDuplicates bool) {
	if l.rewoundAfter = ledger.Launch().GetRewoundAfter(); !allowDuplicates {
		l.rewoundAfter = ledger.LastBegun()
	}
}

// coverOwn has a deployment account for what its job has written since its last rewind, up to a checkpoint.
func (l lineage) coverOwn(d *wire.Deploy, checkpoint uint64) {
	d.Covered = append(d.Covered, &wire.Ancestor{JobId: d.JobId, Checkpoint: checkpoint, RewoundAfter: l.rewoundAfter})
}
