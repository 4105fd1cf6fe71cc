package jobs

import (
	"context"
	"fmt"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
)

// Sink is a destination for records of type T. AtLeastOnce and ExactlyOnce make one.
type Sink[T any] struct {
	spec   *operator.Sink[T]
	states []operator.Stored
	err    error
}

// To writes the stream to a sink. Its uncommitted transactions are saved under uid.
func (s Stream[T]) To(uid string, sink Sink[T]) Operator {
	j := s.job
	id := operator.Identity{UID: uid, Name: uid}
	if sink.err != nil {
		j.declaring().Refuse(fmt.Errorf("transactions of %s: %w", id, sink.err))
	}
	if sink.spec == nil {
		j.declaring().Refuse(fmt.Errorf("%s is given the zero Sink; make one with a connector's Write, AtLeastOnce or ExactlyOnce", id))
	}
	spec := *sink.spec
	spec.Input = s.codec()
	return j.add(&graph.Node{
		Identity: id, Role: graph.Sink, Stateful: true, Inputs: s.unkeyedEdges(),
		States: sink.states, Spec: &spec, Transactions: spec.Transactions,
	})
}

// AtLeastOnce makes a sink that writes as records arrive. After a restart it
// receives again the records since the last checkpoint. Each subtask calls open.
func AtLeastOnce[T any](open func(context.Context, Task) (Writer[T], error)) Sink[T] {
	return Sink[T]{spec: &operator.Sink[T]{Open: func(env *operator.Env, uid string) (operator.Writer[T], error) {
		w, err := open(env.Context, taskOf(env, uid))
		if err != nil {
			return operator.Writer[T]{}, err
		}
		flush := func(ctx context.Context, _ uint64) ([]byte, error) { return nil, w.Flush(ctx) }
		return operator.Writer[T]{Write: w.Write, Prepare: flush, Close: w.Close}, nil
	}}}
}

// ExactlyOnce makes a sink that publishes each record once, when a checkpoint
// that covers it has completed.
func ExactlyOnce[T, C any](sink Transactional[T, C]) Sink[T] {
	transactions, err := codec.For[C]()
	if err != nil {
		return Sink[T]{err: err}
	}
	open := func(env *operator.Env, uid string) (operator.Writer[T], error) {
		task := taskOf(env, uid)
		if _, checks := sink.(RewindChecker); checks && env.Checked != nil {
			start := Start(*env.Checked)
			start.UID = uid
			task.Checked = &start
		}
		if checker, ok := sink.(DestinationChecker); ok {
			if err := checker.CheckDestination(env.Context); err != nil {
				return operator.Writer[T]{}, fmt.Errorf("its destination cannot take output: %w", err)
			}
		}
		stager, err := sink.Open(env.Context, task)
		if err != nil {
			return operator.Writer[T]{}, err
		}
		prepare := func(ctx context.Context, checkpoint uint64) ([]byte, error) {
			transaction, err := stager.Prepare(ctx, checkpoint)
			if err != nil {
				return nil, err
			}
			encoded, err := transactions.Append(bufferFor(transactions, &transaction), &transaction)
			return encoded, Permanent(err)
		}
		w := operator.Writer[T]{Write: stager.Write, Prepare: prepare, Close: stager.Close}
		if perishable, ok := stager.(Perishable); ok {
			w.Recheck = perishable.Recheck
		}
		if requester, ok := stager.(CheckpointRequester); ok {
			requester.SetCheckpointRequest(env.WantCheckpoint)
		}
		return w, nil
	}
	return Sink[T]{
		spec:   &operator.Sink[T]{Open: open, Transactions: encodedTransactions(sink, transactions)},
		states: []operator.Stored{{Name: operator.TransactionsState, Kind: operator.TransactionsKind, Value: transactions.Schema()}},
	}
}

// bufferFor makes room for a transaction's encoding. It may hold records, which a growing buffer would copy several times.
func bufferFor[C any](transactions *codec.Codec[C], transaction *C) []byte {
	const maxBytes = 128 << 20 // the estimate is from a sample, and may be far too high
	estimate := transactions.Footprint(transaction)
	return make([]byte, 0, min(estimate+estimate/8, maxBytes))
}

func encodedTransactions[T, C any](sink Transactional[T, C], transactions *codec.Codec[C]) *operator.Transactions {
	t := &operator.Transactions{
		Commit: func(ctx context.Context, encoded []byte) error {
			var transaction C
			if err := transactions.Decode(encoded, &transaction); err != nil {
				return Permanent(err)
			}
			return sink.Commit(ctx, transaction)
		},
		Abort: func(ctx context.Context, start operator.Start) error { return sink.Abort(ctx, Start(start)) },
	}
	if checker, ok := sink.(RewindChecker); ok {
		t.CheckRewind = func(ctx context.Context, start operator.Start) error { return checker.CheckRewind(ctx, Start(start)) }
	}
	return t
}
