package manifest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/internal/s3test"
	"github.com/weir-io/weir/savepoint/objstorage"
	"github.com/weir-io/weir/savepoint/objstorage/memfs"
)

func inMemory(files objstorage.FileSystem) objstorage.Location {
	return must(objstorage.Resolver{Files: files}.Parse("/checkpoints/job"))
}

func onEachStorage(t *testing.T, test func(*testing.T, objstorage.Location)) {
	t.Run("disk", func(t *testing.T) { test(t, temporary(t).Join("job")) })
	t.Run("bucket", func(t *testing.T) {
		s3test.Start(t)
		test(t, newBucket())
	})
}

// inCluster returns a new manifest that a successor in the same cluster can take at once. Its fence always passes.
func inCluster(folder objstorage.Location) *Manifest {
	m := must(Create(background, folder, fencedClaim("first", new(1000))))
	m.ownership.stopLease()
	return m
}

// interrupted returns a writer of the history that calls do after it has checked the owner, and before its first write.
func interrupted(m *Manifest, do func()) *Document {
	d := m.Document(History)
	once := sync.OnceFunc(do)
	d.claim.Fence = func(context.Context) error {
		once()
		return nil
	}
	return d
}

func mustHold(t *testing.T, job objstorage.Location, name DocumentName, want string) {
	t.Helper()
	if got, err := ReadDocument(background, job, name); err != nil || string(got) != want {
		t.Fatalf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func mustNotExist(t *testing.T, folder objstorage.Location) {
	t.Helper()
	if names, err := folder.List(background); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s has %q (%v)", folder, names, err)
	}
}

func TestDocumentsAreReplacedWhileTheManifestIsWritten(t *testing.T) {
	onEachStorage(t, func(t *testing.T, folder objstorage.Location) {
		m := created(t, folder)
		if _, err := ReadDocument(background, folder, History); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("a document that was never written gave: %v", err)
		}
		var writers sync.WaitGroup
		for _, name := range []DocumentName{History, Events} {
			writers.Go(func() {
				d := m.Document(name)
				for i := range 10 {
					if err := d.Write(background, fmt.Append(nil, name, i)); err != nil {
						t.Error(err)
					}
				}
			})
		}
		for range 10 {
			must(m.NextAttempt(background))
		}
		writers.Wait()
		for _, name := range []DocumentName{History, Events} {
			mustHold(t, folder, name, fmt.Sprint(name, 9))
			if files := must(folder.Join(string(name)).List(background)); len(files) != 1 {
				t.Errorf("%s has %q", name, files)
			}
		}
	})
}

func TestADocumentLeavesNoOldVersionsInAVersionedBucket(t *testing.T) {
	server := s3test.Start(t)
	d := created(t, newBucket()).Document(Events)
	for range 5 {
		check(t, d.Write(background, []byte("event")))
	}
	if hidden := server.Hidden(); hidden != 0 {
		t.Errorf("the bucket has %d old versions and delete markers", hidden)
	}
}

func TestAFormerOwnerNeverReplacesItsSuccessorsDocument(t *testing.T) {
	for _, writesSince := range []int{1, 5} { // after five, the generation that it would write is free again
		onEachStorage(t, func(t *testing.T, folder objstorage.Location) {
			first := inCluster(folder)
			check(t, first.Document(History).Write(background, []byte("first")))
			late := interrupted(first, func() {
				second := must(Acquire(background, folder, fencedClaim("second", new(1000))))
				t.Cleanup(func() { second.Close(background) })
				for range writesSince {
					check(t, second.Document(History).Write(background, []byte("second")))
				}
			})
			for _, d := range []*Document{late, first.Document(History)} {
				if err := d.Write(background, []byte("stale")); !errors.Is(err, ErrDeposed) {
					t.Errorf("the former owner's write gave: %v", err)
				}
				mustHold(t, folder, History, "second")
			}
		})
	}
}

func TestADocumentIsWrittenInSpiteOfTheFormerOwnersLateWrite(t *testing.T) {
	m := created(t, temporary(t))
	d := interrupted(m, func() {
		versions := History.register(m.folder)
		check(t, errors.Join(versions.folder.MakeDir(), versions.write(background, 0, &wire.Document{Content: []byte("stale")})))
	})
	check(t, d.Write(background, []byte("new")))
	mustHold(t, m.folder, History, "new")
}

func TestOnlyAnOwnerWhoseFencePassesWritesADocument(t *testing.T) {
	passes := 100
	m := must(Create(background, temporary(t), fencedClaim("first", &passes)))
	mustRefuse := func(who *Manifest, want error) {
		t.Helper()
		if err := who.Document(Events).Write(background, nil); !errors.Is(err, want) {
			t.Errorf("the write gave %v, want %v", err, want)
		}
	}
	passes = 0
	mustRefuse(m, errFenced)
	passes = 100
	m.Close(background)
	mustRefuse(m, ErrDeposed)
	mustRefuse(must(Read(background, m.folder)), ErrDeposed)
	mustNotExist(t, m.folder.Join(string(Events)))
}

func TestARemovedJobLeavesNothingAndNoDocumentBringsItBack(t *testing.T) {
	onEachStorage(t, func(t *testing.T, folder objstorage.Location) {
		m := inCluster(folder)
		check(t, m.Document(History).Write(background, []byte("history")))
		check(t, m.Document(Events).Write(background, []byte("events")))
		check(t, Plugins(folder).Put(background, "plugin", strings.NewReader("code")))
		late := interrupted(m, func() {
			check(t, Remove(background, folder, "", fencedClaim("second", new(1)), noCheckpoints))
			mustNotExist(t, folder)
		})
		for _, d := range []*Document{late, m.Document(Events)} {
			if d.Write(background, []byte("stale")) == nil {
				t.Error("a document of a removed job was written")
			}
			mustNotExist(t, folder)
		}
	})
}

func TestEveryDamagedByteOfADocumentOrManifestIsRefusedByName(t *testing.T) {
	m := created(t, inMemory(memfs.New()))
	mustRefuseDamage := func(versions register, read func() error) {
		file := versions.file(must(versions.newest(background)))
		whole := must(file.ReadAll(background, 1000))
		for i := range whole {
			flipped := slices.Clone(whole)
			flipped[i] ^= 1 << (i % 8)
			for _, content := range [][]byte{flipped, whole[:i]} {
				check(t, file.Write(background, content))
				if err := read(); !errors.Is(err, objstorage.ErrDamaged) || !strings.Contains(err.Error(), file.String()) {
					t.Fatalf("%s with %q gave: %v", file, content, err)
				}
			}
		}
	}
	for _, name := range []DocumentName{History, Events} {
		check(t, m.Document(name).Write(background, []byte("content")))
		mustRefuseDamage(name.register(m.folder), func() error {
			_, err := ReadDocument(background, m.folder, name)
			return err
		})
		check(t, m.Document(name).Write(background, []byte("repaired")))
		mustHold(t, m.folder, name, "repaired")
	}
	mustRefuseDamage(manifestOf(m.folder), func() error {
		_, err := Read(background, m.folder)
		return err
	})
}

// writeWithFault writes a document three times, and reports whether there were so many writes that the fault came.
func writeWithFault(t *testing.T, write int, fault memfs.Fault, kept float64) bool {
	files := memfs.New()
	folder := inMemory(files)
	d := must(Create(background, folder, Claim{Owner: "first"})).Document(History)
	files.FailAt(write, fault)
	possible := []string{""} // the last content that was acknowledged, and those that failed since
	for _, content := range []string{"one", "two", "three"} {
		struckBefore := files.Struck()
		err := d.Write(background, []byte(content))
		if err == nil {
			possible = nil
		} else if struckBefore && fault != memfs.Crash {
			t.Fatalf("the write after the fault failed too: %v", err)
		}
		possible = append(possible, content)
	}
	struck := files.Struck()
	files.Reboot(rand.New(rand.NewPCG(uint64(write), 0)), kept)
	if got, err := ReadDocument(background, folder, History); objstorage.IgnoreMissing(err) != nil || !slices.Contains(possible, string(got)) {
		t.Fatalf("the document holds %q (%v), want one of %q", got, err, possible)
	}
	check(t, must(Acquire(background, folder, Claim{Owner: "second"})).Document(History).Write(background, []byte("last")))
	mustHold(t, folder, History, "last")
	if left := files.Files(folder.Join(string(History)).String()); len(left) != 1 {
		t.Fatalf("the folder has %q", left)
	}
	return struck
}

func TestAFaultAtEveryWriteLeavesAWholeDocument(t *testing.T) {
	for _, fault := range []memfs.Fault{memfs.Crash, memfs.Refusal, memfs.LostResponse} {
		for _, kept := range []float64{0, 0.5, 1} { // of what was not synced
			write := 1
			for struck := true; struck; write++ {
				if !t.Run(fmt.Sprint(fault, " at ", write, " keeps ", kept), func(t *testing.T) { struck = writeWithFault(t, write, fault, kept) }) {
					return
				}
			}
			if write < 20 {
				t.Fatalf("there were only %d writes", write)
			}
		}
	}
}
