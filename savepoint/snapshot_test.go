package savepoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
)

const testGroups = 8

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func schemaFor[T any]() *wire.Schema { return StoredSchema(must(codec.For[T]()).Schema()) }

func valueState[K, V any](name string) *wire.State {
	return &wire.State{Name: name, Kind: wire.State_VALUE, Key: schemaFor[K](), Value: schemaFor[V]()}
}

func testJob() []*wire.Operator {
	return []*wire.Operator{
		{Uid: "in", Parallelism: 1, States: []*wire.State{{Name: "splits", Kind: wire.State_SPLITS, Value: schemaFor[int64]()}}},
		{Uid: "sum", Parallelism: 3, States: []*wire.State{valueState[string, []byte]("a"), valueState[string, []byte]("b")}},
		{Uid: "out", Parallelism: 1, States: []*wire.State{{Name: "transactions", Kind: wire.State_TRANSACTIONS, Value: schemaFor[string]()}}},
	}
}

func testMetadata() *wire.Metadata {
	return &wire.Metadata{HashVersion: keygroups.HashVersion, KeyGroups: testGroups, JobId: "0123456789abcdef"}
}

// entries maps "state/key" to a value.
type entries map[string]string

func randomEntries(random *rand.Rand, n, largest int) entries {
	e := entries{"a/": ""}
	for range n {
		e[fmt.Sprintf("%c/%x", "ab"[random.IntN(2)], random.Uint32())] = strings.Repeat("v", random.IntN(largest))
	}
	return e
}

func newLedger(t *testing.T) *Ledger {
	l := must(CreateLedger(must(ParseLocation(t.TempDir())).Join("job"), 1))
	t.Cleanup(l.Close)
	return l
}

// checkpoint completes one of testJob.
func checkpoint(t *testing.T, l *Ledger, e entries) *Snapshot {
	m, space, states := testMetadata(), keygroups.NewSpace(testGroups), []string{"a", "b"}
	m.Checkpoint = must(l.Begin())
	parts := []*wire.Operator{
		{Uid: "in", States: []*wire.State{{Name: "splits", Items: []*wire.Item{{Id: "x/2.csv"}, {Id: "1.csv"}}}}},
		{Uid: "out", States: []*wire.State{{Name: "transactions", Items: []*wire.Item{{Id: "1"}}}}},
	}
	for subtask := range 3 {
		owned := space.Owned(subtask, 3)
		w := must(CreateRun(CheckpointFolder(l.Folder(), m.Checkpoint), fmt.Sprint(subtask, RunSuffix), owned, states))
		for group := owned.Start; group < owned.End; group++ {
			for _, name := range slices.Sorted(maps.Keys(e)) {
				if key := []byte(name[2:]); space.Group(keygroups.Hash(key)) == group {
					check(t, w.Add(group, slices.Index(states, name[:1]), key, []byte(e[name])))
				}
			}
		}
		parts = append(parts, must(w.Finish("sum")))
	}
	m.Operators = must(Assemble(testJob(), parts, testGroups))
	return must(l.Complete(m))
}

func export(t *testing.T, from *Snapshot, kind wire.Metadata_Kind) Location {
	e := must(NewExport(must(ParseLocation(t.TempDir())), from.JobId, kind, false))
	check(t, errors.Join(e.Copy(from), e.Write(from), e.Seal()))
	return e.Folder
}

// readAll reads a snapshot as a job of some parallelism would.
func readAll(location Location, parallelism int) (entries, error) {
	s, err := Open(location)
	if err != nil {
		return nil, err
	}
	e, states := entries{}, []string{"b", "new", "a"}
	for subtask := range parallelism {
		err := s.Read("sum", keygroups.NewSpace(testGroups).Owned(subtask, parallelism), states, func(_, state int, key, value []byte) error {
			e[states[state]+"/"+string(key)] += string(value)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return e, nil
}

func TestEverySnapshotReadsBackAtEveryParallelism(t *testing.T) {
	want := randomEntries(rand.New(rand.NewPCG(1, 1)), 600, 9000) // sections of several blocks
	l := newLedger(t)
	s := checkpoint(t, l, want)
	for _, location := range []Location{l.Folder(), s.Folder.Join(metadataFile), export(t, s, wire.Metadata_CANONICAL), export(t, s, wire.Metadata_NATIVE)} {
		check(t, must(Open(location)).Verify())
		for parallelism := 1; parallelism <= testGroups; parallelism++ {
			if got := must(readAll(location, parallelism)); !maps.Equal(got, want) {
				t.Fatalf("%s at parallelism %d has %d entries, want %d", location, parallelism, len(got), len(want))
			}
		}
	}
}

func TestEveryDamagedByteIsRefusedByName(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	folder := export(t, checkpoint(t, newLedger(t), randomEntries(random, 40, 10)), wire.Metadata_CANONICAL)
	for _, file := range must(filepath.Glob(folder.Join("*").path)) {
		refused := func(how string) {
			_, err := readAll(folder, 2)
			if err == nil || !strings.Contains(err.Error(), file) {
				t.Fatalf("reading with %s %s gave: %v", file, how, err)
			}
			if s, err := Open(folder); err == nil && !errors.Is(s.Verify(), ErrDamaged) {
				t.Fatalf("the snapshot verifies with %s %s", file, how)
			}
		}
		whole := must(os.ReadFile(file))
		for i := range whole {
			flipped := slices.Clone(whole)
			flipped[i] ^= 1 << random.IntN(8)
			check(t, os.WriteFile(file, flipped, 0o666))
			refused(fmt.Sprint("flipped at ", i))
			check(t, os.WriteFile(file, whole[:i], 0o666))
			refused(fmt.Sprint("cut at ", i))
		}
		if check(t, os.Remove(file)); filepath.Base(file) != committedFile {
			refused("missing")
		} else if must(Open(folder)).Committed {
			t.Fatal("a savepoint with no marker passes for committed")
		}
		check(t, os.WriteFile(file, whole, 0o666))
	}
}

func TestARunOfAnotherSnapshotIsRefused(t *testing.T) {
	l := newLedger(t)
	mine, other := checkpoint(t, l, entries{"a/k": "1"}), checkpoint(t, l, entries{"a/k": "2"})
	for subtask := range 3 {
		name := fmt.Sprint(subtask, RunSuffix)
		check(t, os.Rename(other.Folder.Join(name).path, mine.Folder.Join(name).path))
	}
	if _, err := readAll(mine.Folder, 1); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

func TestUnknownVersionsAreRefused(t *testing.T) {
	s := checkpoint(t, newLedger(t), nil)
	file := s.Folder.Join(metadataFile)
	content := must(os.ReadFile(file.path))
	binary.LittleEndian.PutUint32(content[len(metadataMagic):], FormatVersion+1)
	body := content[:len(content)-checksumBytes]
	check(t, file.write(binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, castagnoli))))
	if _, err := Open(s.Folder); err == nil || !strings.Contains(err.Error(), "use a newer weir") {
		t.Errorf("a newer format gave: %v", err)
	}
	s.HashVersion++
	must(writeEnvelope(file, metadataMagic, s.Metadata))
	if _, err := Open(s.Folder); err == nil || !strings.Contains(err.Error(), "hash version 2") {
		t.Errorf("a newer hash gave: %v", err)
	}
}

func TestADamagedCheckpointNeverMeansAnOlderOne(t *testing.T) {
	l := newLedger(t)
	l.retain = 2
	checkpoint(t, l, nil)
	check(t, os.Remove(checkpoint(t, l, nil).Folder.Join(metadataFile).path))
	if _, err := Open(l.Folder()); err == nil || !strings.Contains(err.Error(), "chk-2/_metadata is missing") {
		t.Fatalf("got %v", err)
	}
}

func TestSweepKeepsOnlyRetainedCheckpoints(t *testing.T) {
	l := newLedger(t)
	l.retain = 2
	for range 3 {
		checkpoint(t, l, nil)
		must(l.Begin()) // one that fails
	}
	check(t, l.Sweep())
	if got, want := must(l.folder.storage.list(l.folder.path)), []string{ledgerFile, lockFile, "chk-3", "chk-5"}; !slices.Equal(got, want) {
		t.Fatalf("the folder has %q, want %q", got, want)
	}
}

func TestAParentHasEndedOnlyAtItsLastCheckpoint(t *testing.T) {
	l := newLedger(t)
	must(l.NextAttempt())
	older, last := checkpoint(t, l, nil), checkpoint(t, l, nil)
	if _, proven := last.EndedAt(); proven {
		t.Error("a job that holds its lock passes for ended")
	}
	l.Close()
	if _, proven := older.EndedAt(); proven {
		t.Error("an older checkpoint passes for the last")
	}
	if attempt, proven := last.EndedAt(); !proven || attempt != 1 {
		t.Errorf("got attempt %d, %t", attempt, proven)
	}
}

func TestDisposeDeletesOnlyTheSavepoint(t *testing.T) {
	want := entries{"a/k": "1"}
	s := checkpoint(t, newLedger(t), want)
	if Dispose(s.Folder) == nil {
		t.Error("a checkpoint was disposed of")
	}
	folder := export(t, s, wire.Metadata_NATIVE)
	check(t, errors.Join(folder.Join("notes.txt").write(nil), Dispose(folder)))
	if left := must(folder.storage.list(folder.path)); !slices.Equal(left, []string{"notes.txt"}) {
		t.Errorf("the folder has %q", left)
	}
	if got := must(readAll(s.Folder, 1)); !maps.Equal(got, want) {
		t.Errorf("the checkpoint now has %v", got)
	}
}

func TestParseLocation(t *testing.T) {
	for text, want := range map[string]string{
		"/a/b/": "/a/b", "file:///a%20b": "/a b", "file:/a": "/a", "file://localhost/a": "/a", "/a/b://c": "/a/b:/c",
		"": "", "file://a/b": "", "hdfs://a/b": "",
	} {
		if got, err := ParseLocation(text); got.path != want || (err == nil) != (want != "") {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}
