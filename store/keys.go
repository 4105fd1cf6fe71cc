package store

import (
	"slices"

	"github.com/weir-io/weir/store/table"
)

// Keys returns the sorted keys of a group that have any state that is not auxiliary. Call it only between keys.
func (s *Store) Keys(group int) ([]string, error) {
	var keys []string
	set := &s.main
	shard := group - s.config.Owned.Start
	for _, slot := range set.indexes[shard].appendSlots(nil, true) {
		row := set.at(slot.id())
		if slices.ContainsFunc(set.columns, func(c column) bool { return c.hasState(row) }) {
			s.scratch = set.appendKey(s.scratch[:0], row)
			keys = append(keys, string(s.scratch))
		}
	}
	if s.partial[shard] {
		err := newScan(s.view.runs, scanBytes).eachRow(group, false, func(row *table.Entry) error {
			if s.setProbeKey(shard, row.Key) == set && set.probe() == nil && s.hasState(row.Value) {
				keys = append(keys, string(set.key))
			}
			return nil
		})
		if err != nil {
			return nil, broken(err)
		}
	}
	slices.Sort(keys)
	return keys, nil
}

func (s *Store) hasState(encodedRow []byte) bool {
	in := decoder{rest: encodedRow}
	in.wakes()
	for len(in.rest) > 0 {
		t, _ := in.cell()
		if int(t) < len(s.readers) && s.readers[t].state != nil && !s.readers[t].state.Auxiliary {
			return true
		}
	}
	return false
}
