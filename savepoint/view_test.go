package savepoint

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store"
)

// readInParts reads the keyed state as subtasks with some number of key groups would.
func readInParts(t *testing.T, s *Snapshot, keyGroups, parallelism int) Entries {
	space := keygroups.NewSpace(keyGroups)
	states := keyedStates(s.Operator("sum"))
	got := Entries{}
	for subtask := range parallelism {
		owned := space.Owned(subtask, parallelism)
		check(t, s.InKeyGroups(keyGroups).Read(background, "sum", owned, states, func(e *store.Entry) error {
			name := states[e.State] + "/" + string(e.Key)
			if _, twice := got[name]; twice || e.Group != space.Group(keygroups.Hash(e.Key)) || !owned.Contains(e.Group) {
				t.Fatalf("subtask %d got %q in group %d; read before: %t", subtask, name, e.Group, twice)
			}
			got[name] = string(e.Value)
			return nil
		}))
	}
	return got
}

func TestASnapshotIsReadInAnyNumberOfKeyGroups(t *testing.T) {
	want := randomEntries(rand.New(rand.NewPCG(1, 2)), 300, 20)
	s := newJob(t, 1).checkpoint(want)
	stored := int(s.KeyGroups)
	for _, keyGroups := range []int{3, stored / 2, stored, stored + 1, 3 * stored / 2, 8 * stored} {
		if got := readInParts(t, s, keyGroups, 3); !maps.Equal(got, want) {
			t.Errorf("in %d key groups it has %d entries, want %d", keyGroups, len(got), len(want))
		}
	}
}

func TestOnlyTheChangesAreReadOfACheckpointThatBuildsOnAnother(t *testing.T) {
	j := newJob(t, 3)
	first := j.checkpoint(Entries{"a/same": "1", "a/changed": "1", "a/deleted": "1"})
	second := j.checkpoint(Entries{"a/same": "1", "a/changed": "2", "a/added": "3"})
	changes := second.Since(first)
	if got := readInParts(t, changes, 7, 2); !second.BuildsOn(first, "sum") || !maps.Equal(got, Entries{"a/changed": "2", "a/added": "3"}) {
		t.Errorf("the changes are %v", got)
	}
	keys := map[string]bool{}
	check(t, changes.InKeyGroups(7).ChangedKeys(background, "sum", keygroups.Range{End: 7}, func(key []byte) error {
		keys[string(key)] = true
		return nil
	}))
	if !maps.Equal(keys, map[string]bool{"changed": true, "deleted": true, "added": true}) {
		t.Errorf("the changed keys are %v", keys)
	}

	j.savepoint(Entries{"a/same": "1"}, wire.Metadata_CANONICAL)
	if rewritten := must(j.checkpoints.Newest(background)); rewritten.BuildsOn(second, "sum") {
		t.Error("a checkpoint that has no tombstones passes for one that builds on an earlier one")
	}
}

func TestAHeadStartsSavepointOutlivesSweepsAndEndsWithJustTheLastRuns(t *testing.T) {
	j := newJob(t, 1)
	head := &HeadStart{Export: must(NewExport(background, temporary(t), "0123456789abcdef", wire.Metadata_NATIVE, true))}
	defer j.checkpoints.PinExport(head.Export)()
	check(t, j.checkpoints.AddExport(background, head.Export.Folder.String()))
	must(head.Cover(background, j.checkpoint(Entries{"a/k": "1"})))
	j.savepoint(Entries{"a/k": "2"}, wire.Metadata_CANONICAL) // which replaces the runs that are covered
	must(head.Cover(background, must(j.checkpoints.Newest(background))))
	j.sweep()

	want := Entries{"a/k": "2", "a/later": "3"}
	id, _, err := j.Begin(background, Purpose{Export: head.Export, Final: true, HeadStart: head})
	check(t, err)
	parts := must(WriteParts(j.checkpoints.Folder(), j.checkpoints.Attempt(), id, Held{j.state, j.runs}, want))
	last := j.complete(must(j.Assemble(id, 0, false, parts)), want)
	check(t, head.Export.Write(background))
	mustHold(t, head.Export.Folder, 2, want)
	if files := must(head.Export.Folder.List(background)); len(files) != len(last.runs())+1 {
		t.Errorf("the savepoint has %q, and needs %q", files, last.runNames())
	}
}
