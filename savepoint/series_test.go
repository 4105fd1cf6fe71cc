package savepoint

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/objstorage"
)

func storedBytes(t *testing.T, folder objstorage.Location) (total uint64) {
	check(t, filepath.WalkDir(folder.String(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			total += uint64(must(entry.Info()).Size())
		}
		return err
	}))
	return total
}

func TestRetainedCheckpointsAndSavepointsOutliveSweeps(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	j := newJob(t, 3)
	history := map[uint64]Entries{}
	saved := map[objstorage.Location]Entries{}
	state := Entries{"a/untouched": "1"}
	for range 120 {
		state = state.Change(random, []int{0, 1, 1, 2, 5, 60}[random.IntN(6)], 600)
		switch random.IntN(12) {
		case 0:
			saved[j.savepoint(state, wire.Metadata_NATIVE)] = state
		case 1: // one that fails once its runs are written
			id, _, err := j.Begin(background, Purpose{})
			check(t, err)
			must(WriteParts(j.checkpoints.Folder(), 1, id, Held{}, state))
			fallthrough
		default:
			j.checkpoint(state)
		}
		history[j.base.Checkpoint] = state
		j.sweep()
		for _, id := range j.checkpoints.Retained() {
			mustHold(t, CheckpointFolder(j.checkpoints.Folder(), id), 1+random.IntN(testGroups), history[id])
		}
	}
	for folder, want := range saved {
		mustHold(t, folder, 2, want)
	}
	if got, needed := must(j.checkpoints.Folder().Join(runsFolder).List(background)), must(j.checkpoints.neededRuns(background)); len(got) != len(needed) || j.warnings != nil {
		t.Fatalf("after the warnings %v, %d runs are left and %d needed", j.warnings, len(got), len(needed))
	}
}

func TestStorageFollowsTheStateAndNotTheNumberOfCheckpoints(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	j := newJob(t, 1)
	full := j.checkpoint(randomEntries(random, 1500, 200)).NewBytes()
	if s := j.checkpoint(j.state.Change(random, 15, 100)); s.NewBytes() > full/20 || s.Bytes() < full {
		t.Fatalf("a small change wrote %d of %d bytes; the state has %d", s.NewBytes(), s.Bytes(), full)
	}
	for range 20 {
		s := j.checkpoint(j.state.Change(random, 15, 100))
		j.sweep()
		j.mustStoreOnly(s)
	}
	j.state = nil
	j.runs = nil
	j.checkpoint(Entries{})
	j.sweep()
	if left := storedBytes(t, j.checkpoints.Folder()); left > full/50 {
		t.Fatalf("%d bytes are stored for no state", left)
	}
}

func TestALostRunIsReplacedByAFullCheckpoint(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	j := newJob(t, 1)
	s := j.checkpoint(randomEntries(random, 50, 10))
	check(t, os.Remove(s.Folder.Join(s.runs()[0].File).String()))
	want := j.state.Change(random, 1, 10)
	mustHold(t, j.checkpoint(want).Folder, 1, want)
	if len(j.warnings) != 1 || !errors.Is(j.warnings[0], objstorage.ErrDamaged) {
		t.Fatalf("the warnings are %v", j.warnings)
	}
}

func TestDamageThatIsFoundLeadsToAFullCheckpoint(t *testing.T) {
	for name, find := range map[string]func(*job){
		"by the scrub":   func(j *job) { j.scrub(background) },
		"by a savepoint": func(j *job) { mustHold(j.t, j.savepoint(j.state, wire.Metadata_NATIVE), 1, j.state) },
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(6, 6))
			j := newJob(t, 1)
			s := j.checkpoint(Entries{}.Change(random, 100, 100))
			file := s.Folder.Join(s.runs()[0].File).String()
			content := must(os.ReadFile(file))
			content[10] ^= 1
			check(t, os.WriteFile(file, content, 0o666))
			find(j)
			mustHold(t, j.checkpoint(j.state).Folder, 1, j.state)
			if len(j.warnings) != 1 || !errors.Is(j.warnings[0], objstorage.ErrDamaged) {
				t.Fatalf("the warnings are %v", j.warnings)
			}
		})
	}
}

func TestACheckpointThatListsASweptRunIsNeverCompleted(t *testing.T) {
	j := newJob(t, 1)
	want := Entries{"a/1": "x"}
	stale := HeldIn(j.checkpoint(want), want)
	j.state = nil
	j.runs = nil
	j.checkpoint(want)
	j.sweep()
	id, _, err := j.Begin(background, Purpose{})
	check(t, err)
	s := must(j.Assemble(id, 0, false, must(WriteParts(j.checkpoints.Folder(), 1, id, stale, want))))
	if err := j.Stage(background, s); !errors.Is(err, objstorage.ErrDamaged) {
		t.Fatalf("staging it gave: %v", err)
	}
	if _, full, err := j.Begin(background, Purpose{}); err != nil || !full {
		t.Fatalf("the next checkpoint is full: %t; %v", full, err)
	}
}

func TestSubtasksMustAgreeOnTheNumbersOfStates(t *testing.T) {
	j := newJob(t, 1)
	parts := must(WriteParts(j.checkpoints.Folder(), 1, 1, Held{}, nil))
	states := parts[len(parts)-1].States
	states[0].Number, states[1].Number = states[1].Number, states[0].Number
	if _, err := j.Assemble(1, 0, false, parts); err == nil || !strings.Contains(err.Error(), "in another") {
		t.Errorf("subtasks that disagree gave: %v", err)
	}
	s := j.checkpoint(nil)
	s.State("sum", "b").Number = s.State("sum", "a").Number
	if err := checkMetadata(s.Metadata); err == nil || !strings.Contains(err.Error(), "no number of its own") {
		t.Errorf("two states with one number gave: %v", err)
	}
}
