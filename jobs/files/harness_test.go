package files

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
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

// run drives a source as one subtask would.
type run[T any] struct {
	t         testing.TB
	source    jobs.Source[T, Position]
	reader    jobs.Reader[T, Position]
	limit     int
	added     map[string]bool
	records   []T
	rejected  []jobs.Rejected
	last      jobs.Batch[T, Position]
	positions positions
}

var attempts atomic.Uint64

func start[T any](t testing.TB, source jobs.Source[T, Position], restored positions) (*run[T], error) {
	r := &run[T]{t: t, source: source, limit: 1000, added: map[string]bool{}, positions: positions{}}
	var err error
	if r.reader, err = source.Open(t.Context(), jobs.Task{UID: "events", Attempt: attempts.Add(1), Parallelism: 1}); err != nil {
		return r, err
	}
	t.Cleanup(func() { r.reader.Close() })
	for id, p := range restored {
		r.added[id], r.positions[id] = true, p
		if err := r.reader.Add(t.Context(), jobs.Split[Position]{ID: id, Position: p, Restored: true}); err != nil {
			return r, err
		}
	}
	return r, r.discover()
}

func mustStart[T any](t testing.TB, source jobs.Source[T, Position], restored positions) *run[T] {
	t.Helper()
	r, err := start(t, source, restored)
	must(t, err)
	return r
}

func (r *run[T]) discover() error {
	ids, _, err := r.source.Splits(r.t.Context())
	for _, id := range ids {
		if !r.added[id] && err == nil {
			r.added[id] = true
			err = r.reader.Add(r.t.Context(), jobs.Split[Position]{ID: id})
		}
	}
	return err
}

// step reads one batch, and returns its split.
func (r *run[T]) step() (string, error) {
	b := jobs.Batch[T, Position]{Limit: r.limit}
	if err := r.reader.Read(r.t.Context(), &b); err != nil {
		return "", err
	}
	if n := len(b.Records) + len(b.Rejected); n > r.limit || b.Split == "" && n > 0 {
		r.t.Fatalf("batch of %d records from split %q, with a limit of %d", n, b.Split, r.limit)
	}
	if r.last = b; b.Split != "" {
		r.records, r.rejected, r.positions[b.Split] = append(r.records, b.Records...), append(r.rejected, b.Rejected...), b.Position
	}
	return b.Split, nil
}

// drain reads until the source ends, fails or idles.
func (r *run[T]) drain() error {
	for {
		if id, err := r.step(); errors.Is(err, io.EOF) {
			return nil
		} else if id == "" {
			return err
		}
	}
}

// until follows the source until done, or an error.
func (r *run[T]) until(done func() bool) error {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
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
