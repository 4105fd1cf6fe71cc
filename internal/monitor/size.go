package monitor

import (
	"cmp"
	"slices"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint"
)

// StateSize returns the job's state as of a checkpoint, which may be nil, laid out as the attempt runs it.
func (m *Attempt) StateSize(keyGroups int, newest *savepoint.Snapshot) job.StateSize {
	if newest != nil && int(newest.KeyGroups) != keyGroups { // a version on probation has other groups
		newest = nil
	}
	size := stateSize(m.declared.Operators, keyGroups, newest)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range m.workers {
		for _, p := range w.latest.GetSubtasks() {
			v := m.declared.Vertices[p.Vertex]
			i := slices.IndexFunc(size.Operators, func(o job.OperatorSize) bool { return o.UID == v.Uid && len(o.Groups) > 0 })
			if i < 0 {
				continue
			}
			owned := keygroups.NewSpace(keyGroups).Owned(int(p.Index), int(v.Parallelism))
			for offset, records := range p.ByGroup {
				size.Operators[i].Groups[owned.Start+offset].Records = records
			}
		}
	}
	return size
}

// SnapshotSize returns the state in a snapshot, laid out as it was when that was taken.
func SnapshotSize(s *savepoint.Snapshot) job.StateSize {
	return stateSize(s.Operators, int(s.KeyGroups), s)
}

// stateSize takes the counts from a checkpoint, which may be nil.
func stateSize(operators []*wire.Operator, keyGroups int, counted *savepoint.Snapshot) job.StateSize {
	size := job.StateSize{KeyGroups: keyGroups, Operators: []job.OperatorSize{}}
	if counted != nil {
		size.Checkpoint = counted.Checkpoint
	}
	for _, o := range operators {
		if len(o.States) > 0 {
			size.Operators = append(size.Operators, operatorSize(o, keyGroups, counted))
		}
	}
	return size
}

func operatorSize(o *wire.Operator, keyGroups int, counted *savepoint.Snapshot) job.OperatorSize {
	size := job.OperatorSize{UID: o.Uid, Name: o.Name, Parallelism: int(o.Parallelism), Groups: []job.Group{}}
	if slices.ContainsFunc(o.States, func(s *wire.State) bool { return s.Key != nil }) {
		for group := range keyGroups {
			size.Groups = append(size.Groups, job.Group{Subtask: keygroups.NewSpace(keyGroups).Owner(group, size.Parallelism)})
		}
	}
	for _, declared := range o.States {
		stored := cmp.Or(counted.State(o.Uid, declared.Name), new(wire.State))
		size.States = append(size.States, job.StateEntries{Name: declared.Name, Kind: declared.Kind.Name(), Entries: stored.Count()})
		size.Entries += stored.Count()
		size.Bytes += counted.StateBytes(o.Uid, declared.Name)
		for group, entries := range stored.Entries[:min(len(stored.Entries), len(size.Groups))] {
			size.Groups[group].Entries += entries
		}
	}
	return size
}
