package files

import (
	"errors"
	"io"
	"os"
	"testing"

	"github.com/weir-io/weir/jobs"
)

// readByName reads as the engine does when a source has no Track method.
func readByName(t *testing.T, source jobs.Source[string, Position], at positions) (lines []string, err error) {
	ids, _, err := source.Splits(t.Context())
	must(t, err)
	reader, err := source.Open(t.Context(), jobs.Task{UID: "events"})
	must(t, err)
	defer reader.Close()
	for _, id := range ids {
		if _, restored := at[id]; !restored {
			at[id] = Position{}
		}
	}
	for id, p := range at {
		if err := reader.Add(t.Context(), jobs.Split[Position]{ID: id, Position: p}); err != nil {
			return nil, err
		}
	}
	for {
		b := jobs.Batch[string, Position]{Limit: 10}
		if err := reader.Read(t.Context(), &b); errors.Is(err, io.EOF) {
			return lines, nil
		} else if err != nil {
			return lines, err
		}
		lines = append(lines, b.Records...)
		at[b.Split] = b.Position
	}
}

func TestWithoutATrackerFilesAreReadByNameAndNeverTwice(t *testing.T) {
	dir := t.TempDir()
	at := positions{}
	path := write(t, dir, "a", "one\n")
	for _, want := range []string{"one", "two"} {
		lines, err := readByName(t, Lines(dir), at)
		must(t, err)
		equal(t, lines, want)
		grow(t, path, "two\n")
	}
	write(t, dir, "a", "ONE\ntwo\n")
	_, err := readByName(t, Lines(dir), at)
	refused(t, err, "changed or replaced", "--drop events/a")
	must(t, os.Rename(path, path+".1"))
	_, err = readByName(t, Lines(dir), at)
	refused(t, err, "a was renamed to a.1")
}
