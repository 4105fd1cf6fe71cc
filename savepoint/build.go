package savepoint

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
)

// Build writes a canonical savepoint in a new folder inside parent, or leaves none. The
// metadata has all but the keyed entries. Those are in the sorter, which numbers
// operators and states as the metadata lists them.
func Build(ctx context.Context, parent Location, m *wire.Metadata, committed bool, entries *Sorter) (folder Location, err error) {
	e, err := NewExport(ctx, parent, m.JobId, wire.Metadata_CANONICAL, m.Stopped)
	if err != nil {
		return folder, err
	}
	m.Kind, m.HashVersion = e.kind, keygroups.HashVersion
	e.saved = &Snapshot{Metadata: m, Folder: e.Folder}
	// A savepoint's runs lie beside its metadata, one level above a job's.
	err = entries.writeRuns(ctx, m, e.Folder, func(part string) string { return "../" + RunName(0, m.Checkpoint, part) })
	for _, run := range e.saved.runs() {
		run.File = path.Base(run.File)
	}
	if err == nil {
		err = checkMetadata(m)
	}
	if err == nil {
		err = e.Write(ctx)
	}
	if err == nil && committed {
		err = e.Seal(ctx)
	}
	if err != nil {
		e.Discard(context.WithoutCancel(ctx))
		return folder, fmt.Errorf("cannot write a savepoint in %s: %w", parent, err)
	}
	return e.Folder, nil
}

// writeRuns gives the operators new runs and entry counts. Each subtask gets a run,
// so that a job of the same parallelism can build on them.
func (s *Sorter) writeRuns(ctx context.Context, m *wire.Metadata, job Location, name func(part string) string) error {
	r := &runSeries{ctx: ctx, operators: m.Operators, job: job, name: name}
	for i, o := range m.Operators {
		o.Runs = nil
		for _, state := range o.States {
			if state.Key != nil {
				state.Entries = make([]uint64, s.space.Count())
			}
		}
		parallelism := min(max(int(o.Parallelism), 1), s.space.Count())
		for subtask := 0; subtask < parallelism && len(keyedStates(o)) > 0; subtask++ {
			r.due = append(r.due, dueRun{i, s.space.Owned(subtask, parallelism)})
		}
	}
	defer r.discard()
	err := s.Each(ctx, r.add)
	for err == nil && (r.writer != nil || len(r.due) > 0) {
		err = r.advance()
	}
	return err
}

type dueRun struct {
	operator int
	groups   keygroups.Range
}

// runSeries writes runs one after another, empty ones too.
type runSeries struct {
	ctx       context.Context
	operators []*wire.Operator
	job       Location
	name      func(part string) string
	due       []dueRun
	written   int

	dueRun
	writer  *RunWriter
	numbers []int // of the operator's states, among its keyed ones
}

func (r *runSeries) add(e *Sorted) error {
	for r.writer == nil || r.operator != e.Operator || !r.groups.Contains(e.Group) {
		if r.writer == nil && len(r.due) == 0 {
			return fmt.Errorf("no run takes key group %d of operator number %d", e.Group, e.Operator)
		}
		if err := r.advance(); err != nil {
			return err
		}
	}
	r.operators[e.Operator].States[e.State].Entries[e.Group]++
	e.State = r.numbers[e.State]
	return r.writer.Add(&e.Entry)
}

// advance finishes the run in hand, and begins the next if there is one.
func (r *runSeries) advance() (err error) {
	if r.writer != nil {
		run, err := r.writer.Finish()
		if r.discard(); err != nil {
			return err
		}
		r.operators[r.operator].Runs = append(r.operators[r.operator].Runs, run)
	}
	if len(r.due) == 0 {
		return nil
	}
	r.dueRun, r.due, r.numbers = r.due[0], r.due[1:], nil
	o := r.operators[r.operator]
	states := keyedStates(o)
	for _, state := range o.States {
		r.numbers = append(r.numbers, slices.Index(states, state.Name))
	}
	r.written++
	r.writer, err = CreateRun(r.ctx, r.job, r.name("g"+strconv.Itoa(r.written)), r.groups, states, false)
	return err
}

func (r *runSeries) discard() {
	if r.writer != nil {
		r.writer.Discard()
		r.writer = nil
	}
}
