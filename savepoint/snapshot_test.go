package savepoint

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/stored"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/internal/envelope"
	"github.com/weir-io/weir/savepoint/objstorage"
)

func TestEverySnapshotReadsBackAtEveryParallelism(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	j := newJob(t, 5)
	want := randomEntries(random, 600, 9000) // sections of several blocks
	history := []Entries{want}
	for range 2 {
		j.checkpoint(want)
		want = want.Change(random, 50, 40)
		history = append(history, want)
	}
	s := j.checkpoint(want)
	for _, location := range []objstorage.Location{
		s.Folder.Join(metadataFile), j.savepoint(want, wire.Metadata_NATIVE), j.savepoint(want, wire.Metadata_CANONICAL), j.checkpoints.Folder(), version1Savepoint(t, history...),
	} {
		check(t, must(Open(background, location)).Verify(background))
		for parallelism := 1; parallelism <= testGroups; parallelism++ {
			mustHold(t, location, parallelism, want)
		}
	}
}

func TestEveryDamagedByteIsRefusedByName(t *testing.T) { inEachFormat(t, damageEveryByte) }

func damageEveryByte(t *testing.T, savepointOf savepointMaker) {
	random := rand.New(rand.NewPCG(2, 2))
	first := Entries{}.Change(random, 30, 30)
	folder := savepointOf(t, first, first.Change(random, 6, 30))
	for _, file := range must(filepath.Glob(folder.Join("*").String())) {
		refused := func(how string) {
			_, err := ReadAll(folder, 2)
			if err == nil || !strings.Contains(err.Error(), file) {
				t.Fatalf("reading with %s %s gave: %v", file, how, err)
			}
			if s, err := Open(background, folder); err == nil && !errors.Is(s.Verify(background), objstorage.ErrDamaged) {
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
		check(t, os.Remove(file))
		if filepath.Base(file) != committedFile {
			refused("missing")
		} else if must(Open(background, folder)).Committed {
			t.Fatal("a savepoint with no marker passes for committed")
		}
		check(t, os.WriteFile(file, whole, 0o666))
	}
}

func TestARunOfAnotherSnapshotIsRefused(t *testing.T) {
	inEachFormat(t, func(t *testing.T, savepointOf savepointMaker) {
		mine, other := savepointOf(t, Entries{"a/k": "1"}), savepointOf(t, Entries{"a/k": "2"})
		for _, run := range must(Open(background, mine)).runs() {
			check(t, os.Rename(other.Join(run.File).String(), mine.Join(run.File).String()))
		}
		if _, err := ReadAll(mine, 1); !errors.Is(err, objstorage.ErrDamaged) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestMetadataThatOmitsARunIsRefused(t *testing.T) {
	inEachFormat(t, func(t *testing.T, savepointOf savepointMaker) {
		s := must(Open(background, savepointOf(t, Entries{"a/k": "1"}, Entries{"a/k": "1", "b/k": "2"})))
		o := s.Operator("sum")
		o.Runs = slices.DeleteFunc(o.Runs, s.wrote)
		if err := s.Verify(background); !errors.Is(err, objstorage.ErrDamaged) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestUnknownVersionsAreRefused(t *testing.T) {
	s := newJob(t, 1).checkpoint(nil)
	file := s.Folder.Join(metadataFile)
	check(t, file.Write(background, envelope.Metadata.Wrap(stored.Snapshot.Version+1, must(proto.Marshal(s.Metadata)))))
	if _, err := Open(background, s.Folder); err == nil || !strings.Contains(err.Error(), "use a newer weir") {
		t.Errorf("a newer format gave: %v", err)
	}
	s.HashVersion++
	must(envelope.Metadata.Write(background, file, s.Metadata))
	if _, err := Open(background, s.Folder); err == nil || !strings.Contains(err.Error(), "key_hash format version 2") {
		t.Errorf("a newer hash gave: %v", err)
	}
}

func TestDisposeDeletesOnlyTheSavepoint(t *testing.T) {
	want := Entries{"a/k": "1"}
	j := newJob(t, 1)
	folder := j.savepoint(want, wire.Metadata_NATIVE)
	if Dispose(background, j.base.Folder) == nil {
		t.Error("a checkpoint was disposed of")
	}
	check(t, errors.Join(folder.Join("notes.txt").Write(background, nil), Dispose(background, folder)))
	if left := must(folder.List(background)); !slices.Equal(left, []string{"notes.txt"}) {
		t.Errorf("the folder has %q", left)
	}
	mustHold(t, j.base.Folder, 1, want)
}
