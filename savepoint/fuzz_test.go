package savepoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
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
	"github.com/weir-io/weir/savepoint/plan"
	"github.com/weir-io/weir/store"
)

// These targets give their input the right checksums, or hardly any would get past those.

func put(t testing.TB, file Location, content []byte) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(file.path), 0o777), os.WriteFile(file.path, content, 0o666)); err != nil {
		t.Fatal(err)
	}
}

func sealed(magic string, message []byte) []byte {
	content := append(binary.LittleEndian.AppendUint32([]byte(magic), stored.Snapshot.Version), message...)
	return binary.LittleEndian.AppendUint32(content, crc32.Checksum(content, castagnoli))
}

// chain writes the runs of a checkpoint that builds on another, and returns its metadata.
func chain(job Location) *wire.Metadata {
	if err := job.Join(runsFolder).makeDir(); err != nil {
		panic(err)
	}
	before, now := Entries{"a/1": "x", "a/2": "y", "b/3": "z"}, Entries{"a/1": "w", "b/3": "z", "b/4": ""}
	m, changes := JobMetadata(true), must(WriteParts(job, 1, 2, before, now))
	for i, part := range must(WriteParts(job, 1, 1, nil, before)) {
		changes[i].Runs = slices.Concat(part.Runs, slices.DeleteFunc(changes[i].Runs, func(run *wire.Run) bool { return run.File == "" }))
	}
	if err := errors.Join(assemble(m, changes), checkMetadata(m)); err != nil {
		panic(err)
	}
	return m
}

func FuzzMetadata(f *testing.F) {
	job := must(ParseLocation(f.TempDir()))
	folder := CheckpointFolder(job, 2)
	f.Add(must(proto.Marshal(chain(job))))
	f.Fuzz(func(t *testing.T, message []byte) {
		fuzztest.Bound(t, message)
		put(t, folder.Join(metadataFile), sealed(metadataMagic, message))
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

func FuzzLedger(f *testing.F) {
	job := must(ParseLocation(f.TempDir()))
	put(f, CheckpointFolder(job, 2).Join(metadataFile), sealed(metadataMagic, must(proto.Marshal(chain(job)))))
	record := must(proto.Marshal(&wire.Ledger{Attempt: 1, Checkpoint: 2, Completed: []uint64{1, 2}, Launch: &wire.Launch{Restores: []*wire.Restore{{Location: "x"}}}}))
	f.Add(record, true)
	f.Add(sealed(ledgerMagic, record), false)
	f.Fuzz(func(t *testing.T, content []byte, reseal bool) {
		fuzztest.Bound(t, content)
		if reseal {
			content = sealed(ledgerMagic, content)
		}
		put(t, ledgerOf(job).file(1), content)
		if s, err := Open(background, job); err != nil && !fault.IsPermanent(err) || err == nil && s.Folder != CheckpointFolder(job, 2) {
			t.Fatalf("got %v, %v", s, err)
		}
	})
}

// sealRun makes a run of two sections, of which the first has two blocks. The index gains
// the right sizes and checksums where it has none.
func sealRun(index *wire.RunIndex, blocks [3][]byte) (content []byte, run *wire.Run) {
	for i, section := range [][][]byte{blocks[:2], blocks[2:]} {
		start, checksum := len(content), uint32(0)
		for _, entries := range section {
			block := append(binary.LittleEndian.AppendUint32(nil, uint32(len(entries))), entries...)
			content = binary.LittleEndian.AppendUint32(append(content, block...), crc32.Checksum(block, castagnoli))
			checksum = crc32.Update(checksum, castagnoli, content[len(content)-checksumBytes:])
		}
		if i < len(index.Sections) && index.Sections[i].Size == 0 {
			index.Sections[i].Size, index.Sections[i].Checksum = uint64(len(content)-start), checksum
		}
	}
	tail := must(proto.Marshal(index))
	content = append(binary.LittleEndian.AppendUint32(append(content, tail...), uint32(len(tail))), runMagic...)
	return content, &wire.Run{
		File: "a.run", Size: uint64(len(content)), GroupEnd: 2, Changes: true,
		IndexSize: uint32(len(tail)), IndexChecksum: crc32.Checksum(tail, castagnoli),
	}
}

func FuzzRun(f *testing.F) {
	s := &Snapshot{Folder: must(ParseLocation(f.TempDir()))}
	o := testJob()[1]
	index := &wire.RunIndex{States: []string{"a", "b"}, Sections: []*wire.RunIndex_Section{{}, {Group: 1, State: 1}}}
	f.Add(must(proto.Marshal(index)), []byte("\x00\x01\x01\x02ax"), []byte("\x01\x00b"), []byte("\x02\x03ccyy"))
	f.Fuzz(func(t *testing.T, encodedIndex, first, second, third []byte) {
		fuzztest.Bound(t, encodedIndex, first, second, third)
		index := new(wire.RunIndex)
		if proto.Unmarshal(encodedIndex, index) != nil {
			return
		}
		content, run := sealRun(index, [3][]byte{first, second, third})
		put(t, s.Folder.Join(run.File), content)
		var last []byte
		err := s.readStack(background, o, stack{run, run}, groupsOf(run), keyedStates(o), func(e *store.Entry) error {
			place := append([]byte{byte(e.Group), byte(e.State)}, e.Key...)
			if bytes.Compare(last, place) >= 0 {
				t.Fatalf("% x follows % x", place, last)
			}
			last = place
			return nil
		})
		if err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	})
}

func FuzzSpill(f *testing.F) {
	f.Add(slices.Concat([]byte{7, placeBytes + 1, 2}, make([]byte, placeBytes), []byte("kvv")))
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
			if size += len(r.position) + len(r.value); len(r.position) < placeBytes || size > 2*len(content) {
				t.Fatalf("%v is not among the records", r)
			}
			return nil
		})
	})
}
