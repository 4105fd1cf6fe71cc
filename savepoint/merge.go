package savepoint

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir-io/weir/internal/wire"
)

// merge makes one run of the newest few in a stack, beside the checkpoints. The
// first checkpoint to be assembled after it has finished lists the result in their place.
type merge struct {
	uid    string
	inputs stack
	name   string
	cancel context.CancelFunc

	done   chan struct{}
	output *wire.Run // these two are set before done is closed
	err    error
}

func (m *merge) finished() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}

// position returns where in a stack the merge's inputs begin, or -1.
func (m *merge) position(st stack) int {
	return slices.IndexFunc(st, func(run *wire.Run) bool { return run.File == m.inputs[0].File })
}

func (m *merge) apply(st stack) stack {
	at := m.position(st)
	if at < 0 || !m.finished() || m.err != nil {
		return st
	}
	return slices.Concat(st[:at], stack{m.output}, st[at+len(m.inputs):])
}

// reviewMerges forgets those that have failed, and those whose inputs the base no longer lists.
func (s *Series) reviewMerges() {
	s.merges = slices.DeleteFunc(s.merges, func(m *merge) bool {
		switch {
		case m.position(s.base.stackOf(m.uid, m.inputs.groups())) < 0:
			m.cancel()
			<-m.done
		case !m.finished() || m.err == nil:
			return false
		case errors.Is(m.err, ErrDamaged):
			s.distrust(m.err)
		default:
			s.warn(fmt.Errorf("merging the runs of operator %q: %w", m.uid, m.err))
		}
		s.ledger.untidy = s.ledger.untidy || m.err != nil
		return true
	})
}

func (s *Series) startMerges(ctx context.Context) {
	for _, o := range s.base.Operators {
		for _, st := range stacksOf(o) {
			free := 0
			for _, m := range s.merges {
				if at := m.position(st); at >= 0 {
					free = max(free, at+len(m.inputs))
				}
			}
			if from := st.mergeFrom(free, liveEntries(o, st)); from < len(st)-1 {
				s.startMerge(ctx, o, st[from:])
			}
		}
	}
}

func (s *Series) startMerge(ctx context.Context, o *wire.Operator, inputs stack) {
	s.started++
	base, lane := s.base, s.lanes[0]
	if inputs[0].Changes {
		lane = s.lanes[1]
	}
	m := &merge{uid: o.Uid, inputs: inputs, name: RunName(s.ledger.Attempt(), base.Checkpoint, fmt.Sprint("m", s.started)), done: make(chan struct{})}
	ctx, m.cancel = context.WithCancel(ctx)
	s.merges = append(s.merges, m)
	s.background.Go(func() {
		defer close(m.done)
		defer m.cancel()
		select {
		case lane <- struct{}{}:
			m.output, m.err = base.mergeRuns(ctx, s.ledger.folder, m.name, o, inputs)
			<-lane
		case <-ctx.Done():
			m.err = ctx.Err()
		}
	})
}

func (s *Snapshot) mergeRuns(ctx context.Context, job Location, name string, o *wire.Operator, inputs stack) (*wire.Run, error) {
	states := keyedStates(o)
	w, err := CreateRun(ctx, job, name, inputs.groups(), states, inputs[0].Changes)
	if err != nil {
		return nil, err
	}
	defer w.Discard()
	if err := s.readStack(ctx, o, inputs, inputs.groups(), states, w.Add); err != nil {
		return nil, err
	}
	return w.Finish()
}

// mergeFrom returns the first of the newest runs that should be merged, or the
// stack's length. It leaves alone those before free.
//
// All are merged once the changes weigh three quarters of the bottom run, or half
// of what is stored is dead. That keeps storage under three times the state even
// during the merge. Before that, sixteen or more are merged once the oldest of them
// is small beside the rest, which keeps a restore's streams few.
func (st stack) mergeFrom(free int, live uint64) int {
	const fewest = 16
	from, above, entries := len(st), uint64(0), uint64(0)
	for i := len(st) - 1; i >= free; i-- {
		for _, tally := range st[i].Tallies {
			entries += tally.Entries
		}
		if i == 0 && (4*above >= 3*st[0].Size || entries > 2*live) || len(st)-i >= fewest && 4*st[i].Size <= above {
			from = i
		}
		above += st[i].Size
	}
	return from
}

func liveEntries(o *wire.Operator, st stack) (live uint64) {
	for _, s := range o.States {
		if s.Key != nil {
			live += st.entriesOf(s)
		}
	}
	return live
}
