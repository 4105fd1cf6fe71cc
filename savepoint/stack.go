package savepoint

import (
	"context"
	"slices"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store"
)

// stack is the runs of one range of key groups, oldest first. The bottom one has
// every entry as it once was, and each of the others what changed after it.
type stack []*wire.Run

func groupsOf(run *wire.Run) keygroups.Range {
	return keygroups.Range{Start: int(run.GroupStart), End: int(run.GroupEnd)}
}

func (st stack) groups() keygroups.Range { return groupsOf(st[0]) }

// entriesOf counts the entries that a keyed state has in the stack's groups.
func (st stack) entriesOf(s *wire.State) (entries uint64) {
	for _, n := range s.Entries[st[0].GroupStart:st[0].GroupEnd] {
		entries += n
	}
	return entries
}

func stacksOf(o *wire.Operator) (stacks []stack) {
	for _, run := range o.GetRuns() {
		if !run.Changes || len(stacks) == 0 {
			stacks = append(stacks, nil)
		}
		stacks[len(stacks)-1] = append(stacks[len(stacks)-1], run)
	}
	return stacks
}

// stackOf returns an operator's stack for exactly some groups, or nil.
func (s *Snapshot) stackOf(uid string, groups keygroups.Range) stack {
	for _, st := range stacksOf(s.Operator(uid)) {
		if st.groups() == groups {
			return st
		}
	}
	return nil
}

func keyedStates(o *wire.Operator) (names []string) {
	for _, s := range o.GetStates() {
		if s.Key != nil {
			names = append(names, s.Name)
		}
	}
	return names
}

// CanBuildOn reports whether a subtask that is restored from s may write only its
// changes. That takes the same key groups and states: old runs may still hold a
// state that was dropped, and it must not come back under a new one of that name.
func (s *Snapshot) CanBuildOn(uid string, groups keygroups.Range, states []string) bool {
	return s.stackOf(uid, groups) != nil && slices.Equal(keyedStates(s.Operator(uid)), states)
}

// Read visits the entries that an operator's named states have in some key groups,
// in the order of group, state and key. It checks every byte that it reads, and
// that no entry is missing. An entry's State is an index into states.
func (s *Snapshot) Read(ctx context.Context, uid string, groups keygroups.Range, states []string, visit func(*store.Entry) error) error {
	work.stored.Store(s.KeyedEntries())
	defer countVisits(&visit)()
	o := s.Operator(uid)
	for _, st := range stacksOf(o) {
		if shared := groups.Intersect(st.groups()); shared.Len() > 0 {
			if err := s.readStack(ctx, o, st, shared, states, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// readStack visits the newest entry of each key. Deletions are among them only if st lacks its bottom run.
func (s *Snapshot) readStack(ctx context.Context, o *wire.Operator, st stack, groups keygroups.Range, states []string, visit func(*store.Entry) error) error {
	readers := make([]*runReader, len(st))
	for i, run := range st {
		readers[i] = &runReader{ctx: ctx, location: s.Folder.Join(run.File), run: run, groups: groups}
		defer readers[i].close()
	}
	if err := inParallel(ctx, readers, func(_ context.Context, r *runReader) error { return r.open() }); err != nil {
		return err
	}
	whole := !st[0].Changes
	for group := groups.Start; group < groups.End; group++ {
		for index, name := range states {
			state := o.State(name)
			if state.GetKey() == nil { // a run may still hold a state that the metadata has given up
				continue
			}
			found, err := mergeSections(readers, group, index, name, !whole, visit)
			if err != nil {
				return err
			}
			if whole && found != state.Entries[group] {
				return damaged(readers[len(st)-1].location, "state %q has %d entries in key group %d, and should have %d", name, found, group, state.Entries[group])
			}
		}
	}
	return nil
}

func mergeSections(readers []*runReader, group, index int, state string, withDeletions bool, visit func(*store.Entry) error) (found uint64, err error) {
	var sections []store.Cursor
	for _, r := range readers {
		if has, err := r.seek(group, index, state); err != nil {
			return 0, err
		} else if has {
			sections = append(sections, r)
		}
	}
	err = store.Merge(sections, func(e *store.Entry) error {
		if e.Deleted && !withDeletions {
			return nil
		}
		found++
		return visit(e)
	})
	return found, err
}
