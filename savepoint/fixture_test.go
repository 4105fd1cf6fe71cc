package savepoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
	"github.com/weir-io/weir/store"
)

// What is exported here also serves the tests that drive a real coordinator.

const (
	testGroups = 8
	// Subtasks is the parallelism of the test job's keyed operator.
	Subtasks = 3
)

var background = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func schemaFor[T any]() *wire.Schema { return wire.SchemaOf(must(codec.For[T]()).Schema()) }

func valueState[K, V any](name string) *wire.State {
	return &wire.State{Name: name, Kind: wire.State_VALUE, Key: schemaFor[K](), Value: schemaFor[V]()}
}

func testJob() []*wire.Operator {
	return []*wire.Operator{
		{Uid: "in", Parallelism: 1, States: []*wire.State{{Name: "splits", Kind: wire.State_SPLITS, Value: schemaFor[int64]()}}},
		{Uid: "sum", Parallelism: Subtasks, States: []*wire.State{valueState[string, []byte]("a"), valueState[string, []byte]("b")}},
		{Uid: "out", Parallelism: 1, States: []*wire.State{{Name: "transactions", Kind: wire.State_TRANSACTIONS, Value: schemaFor[string]()}}},
	}
}

// JobMetadata describes the test job.
func JobMetadata(operators bool) *wire.Metadata {
	m := &wire.Metadata{HashVersion: keygroups.HashVersion, KeyGroups: testGroups, JobId: "0123456789abcdef"}
	if operators {
		m.Operators = testJob()
	}
	return m
}

// Entries maps "state/key" to a value.
type Entries map[string]string

func randomEntries(random *rand.Rand, n, largest int) Entries {
	e := Entries{"a/": ""}
	for range n {
		e[fmt.Sprintf("%c/%x", "ab"[random.IntN(2)], random.Uint32())] = strings.Repeat("v", random.IntN(largest))
	}
	return e
}

// Change returns a copy in which some of so many keys are set or deleted.
func (e Entries) Change(random *rand.Rand, changes, keys int) Entries {
	next := Entries{}
	maps.Copy(next, e)
	for range changes {
		name := fmt.Sprintf("%c/%d", "ab"[random.IntN(2)], random.IntN(keys/2))
		if random.IntN(5) == 0 {
			delete(next, name)
		} else {
			next[name] = fmt.Sprintf("%016x", random.Uint64())
		}
	}
	return next
}

// ReadAll reads a snapshot as a job of some parallelism would.
func ReadAll(location objstorage.Location, parallelism int) (Entries, error) {
	s, err := Open(background, location)
	if err != nil {
		return nil, err
	}
	e := Entries{}
	states := []string{"b", "new", "a"}
	for subtask := range parallelism {
		err := s.Read(background, "sum", keygroups.NewSpace(testGroups).Owned(subtask, parallelism), states, func(entry *store.Entry) error {
			e[states[entry.State]+"/"+string(entry.Key)] += string(entry.Value)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return e, nil
}

// RunNames lists the runs that a snapshot needs.
func (s *Snapshot) RunNames() []string { return s.runNames() }

func temporary(t *testing.T) objstorage.Location { return must(objstorage.Parse(t.TempDir())) }

// job takes checkpoints of testJob, one step after another.
type job struct {
	*Series
	t        *testing.T
	state    Entries
	runs     []*wire.Run // that its worker builds on
	warnings []error
}

func newJob(t *testing.T, retain int) *job { return newJobIn(t, temporary(t).Join("job"), retain) }

func newJobIn(t *testing.T, folder objstorage.Location, retain int) *job {
	l := NewCheckpoints(must(manifest.Create(background, folder, manifest.Claim{Owner: "first", Retain: retain})))
	t.Cleanup(func() { l.Close(background) })
	must(l.NextAttempt(background))
	j := &job{t: t}
	j.Series = NewSeries(l, JobMetadata(true), nil, func(err error) { j.warnings = append(j.warnings, err) })
	return j
}

func (j *job) checkpoint(e Entries) *Snapshot { return j.take(e, nil) }

func (j *job) savepoint(e Entries, kind wire.Metadata_Kind) objstorage.Location {
	export := must(NewExport(background, temporary(j.t), "0123456789abcdef", kind, false))
	j.take(e, export)
	check(j.t, errors.Join(export.Write(background), export.MarkCommitted(background)))
	return export.Folder
}

func (j *job) take(e Entries, export *Export) *Snapshot {
	j.t.Helper()
	id, full, err := j.Begin(background, Purpose{Export: export})
	check(j.t, err)
	held := Held{j.state, j.runs}
	if full {
		held = Held{}
	}
	return j.complete(must(j.Assemble(id, 0, false, must(WriteParts(j.checkpoints.Folder(), j.checkpoints.Attempt(), id, held, e)))), e)
}

func (j *job) complete(s *Snapshot, e Entries) *Snapshot {
	j.t.Helper()
	check(j.t, j.Stage(background, s))
	check(j.t, j.checkpoints.Complete(background, s, nil))
	j.Advance(s)
	j.state = e
	j.runs = s.Operator("sum").Runs
	return s
}

// adopt restores the job, whose worker then keeps none of the runs.
func (j *job) adopt(from *Snapshot, kept []*wire.Operator) *Snapshot {
	j.t.Helper()
	s := must(j.checkpoints.Adopt(background, from, kept, JobMetadata(false), j.t.TempDir()))
	check(j.t, j.checkpoints.Complete(background, s, nil))
	j.Advance(s)
	j.state = nil
	j.runs = nil
	return s
}

func (j *job) sweep() {
	j.t.Helper()
	check(j.t, j.checkpoints.Sweep(background))
}

func (j *job) mustStoreOnly(s *Snapshot) {
	j.t.Helper()
	if got, want := must(j.checkpoints.Folder().Join(runsFolder).List(background)), slices.Sorted(slices.Values(s.runNames())); !slices.Equal(got, want) {
		j.t.Fatalf("the job stores %q, and needs %q", got, want)
	}
}

func mustHold(t *testing.T, location objstorage.Location, parallelism int, want Entries) {
	t.Helper()
	got, err := ReadAll(location, parallelism)
	check(t, err)
	if !maps.Equal(got, want) {
		t.Fatalf("%s at parallelism %d has other entries than it should: %d, want %d", location, parallelism, len(got), len(want))
	}
}
