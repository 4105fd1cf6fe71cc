package savepoint

import (
	"context"
	"io"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/wire"
)

// Adopt carries out a plan: it stages a checkpoint of what is kept, which Complete
// makes the job's newest. Job describes the job. The runs of a snapshot from
// elsewhere are copied, so that the job needs it no more, and every byte of it is
// checked, even of what is dropped.
func (l *Ledger) Adopt(ctx context.Context, p *Plan, job *wire.Metadata) (*Snapshot, error) {
	id, err := l.begin(ctx, nil)
	if err != nil {
		return nil, err
	}
	m := proto.CloneOf(job)
	m.Checkpoint, m.TimeMillis = id, p.from.TimeMillis
	for _, o := range p.kept {
		m.Operators = append(m.Operators, proto.CloneOf(o))
	}
	s := l.checkpoint(m)
	if p.from.Kind != wire.Metadata_CHECKPOINT || p.from.Folder.parent() != l.folder {
		targets := map[string]Location{}
		for i, run := range s.runs() {
			from := run.File
			run.File = sharedRuns + RunName(l.Attempt(), id, "a"+strconv.Itoa(i))
			targets[from] = s.Folder.Join(run.File)
		}
		err = inParallel(ctx, p.from.runs(), func(ctx context.Context, run *wire.Run) error {
			if target, kept := targets[run.File]; kept {
				return copyRun(ctx, p.from.Folder.Join(run.File), target, run)
			}
			return streamRun(ctx, io.Discard, p.from.Folder.Join(run.File), run)
		})
		if err != nil {
			return nil, err
		}
	}
	return s, l.Stage(ctx, s)
}

// Lineage returns the ancestors of a job that is restored from s.
func (s *Snapshot) Lineage() []*wire.Ancestor {
	return append(slices.Clone(s.Ancestors), &wire.Ancestor{JobId: s.JobId, Checkpoint: s.Checkpoint})
}
