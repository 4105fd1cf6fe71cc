package kinesis

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/kinesistest"
	"github.com/weir-io/weir/jobs"
)

type (
	faults = kinesistest.Faults
	entry  = kinesistest.Entry
)

func TestMain(m *testing.M) {
	for _, setting := range kinesistest.Env() {
		name, value, _ := strings.Cut(setting, "=")
		os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

// feed puts records that count up for each of its keys.
type feed struct {
	*kinesistest.Stream
	t    *testing.T
	want map[string][]string
	// address and decode are given to Read.
	address string
	decode  func(Record) (Record, error)
}

func newFeed(t *testing.T, shards int) *feed {
	t.Parallel()
	stream := kinesistest.NewStream(t, shards)
	return &feed{Stream: stream, t: t, want: map[string][]string{}, address: stream.Name, decode: Raw}
}

const keys = 12

// more puts one record for each key, so many times over.
func (f *feed) more(rounds int) (sequences []string) {
	var entries []entry
	for i := range rounds * keys {
		key := "key-" + strconv.Itoa(i%keys)
		data := strconv.Itoa(len(f.want[key]))
		f.want[key] = append(f.want[key], data)
		entries = append(entries, entry{PartitionKey: key, Data: []byte(data)})
	}
	return f.Put(entries...)
}

// mustBe checks that the runs have read each record once, in its key's order.
func (f *feed) mustBe(runs ...*run) {
	f.t.Helper()
	got := map[string][]string{}
	for _, r := range runs {
		for _, record := range r.records {
			got[record.Key] = append(got[record.Key], string(record.Data))
		}
	}
	if !maps.EqualFunc(got, f.want, slices.Equal) {
		f.t.Fatalf("read\n%v\nwant\n%v", got, f.want)
	}
}

// run does for a source what one attempt of a job does. Each of its two subtasks
// has a source of its own, as if it were in another process.
type run struct {
	t       *testing.T
	source  jobs.Source[Record, Position]
	readers []jobs.Reader[Record, Position]
	more    bool
	dealt   map[string]bool

	limit     int
	withheld  bool // no checkpoint completes
	asked     int  // for a checkpoint
	positions map[string]Position
	batches   map[string]int
	finished  map[string]bool
	records   []Record
	offsets   []int64
	ended     bool
}

// open starts a job, from a snapshot if there is one.
func (f *feed) open(job string, from map[string]Position, options ...ReadOption) (*run, error) {
	ctx := f.t.Context()
	r := &run{
		t: f.t, source: Read(f.address, f.decode, options...), limit: 1024, positions: maps.Clone(from),
		dealt: map[string]bool{}, batches: map[string]int{}, finished: map[string]bool{},
	}
	ids, more, err := r.source.Splits(ctx)
	r.more = more
	if err == nil && from == nil {
		r.positions, err = r.source.(jobs.Topical[Position]).Begin(ctx, ids)
	}
	if err != nil {
		return nil, err
	}
	f.t.Cleanup(r.stop)
	for subtask := range 2 {
		reader, err := Read(f.address, f.decode, options...).Open(ctx, jobs.Task{JobID: job, UID: "events", Subtask: subtask, Parallelism: 2})
		if err != nil {
			return nil, err
		}
		r.readers = append(r.readers, reader)
	}
	if err := r.deal(slices.AppendSeq(ids, maps.Keys(r.positions))); err != nil {
		return nil, err
	}
	r.checkpoint()
	return r, nil
}

func (f *feed) start(from map[string]Position, options ...ReadOption) *run {
	f.t.Helper()
	r, err := f.open(fmt.Sprint(time.Now().UnixNano()), from, options...)
	if err != nil {
		f.t.Fatal(err)
	}
	return r
}

func (r *run) deal(ids []string) error {
	for _, id := range slices.Sorted(slices.Values(ids)) {
		if r.dealt[id] {
			continue
		}
		position, restored := r.positions[id]
		if err := r.readers[len(r.dealt)%2].Add(r.t.Context(), jobs.Split[Position]{ID: id, Position: position, Restored: restored}); err != nil {
			return err
		}
		r.dealt[id] = true
	}
	return nil
}

func (r *run) checkpoint() {
	for _, reader := range r.readers {
		if err := reader.(jobs.CheckpointListener[Position]).Checkpointed(r.t.Context(), maps.Clone(r.positions)); err != nil {
			r.t.Fatal(err)
		}
	}
}

// step looks for new splits, and reads a batch from each subtask.
func (r *run) step() error {
	if r.more {
		ids, _, err := r.source.Splits(r.t.Context())
		if err = errors.Join(err, r.deal(ids)); err != nil {
			return err
		}
	}
	idle := true
	ended := 0
	for _, reader := range r.readers {
		b := jobs.Batch[Record, Position]{Limit: r.limit}
		if err := reader.Read(r.t.Context(), &b); errors.Is(err, io.EOF) {
			ended++
		} else if err != nil {
			return err
		} else if b.Split != "" {
			idle = false
			r.take(b)
		}
	}
	r.ended = ended == len(r.readers)
	if idle {
		time.Sleep(2 * time.Millisecond)
	}
	return nil
}

func (r *run) take(b jobs.Batch[Record, Position]) {
	if len(b.Records) > r.limit || len(b.Offsets) != len(b.Records) || len(b.Rejected) > 0 || r.finished[b.Split] && !b.Forget {
		r.t.Fatalf("a batch breaks the rules: %+v", b)
	}
	r.positions[b.Split] = b.Position
	r.finished[b.Split] = b.Finished
	if b.Forget {
		delete(r.positions, b.Split)
	}
	r.records = append(r.records, b.Records...)
	r.offsets = append(r.offsets, b.Offsets...)
	r.batches[b.Split]++
	if b.Checkpoint {
		r.asked++
		if !r.withheld {
			r.checkpoint()
		}
	}
}

func (r *run) try(met func() bool) error {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !met(); {
		if err := r.step(); err != nil {
			return err
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up after %d records, at %+v", len(r.records), r.positions)
		}
	}
	return nil
}

func (r *run) until(met func() bool) *run {
	r.t.Helper()
	if err := r.try(met); err != nil {
		r.t.Fatal(err)
	}
	return r
}

func (r *run) read(records int) *run {
	r.t.Helper()
	return r.until(func() bool { return len(r.records) >= records })
}

func (r *run) finish() *run {
	r.t.Helper()
	return r.until(func() bool { return r.ended })
}

func (r *run) failure() error {
	r.t.Helper()
	return r.try(func() bool { return r.ended })
}

func (r *run) stop() {
	for _, reader := range r.readers {
		reader.Close()
	}
}

// save ends the run with a savepoint.
func (r *run) save() map[string]Position {
	r.stop()
	return r.positions
}

func mustRefuse(t *testing.T, err error, says ...string) {
	t.Helper()
	if !fault.IsPermanent(err) {
		t.Fatalf("got %v, want an error that fails the job", err)
	}
	for _, text := range says {
		if !strings.Contains(err.Error(), text) {
			t.Fatalf("the error does not say %q: %v", text, err)
		}
	}
}

func awaitTime(t jobs.Time) { time.Sleep(time.Until(t.UTC())) }

func nextSecond() jobs.Time { return jobs.TimeOf(time.Now().Truncate(time.Second).Add(time.Second)) }
