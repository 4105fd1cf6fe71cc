package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
)

// Writer is one subtask's writer of a sink.
type Writer[T any] struct {
	Write func(ctx context.Context, records []T) error
	// Prepare makes what was written durable. An exactly-once sink returns its encoded transaction.
	Prepare func(ctx context.Context, checkpoint uint64) ([]byte, error)
	// Recheck, if set, is called at a barrier if earlier transactions are still uncommitted.
	Recheck func(ctx context.Context) error
	Close   func() error
}

// Transactions holds the functions of an exactly-once sink that do not belong to one subtask.
type Transactions struct {
	Commit func(ctx context.Context, transaction []byte) error
	Abort  func(ctx context.Context, start Start) error
	// CheckRewind is nil if the sink cannot tell whether a start would repeat output.
	CheckRewind func(ctx context.Context, start Start) error
}

// Start says where an attempt begins. See jobs.Start for the fields.
type Start struct {
	JobID      string
	Attempt    uint64
	UID        string
	Covers     func(jobID string, checkpoint uint64) bool
	Abandoned  map[string]uint64
	Restored   bool
	Restarting []string
}

// The errors of a sink that the user may override.
var (
	ErrCommitLost = errors.New("commit is lost or cannot be known")
	ErrDuplicates = errors.New("output would be repeated")
)

// PendingCommitError adds to the error of a commit what the user can do if the commit can never succeed.
func PendingCommitError(jobID, uid string, err error) error {
	return fmt.Errorf("%w\nThe job's checkpoint owes this commit, so every start tries it again. If an upgrade named a wrong destination, "+ //nolint:staticcheck,revive // a line of its own, for people
		"\"weir rollback --rewind %s\" goes back to the version before, which writes these records again. Otherwise %s gives them up.",
		err, jobID, fault.DropFlag(uid, TransactionsState))
}

// Sink is an operator that writes records out.
type Sink[T any] struct {
	Input *codec.Codec[T]
	Open  func(env *Env, uid string) (Writer[T], error)
	// Transactions is nil for an at-least-once sink.
	Transactions *Transactions
}

type prepared struct {
	checkpoint  uint64
	transaction []byte
}

type sinkOperator[T any] struct {
	*Sink[T]
	chain        *Chain
	id           Identity
	writer       Writer[T]
	records      []T
	limit        *writeLimit
	needsPrepare bool // something was written since the last barrier
	pending      []prepared

	keys         resultKeys // the keys of records, if notesKeys is set
	warnedOfSkip bool

	weight, weighed int // the estimated weight of records, and how many of them it covers
	_               cacheLinePad
}

// Build implements Spec.
func (s *Sink[T]) Build(c *Chain, id Identity, _ Consumers) Port {
	t := &sinkOperator[T]{Sink: s, chain: c, id: id, records: make([]T, 0, batchLen[T](c))}
	t.limit = c.newWriteLimit(cap(t.records))
	c.sinks = append(c.sinks, t)
	c.flushers = append(c.flushers, t.write)
	c.openers = append(c.openers, func() {
		defer c.recoverPanic(id)
		var err error
		if t.writer, err = s.Open(&c.Env, id.UID); t.ok(err) {
			c.onClose(id, t.writer.Close)
		}
	})
	weigh := weigherOf(s.Input)
	notesKeys := !holdsOnlyIntegers(s.Input.Schema())
	return emit[T](func(record T) {
		if notesKeys && c.keyed != nil {
			t.keys.add(c.keyed)
		}
		t.records = append(t.records, record)
		if len(t.records) >= t.limit.records || weigh != nil && t.isHeavy(weigh) {
			t.write()
		}
	})
}

func (t *sinkOperator[T]) isHeavy(weigh func(*T) int) bool {
	if len(t.records) > t.weighed {
		weight, records := t.chain.extrapolate(weigh(&t.records[len(t.records)-1]))
		t.weight += weight
		t.weighed += records
	}
	return t.weight >= t.chain.fullWeight()
}

func (t *sinkOperator[T]) ok(err error) bool {
	if err != nil {
		t.chain.failWithoutRecord(t.id, err)
	}
	return t.chain.err == nil
}

func (t *sinkOperator[T]) write() {
	defer t.chain.recoverPanic(t.id)
	if len(t.records) == 0 {
		return
	}
	began := time.Now()
	for taken := 0; taken < len(t.records) && t.chain.err == nil; {
		t.needsPrepare = true
		err := t.writer.Write(t.chain.Context, t.records[taken:])
		unencodable, found := errors.AsType[UnencodableError](err)
		if !found {
			t.ok(err)
			break
		}
		t.skipOrFail(taken+unencodable.Index, unencodable.Cause)
		taken += unencodable.Index + 1
	}
	t.limit.wrote(len(t.records), time.Since(began))
	t.keys.reset()
	if t.weight > 0 {
		clear(t.records)
	}
	t.records = t.records[:0]
	t.weight = 0
	t.weighed = 0
}

func (t *sinkOperator[T]) prepare(checkpoint uint64) (Items, bool) {
	defer t.chain.recoverPanic(t.id)
	if len(t.pending) > 0 && t.writer.Recheck != nil && !t.ok(t.writer.Recheck(t.chain.Context)) {
		return Items{}, false
	}
	if t.needsPrepare {
		t.needsPrepare = false
		if transaction, err := t.writer.Prepare(t.chain.Context, checkpoint); t.ok(err) && t.Transactions != nil {
			t.pending = append(t.pending, prepared{checkpoint, transaction})
		}
	}
	items := Items{UID: t.id.UID, State: TransactionsState}
	for _, p := range t.pending {
		// Pad the number, so that ids sort in the order in which a subtask prepared them.
		items.Items = append(items.Items, Item{ID: fmt.Sprintf("%020d/%d", p.checkpoint, t.chain.Subtask), Value: p.transaction})
	}
	return items, t.Transactions != nil
}

func (t *sinkOperator[T]) commit(checkpoint uint64) {
	defer t.chain.recoverPanic(t.id)
	for len(t.pending) > 0 && t.pending[0].checkpoint <= checkpoint && t.chain.err == nil {
		err := t.Transactions.Commit(t.chain.Context, t.pending[0].transaction)
		if fault.IsPermanent(err) && !errors.Is(err, ErrCommitLost) { // the job will not restart, so add the hint here
			err = PendingCommitError(t.chain.JobID, t.id.UID, err)
		}
		t.ok(err)
		t.pending = slices.Delete(t.pending, 0, 1) // unlike reslicing, this frees a large transaction at once
	}
}
