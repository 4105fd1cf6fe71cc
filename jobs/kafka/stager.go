package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir-io/weir/jobs"
)

// closeTimeout bounds the abort at the end of an attempt. The next attempt aborts what that leaves.
const closeTimeout = 2 * time.Second

// stager writes one subtask's transactions, each through its own client. It begins the next transaction before it
// reports the current one as prepared. So it alternates between two ids, and needs more only while checkpoints fail.
type stager[T any] struct {
	*sink[T]
	task              jobs.Task
	control           coordinator
	destination       transaction // the fields that all its transactions share
	requestCheckpoint func()

	open    *openTransaction[T]
	waiting []waitingTransaction // oldest first

	counter      generation
	slots        uint64   // how many ids it has made for transactions
	committedIDs []string // ids that are committed, but not yet covered by an advance of the counter
	freeIDs      []string // ids that may be used again
}

var (
	_ jobs.Perishable          = (*stager[Record])(nil)
	_ jobs.CheckpointRequester = (*stager[Record])(nil)
)

// waitingTransaction is prepared, and not yet committed.
type waitingTransaction struct {
	transactionKey
	written   time.Time
	keptBytes int64
}

type openTransaction[T any] struct {
	*producer[T]
	transactionKey
	counted  int64     // the kept bytes that have been added to the budget
	written  time.Time // when it got its first record
	halfTime *time.Timer
}

func (t *openTransaction[T]) close() {
	if t.halfTime != nil {
		t.halfTime.Stop()
	}
	_ = t.Close()
}

func (s *sink[T]) Open(ctx context.Context, task jobs.Task) (jobs.Stager[T, transaction], error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	c, err := s.cluster.connect()
	if err != nil {
		return nil, err
	}
	s.budget.subtasks.Add(1)
	st := &stager[T]{sink: s, task: task, control: coordinator{c, startRetryTime}, requestCheckpoint: func() {}}
	if err := st.start(ctx); err != nil {
		return nil, errors.Join(err, st.Close())
	}
	st.control.retryTime = s.retryTime
	return st, nil
}

func (s *stager[T]) start(ctx context.Context) error {
	cluster, err := s.cluster.absolute()
	if err != nil {
		return err
	}
	stored, err := json.Marshal(cluster)
	if err != nil {
		return err
	}
	l, err := s.control.requireTopics(ctx, []string{s.topic})
	if err != nil {
		return err
	}
	s.destination = transaction{Cluster: string(stored), ClusterID: l.clusterID, Topic: s.topic, MaxBytes: s.maxBytes}
	if s.open, err = s.begin(ctx); err != nil {
		return err
	}
	if _, err = s.control.describe(ctx, s.open.id); err != nil {
		return fmt.Errorf("%w; exactly-once output needs that request, which Kafka has had since 3.0", err)
	}
	return nil
}

func (s *stager[T]) SetCheckpointRequest(request func()) { s.requestCheckpoint = request }

func (s *stager[T]) begin(ctx context.Context) (*openTransaction[T], error) {
	if len(s.freeIDs) == 0 {
		s.slots++
		s.freeIDs = append(s.freeIDs, transactionalID(s.task, s.slots))
	}
	id := s.freeIDs[0]
	s.freeIDs = s.freeIDs[1:]
	p, g, err := s.beginTransaction(ctx, s.control, id)
	if err != nil {
		return nil, err
	}
	p.kept = new(keptRecords)
	return &openTransaction[T]{producer: p, transactionKey: transactionKey{id, g}}, nil
}

func (s *stager[T]) Write(ctx context.Context, records []T) error {
	t := s.open
	began := time.Now()
	err := t.Write(ctx, records)
	if t.written.IsZero() && !t.kept.isEmpty() {
		t.written = began
		t.halfTime = time.AfterFunc(s.timeout/2, s.requestCheckpoint)
	}
	if err != nil {
		return s.addTimeoutHint(err)
	}
	added := t.kept.size - t.counted
	if added == 0 {
		return nil
	}
	t.counted = t.kept.size
	return s.budget.add(ctx, added, s.task.Parallelism, s.requestCheckpoint)
}

func (s *stager[T]) Prepare(ctx context.Context, _ uint64) (transaction, error) {
	t := s.open
	if t.written.IsZero() {
		return transaction{}, nil
	}
	defer s.warnOfWait().Stop()
	var next *openTransaction[T]
	both, flushing := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		if err = s.recordCommits(flushing); err == nil {
			next, err = s.begin(flushing)
		}
		return err
	})
	both.Go(func() error { return s.addTimeoutHint(t.Flush(flushing)) })
	err := both.Wait()
	if err == nil {
		// Check only now that the next transaction exists. An Abort that fences this one after the check will then find
		// the next.
		err = s.addTimeoutHint(s.checkStillOpen(ctx))
	}
	if err != nil {
		if next != nil {
			next.close()
		}
		return transaction{}, err
	}
	t.close()
	t.kept.compress()
	s.budget.open.Add(-t.counted)
	s.open = next
	s.waiting = append(s.waiting, waitingTransaction{t.transactionKey, t.written, t.counted})
	s.prepared.Store(t.transactionKey, s)

	prepared := s.destination
	prepared.ID = t.id
	prepared.ProducerID = t.ProducerID
	prepared.Epoch = t.Epoch
	prepared.Counter = new(s.counter)
	prepared.Records = t.kept.blocks
	return prepared, nil
}

// recordCommits advances the commit counter, unless a commit is outstanding. An id may be reused only after that.
func (s *stager[T]) recordCommits(ctx context.Context) error {
	if len(s.waiting) > 0 {
		return nil
	}
	counter, err := s.control.advanceCounter(ctx, transactionalID(s.task, counterSlot))
	if err != nil {
		return err
	}
	s.counter = counter
	s.freeIDs = append(s.freeIDs, s.committedIDs...)
	s.committedIDs = nil
	return nil
}

// commit commits a transaction that this stager prepared. If the broker has aborted it, the attempt fails and the next
// one sends a copy. A copy sent now would come after the records of the open transaction, and so out of order.
func (s *stager[T]) commit(ctx context.Context, t transaction) error {
	defer s.warnOfWait().Stop()
	committed, err := s.control.commit(ctx, t.ID, t.generation())
	if err != nil {
		return err
	}
	if !committed {
		return fmt.Errorf("transaction %s was aborted before its commit, most likely at the transaction timeout of %s; "+
			"a restart sends its records again from the checkpoint", t.ID, s.timeout)
	}
	i := slices.IndexFunc(s.waiting, func(w waitingTransaction) bool { return w.transactionKey == t.key() })
	s.forget(s.waiting[i])
	s.waiting = slices.Delete(s.waiting, i, i+1)
	s.committedIDs = append(s.committedIDs, t.ID)
	return nil
}

func (s *stager[T]) forget(t waitingTransaction) {
	s.prepared.Delete(t.transactionKey)
	s.budget.uncommitted.Add(-t.keptBytes)
}

// Recheck fails the attempt if a transaction of a failed checkpoint is close to its timeout. Such transactions carry
// over into the next checkpoint while their time keeps running. The restart also limits the records that they keep and
// the ids that they use.
func (s *stager[T]) Recheck(context.Context) error {
	if len(s.waiting) == 0 || !s.isStale(s.waiting[0].written) {
		return nil
	}
	return fmt.Errorf("transaction %s, whose checkpoint failed, is too near its timeout of %s for another to rely on; a restart writes its records again",
		s.waiting[0].id, s.timeout)
}

// checkStillOpen checks, after a flush, that the broker has not aborted the open transaction.
func (s *stager[T]) checkStillOpen(ctx context.Context) error {
	t := s.open
	now, err := s.control.describe(ctx, t.id)
	if err == nil && (now.state != stateOngoing || now.generation != t.generation) {
		return fmt.Errorf("transaction %s was aborted before its checkpoint", t.id)
	}
	return err
}

// isStale reports whether a transaction that was first written to at the given time has less than a tenth of its
// timeout left.
func (s *stager[T]) isStale(written time.Time) bool {
	return !written.IsZero() && time.Since(written) > s.timeout-s.timeout/10
}

func (s *stager[T]) addTimeoutHint(err error) error {
	if err == nil || !s.isStale(s.open.written) {
		return err
	}
	return fmt.Errorf("%w; it has been open for %s, and the transaction timeout is %s: raise that above the time that a checkpoint or a probation takes",
		err, time.Since(s.open.written).Round(100*time.Millisecond), s.timeout)
}

func (s *stager[T]) Close() error {
	defer s.control.Close()
	s.budget.subtasks.Add(-1)
	for _, t := range s.waiting {
		s.forget(t)
	}
	if s.open == nil {
		return nil
	}
	s.open.close()
	s.budget.open.Add(-s.open.counted)
	s.budget.uncommitted.Add(-s.open.counted)
	if !s.open.written.IsZero() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		_, _ = s.control.initialise(ctx, s.open.id) // the next attempt aborts it if this fails
	}
	return nil
}
