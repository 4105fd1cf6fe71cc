package savepoint

import (
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/wire"
)

// Adopt carries out a plan: it copies what is kept into the job's first
// checkpoint, so that the job needs its parent's snapshot no more. It checks
// every byte of that snapshot, even of what is dropped. Job describes the new job.
func (l *Ledger) Adopt(p *Plan, job *wire.Metadata) (*Snapshot, error) {
	id, err := l.Begin()
	if err != nil {
		return nil, err
	}
	m := proto.CloneOf(job)
	m.Checkpoint, m.TimeMillis, m.Operators = id, p.from.TimeMillis, p.kept
	if err := copyRuns(&Snapshot{Metadata: m, Folder: p.from.Folder}, CheckpointFolder(l.folder, id), false); err != nil {
		return nil, err
	}
	for _, o := range p.from.Operators {
		if len(operatorOf(p.kept, o.Uid).GetRuns()) > 0 {
			continue
		}
		for _, run := range o.Runs {
			if err := copyRun(io.Discard, p.from.Folder, run); err != nil {
				return nil, err
			}
		}
	}
	return l.Complete(m)
}

// Lineage returns the ancestors of a job that is restored from s.
func (s *Snapshot) Lineage() []*wire.Ancestor {
	return append(slices.Clone(s.Ancestors), &wire.Ancestor{JobId: s.JobId, Checkpoint: s.Checkpoint})
}
