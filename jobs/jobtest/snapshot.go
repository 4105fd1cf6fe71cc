package jobtest

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store"
)

// Snapshot is a job's state at one moment, encoded as in a savepoint. It never
// changes, and can be restored any number of times.
type Snapshot struct {
	operators []*savedOperator
	drained   bool
}

type savedOperator struct {
	uid         string
	parallelism int
	watermark   int64
	states      []*savedState
	runs        []store.SavedRun
	mustLoad    bool // a store cannot use the runs as they are
}

type savedState struct {
	operator.Stored
	items []operator.Item  // sorted by id
	keyed store.SavedState // with counts for all the key groups
}

func (s *savedState) size() int {
	size := len(s.items)
	for _, count := range s.keyed.Counts {
		size += int(count)
	}
	return size
}

// operator returns the operator with a UID, or an empty one if the snapshot has none.
func (s *Snapshot) operator(uid string) *savedOperator {
	if i := slices.IndexFunc(s.operators, func(o *savedOperator) bool { return o.uid == uid }); i >= 0 {
		return s.operators[i]
	}
	return &savedOperator{watermark: operator.StartOfTime}
}

func (o *savedOperator) state(name string) *savedState {
	if i := slices.IndexFunc(o.states, func(s *savedState) bool { return s.Name == name }); i >= 0 {
		return o.states[i]
	}
	return new(savedState)
}

// Snapshot takes a snapshot. The job runs on.
func (j *Job) Snapshot() *Snapshot {
	j.t.Helper()
	a := j.attempt
	snapshot := &Snapshot{drained: a.drained}
	for _, n := range a.graph.Nodes {
		if !n.Stateful {
			continue
		}
		o := &savedOperator{uid: n.UID, watermark: operator.StartOfTime}
		for _, stored := range n.States {
			if stored.Kind != operator.TransactionsKind { // a test's sinks have no transactions
				o.states = append(o.states, &savedState{Stored: stored})
			}
		}
		snapshot.operators = append(snapshot.operators, o)
	}
	a.checkpoint++
	a.each(func(s *subtask) error { return snapshot.add(s, a.checkpoint) })
	j.check(a.err)
	return snapshot
}

// add takes one subtask's part. Nothing is in flight, so no barrier has to align.
func (s *Snapshot) add(from *subtask, checkpoint uint64) error {
	taken, err := from.chain.Snapshot(checkpoint, true)
	if err != nil {
		return err
	}
	if taken.Keyed != nil {
		defer taken.Keyed.Close()
		if err := s.operator(from.head.UID).addKeyed(from.chain, taken); err != nil {
			return err
		}
	}
	for _, part := range taken.Items {
		o := s.operator(part.UID)
		o.parallelism = from.chain.Parallelism
		switch state := o.state(part.State); {
		case state.Kind != operator.BroadcastKind || len(state.items) == 0:
			state.items = append(state.items, part.Items...)
			slices.SortFunc(state.items, func(a, b operator.Item) int { return cmp.Compare(a.ID, b.ID) })
		case !bytes.Equal(state.items[0].Value, part.Items[0].Value):
			return fmt.Errorf("broadcast state %q of operator %q differs between subtasks; change it only in the function given to UpdatedBy", part.State, part.UID)
		}
	}
	return nil
}

// addKeyed takes the subtasks in order.
func (o *savedOperator) addKeyed(from *operator.Chain, taken operator.Snapshot) error {
	if err := from.FinishSnapshot(); err != nil {
		return err
	}
	o.watermark = max(o.watermark, taken.Watermark)
	o.mustLoad = o.mustLoad || !taken.Attachable
	for _, part := range taken.Keyed.States {
		state := o.state(part.Name)
		part.Counts = append(state.keyed.Counts, part.Counts...)
		state.keyed = part
	}
	var files []store.File
	runs, err := taken.Keyed.Save(from.Context, func(write func(io.Writer) error) (string, error) {
		draft := store.NewMemory().Create()
		err := write(draft)
		file, _ := draft.Finish() // memory does not fail
		files = append(files, file)
		return "", err
	})
	for i, run := range runs {
		o.runs = append(o.runs, store.SavedRun{Run: run, File: files[i]})
	}
	return err
}

// saved is a snapshot as operators restore from it.
type saved struct{ *Snapshot }

func (s saved) Items(uid, state string) ([]operator.Item, int) {
	o := s.operator(uid)
	return o.state(state).items, o.parallelism
}

func (s saved) Watermark(uid string) int64 { return s.operator(uid).watermark }

func (s saved) Tables(uid string, groups keygroups.Range) (store.Tables, bool) {
	o := s.operator(uid)
	tables := store.Tables{Open: func() ([]store.SavedRun, error) { return o.runs, nil }, Checked: true}
	for _, state := range o.states {
		if keyed := state.keyed; keyed.Number > 0 {
			keyed.Counts = keyed.Counts[groups.Start:groups.End]
			tables.States = append(tables.States, keyed)
		}
	}
	return tables, !o.mustLoad
}

func (s saved) Entries(uid string, groups keygroups.Range, states []string, visit func(*store.Entry) error) error {
	o := s.operator(uid)
	shapes := make([]store.EntryShape, len(states))
	for i, name := range states {
		state := o.state(name)
		shapes[i] = store.EntryShape{Number: state.keyed.Number, Nested: state.Sub != nil}
	}
	return store.ReadEntries(o.runs, keygroups.NewSpace(keygroups.DefaultCount), groups, shapes, visit, func(int) error { return nil })
}
