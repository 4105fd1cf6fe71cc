package files

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/jobs"
)

type event struct {
	User   string `json:"user"`
	Amount int64  `json:"amount"`
}

type positions = map[string]Position

// clock runs ahead of the real one.
type clock struct{ ahead time.Duration }

func (c *clock) now() time.Time { return time.Now().Add(c.ahead) }

// run drives a source as an attempt would, with a clock of its own. Its readers share nothing, like those of several workers.
type run[T any] struct {
	t testing.TB
	*clock
	tracker   jobs.Tracker[Position]
	readers   []jobs.Reader[T, Position]
	reader    jobs.Reader[T, Position] // the first
	stop      func()
	limit     int
	owners    map[string]int
	dealt     int
	forgotten []string
	records   []T
	rejected  []jobs.Rejected
	last      jobs.Batch[T, Position]
	positions positions
}

func start[T any](t testing.TB, source jobs.Source[T, Position], restored positions) (*run[T], error) {
	return startParallel(t, source, restored, 1)
}

func startParallel[T any](t testing.TB, given jobs.Source[T, Position], restored positions, parallelism int) (*run[T], error) {
	r := &run[T]{t: t, clock: new(clock), limit: 1000, owners: map[string]int{}, positions: positions{}}
	maps.Copy(r.positions, restored)
	ctx, cancel := context.WithCancel(t.Context())
	r.stop = func() {
		cancel()
		for _, reader := range r.readers {
			reader.Close()
		}
	}
	t.Cleanup(r.stop)
	s := *given.(*source[T])
	s.clock = r.now
	for subtask := range parallelism {
		reader, err := s.Open(ctx, jobs.Task{UID: "events", Subtask: subtask, Parallelism: parallelism})
		if err != nil {
			return r, err
		}
		r.readers = append(r.readers, reader)
	}
	r.reader = r.readers[0]
	var err error
	if r.tracker, err = s.Track(ctx, "events", restored); err != nil {
		return r, err
	}
	return r, r.discover()
}

func mustStart[T any](t testing.TB, source jobs.Source[T, Position], restored positions) *run[T] {
	t.Helper()
	r, err := start(t, source, restored)
	must(t, err)
	return r
}

// discover lets a tenth of a second pass, and tells the readers what the tracker finds.
func (r *run[T]) discover() error {
	r.ahead += 100 * time.Millisecond
	for _, id := range r.forgotten {
		delete(r.owners, id)
	}
	changes, err := r.tracker.Changes(r.t.Context(), r.forgotten)
	if err != nil {
		return err
	}
	r.forgotten = nil
	maps.Copy(r.positions, changes.Starts)
	for _, id := range slices.Sorted(maps.Keys(changes.Addresses)) {
		owner, known := r.owners[id]
		if !known {
			owner = r.dealt % len(r.readers)
			r.owners[id] = owner
			r.dealt++
		}
		must(r.t, r.readers[owner].(jobs.Locator).Locate(id, changes.Addresses[id]))
		if known {
			continue
		}
		position, restored := r.positions[id]
		if err := r.readers[owner].Add(r.t.Context(), jobs.Split[Position]{ID: id, Position: position, Restored: restored}); err != nil {
			return err
		}
	}
	return nil
}

// step reads one batch with the first reader, and returns its split.
func (r *run[T]) step() (string, error) { return r.stepOf(r.reader) }

func (r *run[T]) stepOf(reader jobs.Reader[T, Position]) (string, error) {
	b := jobs.Batch[T, Position]{Limit: r.limit}
	if err := reader.Read(r.t.Context(), &b); err != nil {
		return "", err
	}
	if n := len(b.Records) + len(b.Rejected); n > r.limit || b.Split == "" && n > 0 {
		r.t.Fatalf("batch of %d records from split %q, with a limit of %d", n, b.Split, r.limit)
	}
	r.last = b
	if b.Split != "" {
		r.records = append(r.records, b.Records...)
		r.rejected = append(r.rejected, b.Rejected...)
		r.positions[b.Split] = b.Position
	}
	if b.Forget {
		delete(r.positions, b.Split)
		r.forgotten = append(r.forgotten, b.Split)
	}
	return b.Split, nil
}

// drain reads until each reader ends, fails or idles.
func (r *run[T]) drain() error {
	for _, reader := range r.readers {
		for {
			id, err := r.stepOf(reader)
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			if id == "" {
				break
			}
		}
	}
	return nil
}

// until follows the source until done, or an error.
func (r *run[T]) until(done func() bool) error {
	r.t.Helper()
	for deadline := r.ahead + 2*time.Minute; !done(); {
		if r.ahead > deadline {
			r.t.Fatalf("gave up waiting, with %d records", len(r.records))
		}
		if err := r.discover(); err != nil {
			return err
		}
		if err := r.drain(); err != nil {
			return err
		}
	}
	return nil
}

// pass follows the source for so long by its clock.
func (r *run[T]) pass(d time.Duration) {
	r.t.Helper()
	end := r.ahead + d
	must(r.t, r.until(func() bool { return r.ahead >= end }))
}

// restart ends the attempt, and begins another from its positions.
func (r *run[T]) restart(source jobs.Source[T, Position]) {
	r.t.Helper()
	r.stop()
	next, err := startParallel(r.t, source, r.positions, len(r.readers))
	must(r.t, err)
	next.records = r.records
	next.rejected = r.rejected
	next.limit = r.limit
	*r = *next
}

func (r *run[T]) await(records int) {
	r.t.Helper()
	must(r.t, r.until(func() bool { return len(r.records) >= records }))
}

func (r *run[T]) failure() error { return r.until(func() bool { return false }) }

func readAll[T any](t testing.TB, source jobs.Source[T, Position], restored positions) (*run[T], error) {
	r, err := start(t, source, restored)
	if err == nil {
		err = r.drain()
	}
	return r, err
}

func mustRead[T any](t testing.TB, source jobs.Source[T, Position], restored positions) *run[T] {
	t.Helper()
	r, err := readAll(t, source, restored)
	must(t, err)
	return r
}

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(content), 0o666))
	return path
}

func grow(t testing.TB, path, content string) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	_, err = f.WriteString(content)
	must(t, errors.Join(err, f.Close()))
}

func rename(t testing.TB, dir, from, to string) {
	t.Helper()
	must(t, os.Rename(filepath.Join(dir, from), filepath.Join(dir, to)))
}

func inUTF16(text string, bigEndian bool) string {
	var out []byte
	for _, u := range utf16.Encode([]rune("\ufeff" + text)) {
		pair := []byte{byte(u), byte(u >> 8)}
		if bigEndian {
			slices.Reverse(pair)
		}
		out = append(out, pair...)
	}
	return string(out)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got []T, want ...T) {
	t.Helper()
	if len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

// orRejection is err, or else the first rejected record as the engine would report it.
func (r *run[T]) orRejection(err error) error {
	if err != nil || len(r.rejected) == 0 {
		return err
	}
	return refuse("%s: %s", r.rejected[0].Position, r.rejected[0].Cause)
}

// retried expects an error that a restart may cure, and that says all the words.
func retried(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil || fault.IsPermanent(err) {
		t.Fatalf("got %v, want an error that is not permanent", err)
	}
	refused(t, jobs.Permanent(err), words...)
}

// refused expects a permanent error that says all the words.
func refused(t testing.TB, err error, words ...string) {
	t.Helper()
	if !fault.IsPermanent(err) {
		t.Fatalf("got %v, want a permanent error", err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q does not say %q", err, word)
		}
	}
}
