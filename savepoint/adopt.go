package savepoint

import (
	"context"
	"io"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/wire"
)

// Adopt stages a checkpoint of what a plan keeps of a snapshot, which Complete
// makes the job's newest. Job describes the job. The runs of a snapshot from
// elsewhere are copied, so that the job needs it no more, and every byte of it is
// checked, even of what is dropped.
func (l *Ledger) Adopt(ctx context.Context, from *Snapshot, kept []*wire.Operator, job *wire.Metadata) (*Snapshot, error) {
	id, err := l.begin(ctx, nil)
	if err != nil {
		return nil, err
	}
	m := proto.CloneOf(job)
	m.Checkpoint, m.TimeMillis = id, from.TimeMillis
	for _, o := range kept {
		m.Operators = append(m.Operators, proto.CloneOf(o))
	}
	s := l.checkpoint(m)
	if from.Kind != wire.Metadata_CHECKPOINT || from.Folder.parent() != l.folder {
		targets := map[string]Location{}
		for i, run := range s.runs() {
			source := run.File
			run.File = sharedRuns + RunName(l.Attempt(), id, "a"+strconv.Itoa(i))
			targets[source] = s.Folder.Join(run.File)
		}
		err = inParallel(ctx, from.runs(), func(ctx context.Context, run *wire.Run) error {
			if target, needed := targets[run.File]; needed {
				return copyRun(ctx, from.Folder.Join(run.File), target, run)
			}
			return streamRun(ctx, io.Discard, from.Folder.Join(run.File), run)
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
