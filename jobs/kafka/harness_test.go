package kafka

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/jobs"
)

// These tests call a source or a sink as weir would. Those in internal/e2e run whole jobs.

// fake is a cluster of three brokers on 127.0.0.1, with the topic "t".
type fake struct {
	*kfake.Cluster
	t       *testing.T
	ctx     context.Context // only ends a test that has hung
	cluster Cluster
	empty   sync.Map // the ids for which forgetOutcomes ends no transaction
}

func newFake(t *testing.T, partitions int32, options ...kfake.Opt) *fake {
	t.Helper()
	t.Parallel()
	brokers, err := kfake.NewCluster(append(options, kfake.SeedTopics(partitions, "t"))...)
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	t.Cleanup(brokers.Close)
	return &fake{Cluster: brokers, t: t, ctx: ctx, cluster: Cluster{Brokers: brokers.ListenAddrs()[:1]}}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustSay(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("the error does not say %q: %v", part, err)
		}
	}
}

func mustRefuse(t *testing.T, err error, parts ...string) {
	t.Helper()
	mustSay(t, err, parts...)
	if !fault.IsPermanent(err) {
		t.Fatalf("this error would restart the job: %v", err)
	}
}

func mustRestart(t *testing.T, err error, parts ...string) {
	t.Helper()
	mustSay(t, err, parts...)
	if fault.IsPermanent(err) {
		t.Fatalf("this error would end the job: %v", err)
	}
}

func mustBe(t *testing.T, got []string, want string) {
	t.Helper()
	if !slices.Equal(got, strings.Fields(want)) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func (f *fake) await(met func() bool) {
	f.t.Helper()
	for !met() {
		check(f.t, sleep(f.ctx, 5*time.Millisecond))
	}
}

// silentBroker returns an address that takes connections and never answers.
func silentBroker(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func (f *fake) client(options ...kgo.Opt) *kgo.Client {
	f.t.Helper()
	c, err := f.cluster.connect(append(options, kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
	check(f.t, err)
	f.t.Cleanup(c.Close)
	return c.Client
}

// send writes each word as a record.
func (f *fake) send(c *kgo.Client, partition int32, words string) {
	f.t.Helper()
	for word := range strings.FieldsSeq(words) {
		check(f.t, c.ProduceSync(f.ctx, &kgo.Record{Partition: partition, Key: []byte(word[:1]), Value: []byte(word)}).FirstErr())
	}
}

func (f *fake) produce(partition int32, words string) {
	f.t.Helper()
	f.send(f.client(), partition, words)
}

// transact writes to partition 0 in a transaction, which end commits or aborts.
func (f *fake) transact(words string) (end func(commit bool)) {
	f.t.Helper()
	c := f.client(kgo.TransactionalID(words))
	check(f.t, c.BeginTransaction())
	f.send(c, 0, words)
	return func(commit bool) { check(f.t, c.EndTransaction(f.ctx, kgo.TransactionEndTry(commit))) }
}

func text(r Record) (string, error)     { return string(r.Value), nil }
func fromText(s string) (Record, error) { return Record{Value: []byte(s)}, nil }

// reading is one attempt of a source, at parallelism 1.
type reading[T any] struct {
	jobs.Reader[T, Position]
	f         *fake
	positions map[string]Position
	rejected  []jobs.Rejected
}

// begin starts a new job, from the given positions or else from the source's start.
func begin[T any](f *fake, source jobs.Source[T, Position], positions map[string]Position) (*reading[T], error) {
	splits, _, err := source.Splits(f.ctx)
	if err == nil && positions == nil {
		positions, err = source.(jobs.Topical[Position]).Begin(f.ctx, splits)
	}
	if err != nil {
		return nil, err
	}
	r := &reading[T]{f: f, positions: map[string]Position{}}
	if r.Reader, err = source.Open(f.ctx, jobs.Task{JobID: time.Now().String(), JobName: "job", UID: "in"}); err != nil {
		return nil, err
	}
	f.t.Cleanup(func() { _ = r.Close() })
	for split, position := range positions {
		r.positions[split] = position
		err = errors.Join(err, r.Add(f.ctx, jobs.Split[Position]{ID: split, Position: position, Restored: true}))
	}
	return r, err
}

func (f *fake) try(positions map[string]Position, options ...ReadOption) (*reading[string], error) {
	return begin(f, Read(f.cluster, []string{"t"}, text, options...), positions)
}

func (f *fake) read(positions map[string]Position, options ...ReadOption) *reading[string] {
	f.t.Helper()
	r, err := f.try(positions, options...)
	check(f.t, err)
	return r
}

// next reads until it has n records, or the source ends or fails.
func (r *reading[T]) next(n int) (records []T, err error) {
	for len(records) < n {
		b := jobs.Batch[T, Position]{Limit: min(n-len(records), 3)}
		if err := r.Read(r.f.ctx, &b); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return records, err
		}
		records = append(records, b.Records...)
		r.rejected = append(r.rejected, b.Rejected...)
		if b.Split != "" {
			r.positions[b.Split] = b.Position
		}
	}
	return records, nil
}

const all = 1 << 30

func (r *reading[T]) take(n int) []T {
	r.f.t.Helper()
	records, err := r.next(n)
	check(r.f.t, err)
	return records
}
