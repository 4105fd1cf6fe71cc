package files

import (
	"os"
	"strings"
	"testing"

	"github.com/weir-io/weir/jobs"
)

type amount struct {
	Amount int64 `json:"amount"`
}

const batchRecords = 500

func allocationsToRead[T any](t *testing.T) float64 {
	const runs = 10
	path := write(t, t.TempDir(), "a.jsonl", strings.Repeat(`{"user":"someone","amount":12}`+"\n", (runs+1)*batchRecords))
	r := mustStart(t, Read[T](path), nil)
	b := jobs.Batch[T, Position]{Limit: batchRecords}
	return testing.AllocsPerRun(runs, func() {
		b = jobs.Batch[T, Position]{Limit: batchRecords, Records: b.Records[:0], Offsets: b.Offsets[:0]}
		if err := r.reader.Read(t.Context(), &b); err != nil || len(b.Records) != batchRecords {
			t.Fatalf("read %d records: %v", len(b.Records), err)
		}
	})
}

func TestReadingAllocatesOnlyARecordsStrings(t *testing.T) {
	const forABatch = 5
	if n := allocationsToRead[amount](t); n > forABatch {
		t.Errorf("%v allocations for %d records with no string", n, batchRecords)
	}
	if n := allocationsToRead[event](t); n > batchRecords+forABatch {
		t.Errorf("%v allocations for %d records with one string", n, batchRecords)
	}
}

func TestWritingAllocatesNothing(t *testing.T) {
	stager, err := (&folderSink[event]{location: t.TempDir()}).Open(t.Context(), taskA)
	must(t, err)
	defer stager.Close()
	records := make([]event, writeBytes/10)
	if n := testing.AllocsPerRun(20, func() { must(t, stager.Write(t.Context(), records)) }); n > 0 {
		t.Errorf("%v allocations for %d records", n, len(records))
	}
}

func TestLagIsWhatIsKnownToBeUnreadAndTakesNoLookAtAFile(t *testing.T) {
	const line = `{"amount":1}` + "\n"
	dir := t.TempDir()
	first, second := write(t, dir, "a", line+line), write(t, dir, "b", line)
	r := mustStart(t, Read[amount](dir, Follow(true)), nil)
	r.limit = 1
	lags := func(lines int) {
		t.Helper()
		if behind, _ := r.reader.(jobs.LagReporter).Lag(); behind != int64(lines*len(line)) {
			t.Errorf("a lag of %d bytes, want %d lines", behind, lines)
		}
	}
	lags(3)
	r.await(3)
	must(t, r.drain())
	lags(0)
	grow(t, first, line+line+line)
	must(t, r.discover())
	_, err := r.step()
	must(t, err)
	must(t, os.Remove(first))
	must(t, os.Remove(second))
	lags(2)
}
