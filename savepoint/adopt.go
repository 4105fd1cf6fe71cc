package savepoint

import (
	"context"
	"io"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store"
)

// Adopt stages a checkpoint of what a plan keeps of a snapshot, which Complete
// makes the job's newest. Job describes the job. The runs of a snapshot from
// elsewhere are copied or linked, so that the job needs it no more, and every byte of it is
// checked, even of what is dropped. If the job has another number of key groups,
// the entries are sorted anew, with the help of the scratch folder.
func (l *Ledger) Adopt(ctx context.Context, from *Snapshot, kept []*wire.Operator, job *wire.Metadata, scratch string) (*Snapshot, error) {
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
	switch {
	case m.KeyGroups != from.KeyGroups:
		err = l.regroup(ctx, from, s, scratch)
	case from.Kind != wire.Metadata_CHECKPOINT || from.Folder.parent() != l.folder:
		names, targets := map[string]string{}, map[string]Location{}
		for i, run := range s.runs() {
			names[run.File] = sharedRuns + runName(l.Attempt(), id, "a"+strconv.Itoa(i))
			targets[run.File] = s.Folder.Join(names[run.File])
		}
		s.renameRuns(func(file string) string { return names[file] })
		s.Checked, err = true, from.copyOrCheckRuns(ctx, targets)
	default:
		s.Checked = from.Checked
	}
	if err != nil {
		return nil, err
	}
	return s, l.Stage(ctx, s)
}

// copyOrCheckRuns reads every byte of every run, and copies those that have a target. On a disk it
// links them if it can, unless they are a canonical savepoint's, which shares its storage with no job.
func (s *Snapshot) copyOrCheckRuns(ctx context.Context, targets map[string]Location) error {
	return inParallel(ctx, s.runs(), func(ctx context.Context, run *wire.Run) error {
		source := s.Folder.Join(run.File)
		target, needed := targets[run.File]
		mayLink := s.Folder.onDisk() && s.Kind != wire.Metadata_CANONICAL && target.storage == source.storage
		if needed && (!mayLink || target.storage.link(ctx, source.path, target.path) != nil) {
			return copyRun(ctx, source.inPassing(), target, run)
		}
		return streamRun(ctx, io.Discard, source, run) // and so a link to it, but damage is laid to the snapshot
	})
}

// regroup writes the runs of a checkpoint that has other key groups than the snapshot that it is made from.
func (l *Ledger) regroup(ctx context.Context, from, into *Snapshot, scratch string) error {
	if err := from.copyOrCheckRuns(ctx, nil); err != nil {
		return err
	}
	sorter := NewSorter(int(into.KeyGroups), scratch)
	defer sorter.Close()
	for i, o := range into.Operators {
		var names []string
		var shapes []store.EntryShape
		for _, state := range o.States {
			names, shapes = append(names, state.Name), append(shapes, ShapeOf(state))
		}
		err := from.Read(ctx, o.Uid, keygroups.Range{End: int(from.KeyGroups)}, names, func(e *store.Entry) error {
			return sorter.Add(&Sorted{Entry: *e, Operator: i}, shapes[e.State])
		})
		if err != nil {
			return err
		}
	}
	return sorter.writeRuns(ctx, into.Metadata, l.folder, func(part string) string { return runName(l.Attempt(), into.Checkpoint, part) })
}

// Lineage returns the ancestors of a job that is restored from s.
func (s *Snapshot) Lineage() []*wire.Ancestor {
	return append(slices.Clone(s.Ancestors), &wire.Ancestor{JobId: s.JobId, Checkpoint: s.Checkpoint, RewoundAfter: s.RewoundAfter})
}
