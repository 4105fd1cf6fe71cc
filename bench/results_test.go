package bench

import (
	"encoding/json"
	"errors"
	"os"
	"testing"
	"time"
)

func markedResults(t *testing.T, first time.Time) results {
	t.Helper()
	r := results(t.TempDir())
	if err := errors.Join(r.mark(firstMark, mark{first, 1000}), r.mark(halfMark, mark{first.Add(3 * time.Second), 500})); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestARepeatedCommitCountsOnce(t *testing.T) {
	r := markedResults(t, time.Now())
	again := partialSum{Checkpoint: 1, Subtask: 0, Sum: 5}
	if err := errors.Join(r.commit(again), r.commit(partialSum{Checkpoint: 1, Subtask: 1, Sum: 70}), r.commit(again)); err != nil {
		t.Fatal(err)
	}
	if o, err := r.read(); err != nil || o.checksum != 75 {
		t.Fatalf("checksum %d, %v; want 75", o.checksum, err)
	}
}

func TestTheClockStopsAtTheLastResult(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	r := markedResults(t, at(1))
	for name, sum := range map[string]committedSum{
		"sum-1-0": {partialSum{Checkpoint: 1, Sum: 1, LastResult: at(2)}, at(3)},
		"sum-1-1": {partialSum{Checkpoint: 1, Sum: 2, LastResult: at(2)}, at(3)},
		"sum-2-0": {partialSum{Checkpoint: 2, Sum: 4, LastResult: at(4)}, at(6)}, // begun in time, finished late
		"sum-3-0": {partialSum{Checkpoint: 3, Sum: 8, LastResult: at(5)}, at(9)},
		"sum-3-1": {partialSum{Checkpoint: 3, Sum: 16, LastResult: at(4)}, at(9)},
	} {
		content, err := json.Marshal(sum)
		if err := errors.Join(err, os.WriteFile(r.file(name), content, 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	o, err := r.read()
	if err != nil {
		t.Fatal(err)
	}
	want := Report{Engine: "weir", Seconds: 4, EventsPerSecond: 250, SecondHalfEventsPerSecond: 500, StartupSeconds: 1, Checksum: 31, CheckpointsCompleted: 1}
	if got := newReport(Config{}, at(0), o, memory{}); got != want {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}
