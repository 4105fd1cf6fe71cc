package savepoint

import (
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
)

// rescaledJob returns a job that was restored from one table, which each of its subtasks lists for its own key groups.
func rescaledJob(t *testing.T) (_ *job, shared *wire.Run) {
	j := newJob(t, 1)
	e := Entries{}.Change(rand.New(rand.NewPCG(9, 9)), 400, 400)
	all := keygroups.Range{End: testGroups}
	id, _, err := j.Begin(background, Purpose{})
	check(t, err)
	part := keyedPart(all, e)
	shared = must(writeTable(j.checkpoints.Folder(), runName(1, id, "s0"), all, changedNames(all, nil, e), e))
	part.Runs = []*wire.Run{shared}
	j.complete(must(j.Assemble(id, 0, false, append(unkeyedParts(), part))), e)
	if s := j.checkpoint(e); len(s.Operator("sum").Runs) != Subtasks || len(s.runs()) != 1 {
		t.Fatalf("the checkpoint lists %v", s.Operator("sum").Runs)
	}
	return j, shared
}

func TestAFileThatIsListedSeveralTimesCountsOnce(t *testing.T) {
	j, shared := rescaledJob(t)
	s := j.base
	var wantBytes uint64
	for name, value := range j.state {
		if name[0] == 'a' {
			wantBytes += uint64(len(name[2:]) + len(value))
		}
	}
	summary := s.Summarize()
	if got := s.StateBytes("sum", "a"); summary.Runs != 1 || summary.Bytes != shared.Size || got+1 < wantBytes || got > wantBytes {
		t.Errorf("it has %d runs of %d bytes, want one of %d, and a state of %d bytes, want %d", summary.Runs, summary.Bytes, shared.Size, got, wantBytes)
	}
	if metadata := storedBytes(t, s.Folder); s.NewBytes() != metadata || s.Bytes() != metadata+shared.Size {
		t.Errorf("%d of its %d bytes are new, and its metadata has %d", s.NewBytes(), s.Bytes(), metadata)
	}
	before := WorkDone()
	check(t, s.Verify(background))
	if checked := WorkDone().Bytes - before.Bytes; checked != shared.Size {
		t.Errorf("verifying it checked %d bytes, want %d", checked, shared.Size)
	}
}

func TestAFileThatIsListedSeveralTimesIsSavedAndAdoptedOnce(t *testing.T) {
	j, _ := rescaledJob(t)
	want := j.state
	folder := j.savepoint(want, wire.Metadata_NATIVE)
	saved := must(Open(background, folder))
	if files := must(folder.List(background)); !slices.Equal(files, []string{saved.runNames()[0], committedFile, metadataFile}) {
		t.Errorf("the savepoint has %q", files)
	}
	for parallelism := 1; parallelism <= testGroups; parallelism++ {
		mustHold(t, folder, parallelism, want)
	}
	if got := entriesIn(t, must(regrouped(t, newJob(t, 1).checkpoints, saved, saved.Operators, 5))); !maps.Equal(got, want) {
		t.Errorf("in other key groups it has %d entries, want %d", len(got), len(want))
	}

	restored := newJob(t, 1)
	adopted := restored.adopt(saved, saved.Operators)
	if files := must(restored.checkpoints.Folder().Join(runsFolder).List(background)); len(files) != 1 {
		t.Errorf("the restored job has %q", files)
	}
	check(t, Dispose(background, folder))
	if _, err := os.Stat(folder.String()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the savepoint's folder is left: %v", err)
	}
	mustHold(t, adopted.Folder, 2, want)
}

func TestAFileIsSweptOnlyOnceNoSubtaskListsIt(t *testing.T) {
	j, shared := rescaledJob(t)
	for subtask := range Subtasks {
		// The subtask deletes its keys and merges its tables, so the file keeps rows that no longer count.
		owned := keygroups.NewSpace(testGroups).Owned(subtask, Subtasks)
		j.state = maps.Clone(j.state)
		maps.DeleteFunc(j.state, func(name, _ string) bool { return owned.Contains(groupOf(name[2:])) })
		j.runs = slices.DeleteFunc(slices.Clone(j.runs), func(run *wire.Run) bool { return groupsOf(run) == owned })
		s := j.checkpoint(j.state)
		j.sweep()
		mustHold(t, s.Folder, 2, j.state)
		if _, err := os.Stat(s.Folder.Join(shared.File).String()); (err == nil) != (subtask < Subtasks-1) {
			t.Fatalf("after subtask %d gave the file up, looking for it gave: %v", subtask, err)
		}
	}
}
