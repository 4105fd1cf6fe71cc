package savepoint_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/barrier"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
	"github.com/weir-io/weir/savepoint/objstorage/memfs"
)

// trial is a real coordinator on a disk in memory, with a worker whose state changes between checkpoints.
type trial struct {
	*testing.T
	files       *memfs.FS
	random      *rand.Rand
	checkpoints *savepoint.Checkpoints

	mu          sync.Mutex
	coordinator *actors.Coordinator
	state       savepoint.Entries
	confirmed   savepoint.Held // as the last complete checkpoint of this attempt has it
	history     map[uint64]savepoint.Entries
	runs        map[uint64][]*wire.Run
	committed   uint64 // the last checkpoint whose output the worker was told to publish
	returned    []objstorage.Location
	over        chan struct{} // a checkpoint has had its outcome
	ended       bool
}

func (r *trial) at(path string) objstorage.Location {
	location, _ := objstorage.Resolver{Files: r.files}.Parse(path)
	return location
}

func (r *trial) work(command *wire.Command) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch c := command.Command.(type) {
	case *wire.Command_Trigger:
		id := c.Trigger.Checkpoint
		before := r.confirmed
		if c.Trigger.Full {
			before = savepoint.Held{}
		}
		r.state = r.state.Change(r.random, 12, 24)
		r.history[id] = r.state
		r.runs[id] = nil
		parts, err := savepoint.WriteParts(r.checkpoints.Folder(), r.checkpoints.Attempt(), id, before, r.state)
		for _, part := range parts {
			r.runs[id] = append(r.runs[id], part.Runs...)
		}
		if err != nil {
			r.coordinator.Deliver(&wire.Event{Event: &wire.Event_Declined{Declined: &wire.Declined{Checkpoint: id, Cause: err.Error()}}})
		} else {
			r.coordinator.Deliver(&wire.Event{Event: &wire.Event_Acknowledged{Acknowledged: &wire.Acknowledged{Checkpoint: id, Operators: parts}}})
		}
	case *wire.Command_Commit:
		r.committed = c.Commit.Checkpoint
		r.confirmed = savepoint.Held{Entries: r.history[c.Commit.Checkpoint], Runs: r.runs[c.Commit.Checkpoint]}
		r.coordinator.Deliver(&wire.Event{Event: &wire.Event_Committed{Committed: &wire.Committed{Checkpoint: r.committed}}})
	}
}

func (r *trial) signal() {
	select {
	case r.over <- struct{}{}:
	default:
	}
}

func (*trial) Completed(*savepoint.Snapshot)                {}
func (*trial) Saved(objstorage.Location, bool)              {}
func (*trial) CheckpointFailed(uint64, error)               {}
func (*trial) Warn(error)                                   {}
func (*trial) Triggered(barrier.Barrier, *savepoint.Export) {}
func (r *trial) Swept(error)                                { r.signal() }
func (r *trial) CheckpointStalled(error)                    { r.Ended(nil) }
func (*trial) CheckpointSkipped(uint64)                     {}

// Ended stands for the supervisor, which gives the attempt up.
func (r *trial) Ended(error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	r.signal()
}

// attempt runs the job from its newest checkpoint through some steps, or until it fails.
func (r *trial) attempt(steps string) error {
	if _, err := r.checkpoints.NextAttempt(r.Context()); err != nil {
		return err
	}
	from, err := r.checkpoints.Newest(r.Context())
	if err != nil {
		return err
	}
	r.state = nil
	r.confirmed = savepoint.Held{}
	r.over = make(chan struct{}, 1)
	r.ended = false
	if from != nil {
		r.state = r.history[from.Checkpoint]
		r.confirmed = savepoint.HeldIn(from, r.history[from.Checkpoint])
	}
	r.mu.Lock()
	r.coordinator = actors.StartCoordinator(actors.CoordinatorConfig{
		System: actors.NewSystem(), Checkpoints: r.checkpoints, Job: savepoint.JobMetadata(true), From: from, Subtasks: 1, Send: r.work, Observer: r,
	})
	r.mu.Unlock()
	var saving sync.WaitGroup
	defer saving.Wait()
	defer r.coordinator.Close()
	for _, step := range strings.Fields(steps + " end") {
		<-r.over
		r.mu.Lock()
		ended := r.ended
		r.mu.Unlock()
		switch {
		case ended:
			return errors.New("the attempt has failed")
		case step == "checkpoint":
			r.coordinator.Deliver(&wire.Event{Event: &wire.Event_Wanted{Wanted: new(wire.Empty)}})
		case step != "end":
			saving.Wait()
			saving.Go(func() { r.savepoint(wire.Metadata_Kind(wire.Metadata_Kind_value[strings.ToUpper(step)])) })
		}
	}
	return nil
}

func (r *trial) savepoint(kind wire.Metadata_Kind) {
	export, err := savepoint.NewExport(r.Context(), r.at("/savepoints"), "0123456789abcdef", kind, false)
	if err != nil {
		r.signal()
	} else if r.coordinator.Ask(actors.Request{Kind: barrier.Continue, Export: export}) == nil {
		r.returned = append(r.returned, export.Folder)
	}
}

func (r *trial) mustHoldItsState(location objstorage.Location) *savepoint.Snapshot {
	r.Helper()
	s, err := savepoint.Open(r.Context(), location)
	if err != nil {
		r.Fatal(err)
	}
	got, err := savepoint.ReadAll(location, 2)
	if err = errors.Join(err, s.Verify(r.Context())); err != nil || !maps.Equal(got, r.history[s.Checkpoint]) {
		r.Fatalf("%s holds %v (%v), want %v", location, got, err, r.history[s.Checkpoint])
	}
	return s
}

// mustBeRestorable checks the job and its savepoints, as they are found after a crash.
func (r *trial) mustBeRestorable() {
	if r.committed > 0 && r.mustHoldItsState(r.at("/job")).Checkpoint < r.committed {
		r.Fatalf("checkpoint %d has been committed, and an older one is the newest", r.committed)
	}
	for _, folder := range r.returned {
		if !r.mustHoldItsState(folder).Committed {
			r.Fatalf("%s was returned, and has no marker", folder)
		}
	}
	for _, file := range r.files.Files("/savepoints") {
		if path.Base(file) == "_metadata" {
			if s := r.mustHoldItsState(r.at(file)); s.Committed && s.Checkpoint > r.committed || s.Checkpoint > r.mustHoldItsState(r.at("/job")).Checkpoint {
				r.Fatalf("%s is ahead of its job", file)
			}
		}
	}
}

// mustHaveNoOrphan allows a savepoint's folder an empty file, made before the job had noted the folder.
func (r *trial) mustHaveNoOrphan() {
	newest := r.mustHoldItsState(r.at("/job"))
	for _, file := range r.files.Files("/job") {
		if path.Dir(file) != "/job/_job" && path.Dir(file) != newest.Folder.String() && !slices.Contains(newest.RunNames(), path.Base(file)) {
			r.Fatalf("%s is left beside checkpoint %d", file, newest.Checkpoint)
		}
	}
	saved := r.files.Files("/savepoints")
	for _, file := range saved {
		if !strings.Contains(file, "_trial") && !slices.Contains(saved, path.Dir(file)+"/_metadata") {
			r.Fatalf("%s is left of a savepoint that was never finished", file)
		}
	}
}

func (r *trial) claim(owner string) error {
	claim := manifest.Claim{Owner: owner, Retain: 1}
	m, err := manifest.Acquire(r.Context(), r.at("/job"), claim)
	if errors.Is(err, fs.ErrNotExist) {
		m, err = manifest.Create(r.Context(), r.at("/job"), claim)
	}
	r.checkpoints = savepoint.NewCheckpoints(m)
	return err
}

// run reports whether there were so many writes that the fault came.
func run(t *testing.T, write int, fault memfs.Fault, kept float64) bool {
	r := &trial{
		T: t, files: memfs.New(), random: rand.New(rand.NewPCG(1, 1)),
		history: map[uint64]savepoint.Entries{}, runs: map[uint64][]*wire.Run{},
	}
	r.files.FailAt(write, fault)
	if r.claim("first") == nil && r.attempt("checkpoint checkpoint native checkpoint canonical checkpoint") != nil && fault != memfs.Crash {
		if err := r.attempt("checkpoint"); err != nil {
			t.Fatalf("the next attempt failed too: %v", err)
		}
	}
	struck := r.files.Struck()
	r.files.Reboot(rand.New(rand.NewPCG(uint64(write), 0)), kept)
	r.mustBeRestorable()
	if err := errors.Join(r.claim("second"), r.attempt("checkpoint"), r.checkpoints.Sweep(t.Context())); err != nil {
		t.Fatalf("recovering: %v", err)
	}
	r.mustBeRestorable()
	r.mustHaveNoOrphan()
	return struck
}

func TestAFaultAtEveryWriteLeavesARestorableJobAndNoHalfSnapshot(t *testing.T) {
	for _, c := range []struct {
		fault memfs.Fault
		kept  float64 // of what was not synced
	}{{memfs.Crash, 0}, {memfs.Crash, 0.5}, {memfs.Crash, 1}, {memfs.Refusal, 0}, {memfs.LostResponse, 0}} {
		write := 1
		for struck := true; struck; write++ {
			if !t.Run(fmt.Sprint(c.fault, " at ", write, " keeps ", c.kept), func(t *testing.T) { struck = run(t, write, c.fault, c.kept) }) {
				return
			}
		}
		if write < 200 {
			t.Fatalf("there were only %d writes", write)
		}
	}
}
