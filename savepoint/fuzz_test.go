package savepoint

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/fuzztest"
	"github.com/weir-io/weir/internal/stored"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint/internal/envelope"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
	"github.com/weir-io/weir/savepoint/plan"
	"github.com/weir-io/weir/store"
	"github.com/weir-io/weir/store/table"
)

// These targets give their input the right checksums, or hardly any would get past those.

func put(t testing.TB, file objstorage.Location, content []byte) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(file.String()), 0o777), os.WriteFile(file.String(), content, 0o666)); err != nil {
		t.Fatal(err)
	}
}

var earlierEntries, laterEntries = Entries{"a/1": "x", "a/2": "y", "b/3": "z"}, Entries{"a/1": "w", "b/3": "z", "b/4": ""}

// chain writes the runs of a checkpoint that builds on another, and returns its metadata.
func chain(t testing.TB, job objstorage.Location) *wire.Metadata {
	check(t, job.Join(runsFolder).MakeDir())
	held := Held{Entries: earlierEntries}
	for _, part := range must(WriteParts(job, 1, 1, Held{}, earlierEntries)) {
		held.Runs = append(held.Runs, part.Runs...)
	}
	m := JobMetadata(true)
	check(t, errors.Join(assemble(m, must(WriteParts(job, 1, 2, held, laterEntries))), checkMetadata(m)))
	return m
}

func FuzzMetadata(f *testing.F) {
	job := must(objstorage.Parse(f.TempDir()))
	folder := CheckpointFolder(job, 2)
	f.Add(must(proto.Marshal(chain(f, job))))
	f.Add(must(proto.Marshal(writeVersion1Runs(f, folder, earlierEntries, laterEntries))))
	f.Fuzz(func(t *testing.T, message []byte) {
		fuzztest.Bound(t, message)
		put(t, folder.Join(metadataFile), envelope.Metadata.Wrap(stored.Snapshot.Version, message))
		s, err := Open(background, folder)
		if err != nil {
			if !fault.IsPermanent(err) {
				t.Fatalf("a restart would try again after: %v", err)
			}
			return
		}
		s.Summarize()
		s.NewBytes()
		planOf(s, testJob(), plan.Consent{DropUnclaimed: true})
		planOf(s, s.Operators, plan.Consent{})
		if s.Verify(background) != nil {
			return
		}
		for _, o := range s.Operators {
			for _, name := range keyedStates(o) {
				var found uint64
				err := s.Read(background, o.Uid, keygroups.Range{End: int(s.KeyGroups)}, []string{name}, func(*store.Entry) error { found++; return nil })
				if want := o.State(name).Count(); err != nil || found != want {
					t.Fatalf("a verified state gives %d of %d entries, and %v", found, want, err)
				}
			}
		}
	})
}

func FuzzManifest(f *testing.F) {
	job := must(objstorage.Parse(f.TempDir()))
	put(f, CheckpointFolder(job, 2).Join(metadataFile), envelope.Metadata.Wrap(stored.Snapshot.Version, must(proto.Marshal(chain(f, job)))))
	record := must(proto.Marshal(&wire.Manifest{Attempt: 1, Checkpoint: 2, Completed: []uint64{1, 2}, Launch: &wire.Launch{Restores: []*wire.Restore{{Location: "x"}}}}))
	f.Add(record, true)
	f.Add(envelope.Manifest.Wrap(stored.Snapshot.Version, record), false)
	f.Fuzz(func(t *testing.T, content []byte, wrap bool) {
		fuzztest.Bound(t, content)
		if wrap {
			content = envelope.Manifest.Wrap(stored.Snapshot.Version, content)
		}
		put(t, job.Join(manifest.FolderName).Join("00000000000000000001"), content)
		if s, err := Open(background, job); err != nil && !fault.IsPermanent(err) || err == nil && s.Folder != CheckpointFolder(job, 2) {
			t.Fatalf("got %v, %v", s, err)
		}
	})
}

// FuzzVersion1Run reads a run of two sections, of which the first has two blocks.
func FuzzVersion1Run(f *testing.F) {
	s := &Snapshot{Folder: must(objstorage.Parse(f.TempDir()))}
	index := &wire.RunIndex{States: []string{"a", "b"}, Sections: []*wire.RunIndex_Section{{}, {Group: 1, State: 1}}}
	f.Add(must(proto.Marshal(index)), []byte("\x00\x01\x01\x02ax"), []byte("\x01\x00b"), []byte("\x02\x03ccyy"))
	f.Fuzz(func(t *testing.T, encodedIndex, first, second, third []byte) {
		fuzztest.Bound(t, encodedIndex, first, second, third)
		index := new(wire.RunIndex)
		if proto.Unmarshal(encodedIndex, index) != nil {
			return
		}
		content, run := encodeVersion1Run(index, [][][]byte{{first, second}, {third}})
		run.File = "a.run"
		run.GroupEnd = 2
		put(t, s.Folder.Join(run.File), content)
		var last []byte
		err := s.readRunList(background, []*wire.Run{run, run}, groupsOf(run), testStates, func(e *store.Entry) error {
			place := append([]byte{byte(e.Group), byte(e.State)}, e.Key...)
			if bytes.Compare(last, place) >= 0 {
				t.Fatalf("% x follows % x", place, last)
			}
			last = place
			return nil
		}, func(int) error { return nil })
		if err != nil && !errors.Is(err, objstorage.ErrDamaged) {
			t.Fatal(err)
		}
	})
}

// FuzzRow reads a table whose one row may be anything.
func FuzzRow(f *testing.F) {
	s := &Snapshot{Metadata: JobMetadata(true), Folder: must(objstorage.Parse(f.TempDir()))}
	o := s.Operator("sum")
	s.KeyGroups = 1
	o.States[1].Sub = schemaFor[int64]()
	for i, state := range o.States {
		state.Number = uint32(i + 1)
		state.Entries = []uint64{1}
	}
	sound := rowOf("key", Entries{"a/key": "x", "b/key": "y"}, make([]store.StateStats, 3))
	f.Add(sound.Key, sound.Value)
	f.Add(sound.Key, []byte("\x00\x20\x01x\x41\x04\x01\x02\x01y"))
	f.Fuzz(func(t *testing.T, key, value []byte) {
		fuzztest.Bound(t, key, value)
		if len(key) < table.MinKeyBytes {
			return
		}
		var content bytes.Buffer
		w := table.NewWriter(&content)
		check(t, w.Add(&table.Entry{Key: key, Value: value}))
		o.Runs = []*wire.Run{describeRun(store.Run{Name: "a.run", Groups: keygroups.Range{End: 1}, Info: must(w.Finish()).Info})}
		put(t, s.Folder.Join("a.run"), content.Bytes())
		if err := s.Verify(background); err != nil && (!errors.Is(err, objstorage.ErrDamaged) || bytes.Equal(key, sound.Key) && bytes.Equal(value, sound.Value)) {
			t.Fatal(err)
		}
	})
}

func FuzzSpill(f *testing.F) {
	f.Add(slices.Concat([]byte{7, groupEnd + 1, 2}, make([]byte, groupEnd), []byte("kvv")))
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) {
		fuzztest.Bound(t, content)
		s := &spill{folder: folder}
		defer s.close()
		for range 2 {
			check(t, s.write(slices.Values([][]byte{content})))
		}
		size := 0
		_ = s.merge(1<<10, func(r record) error {
			size += len(r.position) + len(r.value)
			if len(r.position) < groupEnd || size > 2*len(content) {
				t.Fatalf("%v is not among the records", r)
			}
			return nil
		})
	})
}
