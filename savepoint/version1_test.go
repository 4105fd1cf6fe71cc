package savepoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint/internal/envelope"
	"github.com/weir-io/weir/savepoint/objstorage"
	"github.com/weir-io/weir/savepoint/plan"
	"github.com/weir-io/weir/store/table"
)

// encodeVersion1Run makes a run of format 1 out of the blocks of each section.
// The index gains the right sizes and checksums where it has none.
func encodeVersion1Run(index *wire.RunIndex, sections [][][]byte) (content []byte, run *wire.Run) {
	for i, section := range sections {
		start := len(content)
		checksum := uint32(0)
		for _, entries := range section {
			block := append(binary.LittleEndian.AppendUint32(nil, uint32(len(entries))), entries...)
			content = binary.LittleEndian.AppendUint32(append(content, block...), crc32.Checksum(block, castagnoli))
			checksum = crc32.Update(checksum, castagnoli, content[len(content)-checksumBytes:])
		}
		if i < len(index.Sections) && index.Sections[i].Size == 0 {
			index.Sections[i].Size = uint64(len(content) - start)
			index.Sections[i].Checksum = checksum
		}
	}
	tail := must(proto.Marshal(index))
	content = append(binary.LittleEndian.AppendUint32(append(content, tail...), uint32(len(tail))), runMagic...)
	return content, &wire.Run{
		Size: uint64(len(content)), Checksum: crc32.Checksum(content, castagnoli),
		IndexSize: uint32(len(tail)), IndexChecksum: crc32.Checksum(tail, castagnoli),
	}
}

// version1Run returns a run of how now differs from before. Its blocks are small, so that most sections have several.
func version1Run(groups keygroups.Range, before, now Entries) ([]byte, *wire.Run) {
	const entriesInBlock = 2
	index := &wire.RunIndex{States: testStates}
	names := changedNames(groups, before, now)
	tallies := []*wire.Run_Tally{{State: testStates[0]}, {State: testStates[1]}}
	var sections [][][]byte
	for group := groups.Start; group < groups.End; group++ {
		for number, state := range testStates {
			own := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name[:1] != state || groupOf(name[2:]) != group })
			var blocks [][]byte
			for some := range slices.Chunk(own, entriesInBlock) {
				var block []byte
				for _, name := range some {
					value, has := now[name]
					block = table.AppendEntry(block, &table.Entry{Key: []byte(name[2:]), Value: []byte(value), Deleted: !has})
					if has {
						tallies[number].Entries++
						tallies[number].Bytes += uint64(len(name[2:]) + len(value))
					}
				}
				blocks = append(blocks, block)
			}
			if len(blocks) > 0 {
				sections = append(sections, blocks)
				index.Sections = append(index.Sections, &wire.RunIndex_Section{Group: uint32(group), State: uint32(number)})
			}
		}
	}
	content, run := encodeVersion1Run(index, sections)
	run.GroupStart = uint32(groups.Start)
	run.GroupEnd = uint32(groups.End)
	run.Tallies = tallies
	return content, run
}

// writeVersion1Runs gives each subtask a run for each step of a history, and returns the metadata of a native savepoint.
func writeVersion1Runs(t testing.TB, folder objstorage.Location, history ...Entries) *wire.Metadata {
	m := JobMetadata(true)
	parts := unkeyedParts()
	m.Kind = wire.Metadata_NATIVE
	m.Checkpoint = uint64(len(history))
	for subtask := range Subtasks {
		owned := keygroups.NewSpace(testGroups).Owned(subtask, Subtasks)
		part := keyedPart(owned, history[len(history)-1])
		part.AttachableStates = 0
		part.States[0].Number = 0
		part.States[1].Number = 0
		var before Entries
		for i, now := range history {
			content, run := version1Run(owned, before, now)
			run.File = runName(1, uint64(i+1), fmt.Sprint("s", subtask))
			run.Changes = i > 0
			put(t, folder.Join(run.File), content)
			part.Runs = append(part.Runs, run)
			before = now
		}
		parts = append(parts, part)
	}
	check(t, errors.Join(assemble(m, parts), checkMetadata(m)))
	return m
}

func version1Savepoint(t *testing.T, history ...Entries) objstorage.Location {
	folder := temporary(t)
	content := envelope.Metadata.Wrap(1, must(proto.Marshal(writeVersion1Runs(t, folder, history...))))
	put(t, folder.Join(metadataFile), content)
	put(t, folder.Join(committedFile), []byte(markerFor(envelope.Checksum(content))))
	return folder
}

func tableSavepoint(t *testing.T, history ...Entries) objstorage.Location {
	j := newJob(t, 1)
	last := len(history) - 1
	for _, e := range history[:last] {
		j.checkpoint(e)
	}
	return j.savepoint(history[last], wire.Metadata_NATIVE)
}

// savepointMaker returns a native savepoint of the last entries, which lie on top of the others.
type savepointMaker func(t *testing.T, history ...Entries) objstorage.Location

func inEachFormat(t *testing.T, test func(*testing.T, savepointMaker)) {
	t.Run("format 1", func(t *testing.T) { test(t, version1Savepoint) })
	t.Run("format 2", func(t *testing.T) { test(t, tableSavepoint) })
}

func TestAJobGoesOnFromFormat1InTables(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	j := newJob(t, 1)
	first := Entries{}.Change(random, 200, 200)
	want := first.Change(random, 50, 200)
	from := must(Open(background, version1Savepoint(t, first, want)))
	adopted := j.adopt(from, planOf(from, testJob(), plan.Consent{}).Kept)
	mustHold(t, adopted.Folder, 2, want)
	if _, attachable := adopted.Tables(background, "sum", keygroups.Range{End: testGroups}); attachable {
		t.Fatal("runs of format 1 pass for tables")
	}

	next := j.checkpoint(want) // of a worker that has loaded each entry
	j.sweep()
	if got := entriesIn(t, next); !maps.Equal(got, want) || !HasTables(next.Operator("sum")) {
		t.Fatalf("the next checkpoint has %d entries, want %d, in %v", len(got), len(want), next.runs())
	}
	j.mustStoreOnly(next)
}

func TestAnOperatorWithRunsInTwoFormatsIsRefused(t *testing.T) {
	for i := range 2 {
		s := must(Open(background, version1Savepoint(t, Entries{"a/1": "x"})))
		s.Operator("sum").Runs[i].IsTable = true
		if checkMetadata(s.Metadata) == nil {
			t.Errorf("run %d may be the only table", i)
		}
	}
}
