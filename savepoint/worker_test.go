package savepoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint/objstorage"
	"github.com/weir-io/weir/store"
	"github.com/weir-io/weir/store/table"
)

// This file stands in for a worker. It writes rows by itself, as store/cell.go draws them.

// testStates are the keyed states of the test job. The first has the number 1.
var testStates = []string{"a", "b"}

// Held is what a worker knows of its last complete checkpoint. The zero value makes the next one full.
type Held struct {
	Entries Entries
	Runs    []*wire.Run
}

// HeldIn returns what a worker knows of a checkpoint with those entries.
func HeldIn(s *Snapshot, e Entries) Held { return Held{e, s.Operator("sum").Runs} }

func groupOf(key string) int {
	return keygroups.NewSpace(testGroups).Group(keygroups.Hash([]byte(key)))
}

// changedNames returns, in order, the entries of some key groups that differ.
func changedNames(groups keygroups.Range, before, now Entries) (names []string) {
	all := Entries{}
	maps.Copy(all, before)
	maps.Copy(all, now)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		old, had := before[name]
		value, has := now[name]
		if groups.Contains(groupOf(name[2:])) && (old != value || had != has) {
			names = append(names, name)
		}
	}
	return names
}

func appendSized(dst []byte, content string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(content))), content...)
}

// rowOf returns a key's row, and adds it to the tallies.
func rowOf(key string, now Entries, tallies []store.StateStats) *table.Entry {
	const tagShift = 5
	row := &table.Entry{Key: appendSized(binary.BigEndian.AppendUint32(nil, uint32(keygroups.Hash([]byte(key)))), key), Value: []byte{0}, Deleted: true}
	for i, state := range testStates {
		if value, has := now[state+"/"+key]; has {
			row.Value = appendSized(append(row.Value, byte(i+1)<<tagShift), value)
			row.Deleted = false
			tallies[i+1].Entries++
			tallies[i+1].Bytes += uint64(len(key) + len(value))
		}
	}
	return row
}

// writeTable writes the rows of the keys that some entries have.
func writeTable(job objstorage.Location, name string, groups keygroups.Range, names []string, now Entries) (*wire.Run, error) {
	const sectionBits = 3
	run := store.Run{Name: sharedRuns + name, Groups: groups, Stats: make([]store.StateStats, len(testStates)+1)}
	rows := [testGroups][]*table.Entry{}
	seen := map[string]bool{}
	for _, name := range names {
		if key := name[2:]; !seen[key] {
			seen[key] = true
			rows[groupOf(key)] = append(rows[groupOf(key)], rowOf(key, now, run.Stats))
		}
	}
	err := job.Join(runsFolder).Join(name).WriteFrom(background, func(out io.Writer) (err error) {
		w := table.NewWriter(out)
		for group := range rows {
			w.Begin(uint32(group)<<sectionBits, true)
			slices.SortFunc(rows[group], func(a, b *table.Entry) int { return bytes.Compare(a.Key, b.Key) })
			for _, row := range rows[group] {
				err = errors.Join(err, w.Add(row))
			}
		}
		written, finishErr := w.Finish()
		if finishErr == nil {
			run.Info = written.Info
		}
		return errors.Join(err, finishErr)
	})
	return describeRun(run), err
}

// keptRuns returns the runs that have some of a subtask's key groups, for those groups alone.
func keptRuns(runs []*wire.Run, owned keygroups.Range) (kept []*wire.Run) {
	for _, described := range runs {
		run := tableOf(described)
		run.Groups = run.Groups.Intersect(owned)
		if run.Groups.Len() > 0 {
			kept = append(kept, describeRun(run))
		}
	}
	return kept
}

func unkeyedParts() []*wire.Operator {
	return []*wire.Operator{
		{Uid: "in", States: []*wire.State{{Name: "splits", Items: []*wire.Item{{Id: "x/2.csv"}, {Id: "1.csv"}}}}},
		{Uid: "out", States: []*wire.State{{Name: "transactions", Items: []*wire.Item{{Id: "1"}}}}},
	}
}

// keyedPart counts a subtask's entries. It has no runs yet.
func keyedPart(owned keygroups.Range, now Entries) *wire.Operator {
	part := &wire.Operator{Uid: "sum", AttachableStates: uint32(len(testStates))}
	for i, state := range testStates {
		counts := make([]uint64, testGroups)
		for name := range now {
			if key, isOwn := strings.CutPrefix(name, state+"/"); isOwn {
				counts[groupOf(key)]++
			}
		}
		part.States = append(part.States, &wire.State{Name: state, Number: uint32(i + 1), FirstGroup: uint32(owned.Start), Entries: counts[owned.Start:owned.End]})
	}
	return part
}

// WriteParts is a worker's share of a checkpoint. Each subtask adds a table of what has changed, or replaces its tables once it has several.
func WriteParts(job objstorage.Location, attempt, id uint64, held Held, now Entries) ([]*wire.Operator, error) {
	const mostRuns = 4
	parts := unkeyedParts()
	for subtask := range Subtasks {
		owned := keygroups.NewSpace(testGroups).Owned(subtask, Subtasks)
		part := keyedPart(owned, now)
		before := held.Entries
		part.Runs = keptRuns(held.Runs, owned)
		if len(part.Runs) == mostRuns {
			part.Runs = nil
			before = nil
		}
		if names := changedNames(owned, before, now); len(names) > 0 {
			run, err := writeTable(job, runName(attempt, id, fmt.Sprint("s", subtask)), owned, names, now)
			if err != nil {
				return nil, err
			}
			part.Runs = append(part.Runs, run)
		}
		parts = append(parts, part)
	}
	return parts, nil
}
