package savepoint

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/wire"
)

func storedBytes(t *testing.T, folder Location) (total uint64) {
	check(t, filepath.WalkDir(folder.path, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			total += uint64(must(entry.Info()).Size())
		}
		return err
	}))
	return total
}

func TestRetainedCheckpointsAndSavepointsOutliveMergesAndSweeps(t *testing.T) {
	random, j := rand.New(rand.NewPCG(3, 3)), newJob(t, 3)
	history, saved, state := map[uint64]Entries{}, map[Location]Entries{}, Entries{"a/untouched": "1"}
	for i := range 120 {
		switch state = state.Change(random, []int{0, 1, 1, 2, 5, 60}[random.IntN(6)], 600); random.IntN(12) {
		case 0:
			saved[j.savepoint(state, wire.Metadata_NATIVE)] = state
		case 1: // one that fails once its runs are written
			id, _, err := j.Begin(background, Purpose{})
			check(t, err)
			must(WriteParts(j.ledger.folder, 1, id, nil, state))
			fallthrough
		default:
			j.checkpoint(state)
		}
		history[j.base.Checkpoint] = state
		if check(t, j.Tidy(background)); i%3 == 0 { // or the merges run on beside the next
			j.Wait()
		}
		for _, id := range j.ledger.record.Completed {
			mustHold(t, CheckpointFolder(j.ledger.folder, id), 1+random.IntN(testGroups), history[id])
		}
	}
	for folder, want := range saved {
		mustHold(t, folder, 2, want)
	}
	j.Wait()
	check(t, j.ledger.Sweep(background, nil))
	if got, needed := must(j.ledger.folder.Join(runsFolder).list(background)), must(j.ledger.neededRuns(background)); len(got) != len(needed) || j.started == 0 || j.warnings != nil {
		t.Fatalf("after %d merges and the warnings %v, %d runs are left and %d needed", j.started, j.warnings, len(got), len(needed))
	}
}

func TestStorageFollowsTheStateAndNotTheNumberOfCheckpoints(t *testing.T) {
	random, j := rand.New(rand.NewPCG(4, 4)), newJob(t, 1)
	full := j.checkpoint(randomEntries(random, 1500, 200)).NewBytes()
	names := make([]string, 0, len(j.state))
	for name := range j.state {
		names = append(names, name)
	}
	slices.Sort(names)
	for i := range 200 {
		next := j.state.Change(random, 0, 0)
		for range len(names) / 100 {
			next[names[random.IntN(len(names))]] = strings.Repeat("w", random.IntN(200))
		}
		s := j.checkpoint(next)
		if j.tidy(); s.NewBytes() > full/20 || storedBytes(t, j.ledger.folder) > 3*full || len(s.runs()) > 30*Subtasks {
			t.Fatalf("checkpoint %d wrote %d bytes, has %d runs, and %d bytes are stored; the state has %d", i, s.NewBytes(), len(s.runs()), storedBytes(t, j.ledger.folder), full)
		}
	}
	for range 2 { // the second takes up the merge of the first
		j.checkpoint(Entries{})
		j.tidy()
	}
	if left := storedBytes(t, j.ledger.folder); left > full/50 {
		t.Fatalf("%d bytes are stored for no state", left)
	}
}

func TestALostRunIsReplacedByAFullCheckpoint(t *testing.T) {
	random, j := rand.New(rand.NewPCG(5, 5)), newJob(t, 1)
	s := j.checkpoint(randomEntries(random, 50, 10))
	check(t, os.Remove(s.Folder.Join(s.runs()[0].File).path))
	want := j.state.Change(random, 1, 10)
	if mustHold(t, j.checkpoint(want).Folder, 1, want); len(j.warnings) != 1 || !errors.Is(j.warnings[0], ErrDamaged) {
		t.Fatalf("the warnings are %v", j.warnings)
	}
}

func TestAMergeThatFindsDamageLeadsToAFullCheckpoint(t *testing.T) {
	random, j := rand.New(rand.NewPCG(6, 6)), newJob(t, 1)
	s := j.checkpoint(Entries{}.Change(random, 100, 100))
	file := s.Folder.Join(s.runs()[0].File).path
	content := must(os.ReadFile(file))
	content[10] ^= 1
	check(t, os.WriteFile(file, content, 0o666))
	for len(j.warnings) == 0 {
		j.checkpoint(j.state.Change(random, 30, 100))
		j.tidy()
	}
	mustHold(t, j.checkpoint(j.state).Folder, 1, j.state)
}
