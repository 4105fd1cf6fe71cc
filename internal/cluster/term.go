package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// ErrDeposed says that a term has ended. A write that returns it may have been
// made while the term still held, but never afterwards.
var ErrDeposed = errors.New("this node no longer leads the cluster")

// MaxValue is the most bytes that Put takes, key included.
const MaxValue = 4 << 20

// historyBytes is how much a term writes before it drops the values that it has replaced, which nobody reads. etcd's own
// compaction counts revisions, every five minutes. Large values could fill its quota meanwhile, and it would take no write again.
const historyBytes = 1 << 20

// pageValues are listed by one call.
const pageValues = 16

// Term is one node's unbroken time as the leader. Its methods may be called
// concurrently, and retry through etcd's elections until ctx or the term ends.
type Term struct {
	member *Member
	number int64
	ctx    context.Context
	end    context.CancelCauseFunc

	writing chan struct{} // a lock that a context can give up on; it guards what follows
	writes  uint64
	written int // bytes, since the last compaction
}

// Number is greater than that of every earlier term of the cluster.
func (t *Term) Number() int64 { return t.number }

// Context ends when the leadership is lost or resigned.
func (t *Term) Context() context.Context { return t.ctx }

// Resign ends the term, and lets another begin.
func (t *Term) Resign() {
	t.end(ErrDeposed)
	ctx, cancel := context.WithTimeout(t.member.ctx, farewell)
	defer cancel()
	_ = t.member.vacate(ctx, t.number) // failing that, upkeep does it
}

// Check returns nil only if the term held at some moment during the call.
func (t *Term) Check(ctx context.Context) error {
	_, err := t.fenced(ctx, payload{}, clientv3.OpGet(leaderKey))
	return err
}

// List returns the values whose keys begin with prefix, by their whole keys. A write made meanwhile may or may not show.
func (t *Term) List(ctx context.Context, prefix string) (map[string][]byte, error) {
	values, from := map[string][]byte{}, dataPrefix+prefix
	end, size := clientv3.GetPrefixRangeEnd(from), payload{usual: MaxValue, most: pageValues * MaxValue}
	for more := true; more; {
		answer, err := t.fenced(ctx, size, clientv3.OpGet(from, clientv3.WithRange(end), clientv3.WithLimit(pageValues)))
		if err != nil {
			return nil, err
		}
		page := answer.Responses[0].GetResponseRange()
		for _, pair := range page.Kvs {
			values[strings.TrimPrefix(string(pair.Key), dataPrefix)] = pair.Value
			from = string(pair.Key) + "\x00"
		}
		more = page.More
	}
	return values, nil
}

// Put stores a value for this and later terms. If it fails, the value may have
// been stored or may yet be, but not after a later write has succeeded.
func (t *Term) Put(ctx context.Context, key string, value []byte) error {
	if size := len(key) + len(value); size > MaxValue {
		return fmt.Errorf("%s takes %d bytes, and the cluster stores at most %d under one key", key, size, MaxValue)
	}
	return t.write(ctx, clientv3.OpPut(dataPrefix+key, string(value)))
}

// Delete removes a key, if it exists. It fails as Put does.
func (t *Term) Delete(ctx context.Context, key string) error {
	return t.write(ctx, clientv3.OpDelete(dataPrefix+key))
}

// write numbers the term's writes, so that a copy of an old one, held up in a
// frozen voter, cannot undo a newer one.
func (t *Term) write(ctx context.Context, op clientv3.Op) error {
	select {
	case t.writing <- struct{}{}:
		defer func() { <-t.writing }()
	case <-t.ctx.Done():
		return ErrDeposed
	case <-ctx.Done():
		return t.explain(context.Cause(ctx))
	}
	t.writes++
	bytes := len(op.ValueBytes())
	answer, err := t.fenced(ctx, payload{usual: bytes, most: bytes}, numbered(t.writes, op))
	if t.written += bytes; err == nil && t.written >= historyBytes {
		t.written = 0
		_ = t.member.client.compact(t.ctx, answer.Header.Revision) // failing that, the next does it
	}
	return err
}

func numbered(n uint64, op clientv3.Op) clientv3.Op {
	newest := clientv3.Compare(clientv3.Value(sequenceKey), "<", sequence(n))
	return clientv3.OpTxn(when(newest), then(op, clientv3.OpPut(sequenceKey, sequence(n))), nil)
}

// sequence is n as text that sorts as numbers do.
func sequence(n uint64) string { return fmt.Sprintf("%020d", n) }

// fenced runs op if the leader key is still this term's.
func (t *Term) fenced(ctx context.Context, size payload, op clientv3.Op) (*clientv3.TxnResponse, error) {
	ctx, release := either(ctx, t.ctx)
	defer release()
	answer, err := t.member.client.transactSized(ctx, size, when(createdAt(leaderKey, t.number)), then(op))
	if err != nil {
		return nil, t.explain(err)
	}
	if !answer.Succeeded {
		t.end(ErrDeposed)
		return nil, ErrDeposed
	}
	return answer, nil
}

func (t *Term) explain(err error) error {
	if t.ctx.Err() != nil {
		return ErrDeposed
	}
	return err
}
