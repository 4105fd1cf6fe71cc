package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// ErrDeposed says that a lease has ended. A write that returns it may have been
// made while the lease still held, but never afterwards.
var ErrDeposed = errors.New("this node has lost its lease")

// ErrHeld says that another has a lease.
var ErrHeld = errors.New("the lease is held")

// MaxValue is the most bytes that Put takes, key included.
const MaxValue = 4 << 20

// historyBytes is how much a node writes before it drops the values that have been replaced, which nobody reads. etcd's own
// compaction counts revisions, every five minutes. Large values could fill its quota meanwhile, and it would take no write again.
const historyBytes = 1 << 20

// Lease is one node's unbroken hold on a key: the leader's, or one with a name. It ends with the node's session.
// Its methods may be called concurrently, and retry through etcd's elections until ctx or the lease ends.
type Lease struct {
	member *Member
	// key is the one that is held, and sequenceKey has the number of the lease's last write.
	key, sequenceKey string
	// token is the value of a named lease's key: the node's id, and what tells this lease from its others.
	token  string
	number int64 // the revision at which the key was created; 0 until that is known
	ctx    context.Context
	end    context.CancelCauseFunc

	writing chan struct{} // a lock that a context can give up on; it guards writes
	writes  uint64
}

func (m *Member) newLease(key, sequenceKey string) *Lease {
	l := &Lease{member: m, key: key, sequenceKey: sequenceKey, writing: make(chan struct{}, 1)}
	l.ctx, l.end = context.WithCancelCause(m.ctx)
	return l
}

// Acquire tries once to take the lease with a name, and fails with ErrHeld if another has it.
func (m *Member) Acquire(ctx context.Context, name string) (*Lease, error) {
	l := m.newLease(leasePrefix+name, sequenceKey+"/"+name)
	l.token = m.id + " " + rand.Text()
	m.mu.Lock()
	m.leases[l.token] = l
	session := clientv3.WithLease(clientv3.LeaseID(m.lease))
	registered := m.lease != 0
	m.mu.Unlock()

	ctx, release := either(ctx, l.ctx)
	defer release()
	err := ErrDeposed
	if registered {
		_, err = m.client.transact(ctx, when(createdAt(l.key, 0)), then(clientv3.OpPut(l.key, l.token, session), clientv3.OpPut(l.sequenceKey, sequence(0), session)))
	}
	var r *roster
	if err == nil { // the roster tells who has it, for a repeated transaction fails against its own first success
		r, err = m.refresh(ctx)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil && r.leases[name].token != l.token {
		err = ErrHeld
	}
	if err != nil {
		l.end(ErrDeposed)
		delete(m.leases, l.token)
		return nil, err
	}
	l.number = r.leases[name].created
	return l, nil
}

// Number is greater than that of every earlier lease of the key.
func (l *Lease) Number() int64 { return l.number }

// Context ends when the lease is lost or released.
func (l *Lease) Context() context.Context { return l.ctx }

// Release ends the lease, and lets another begin.
func (l *Lease) Release() {
	m := l.member
	l.end(ErrDeposed)
	m.mu.Lock()
	delete(m.leases, l.token)
	m.mu.Unlock()
	ctx, cancel := context.WithTimeout(m.ctx, closeStepTimeout)
	defer cancel()
	_ = m.vacate(ctx, l.key, l.sequenceKey, l.number) // failing that, upkeep does it
}

// vacate deletes the keys of a lease, if they are still those of the one with that number.
func (m *Member) vacate(ctx context.Context, key, sequenceKey string, number int64) error {
	return m.amend(ctx, createdAt(key, number), clientv3.OpDelete(key), clientv3.OpDelete(sequenceKey))
}

// vacateEnded deletes the keys that r has for named leases of this node's which have ended, or which it gave up asking for.
func (m *Member) vacateEnded(r *roster) {
	for name, held := range r.leases {
		m.mu.Lock()
		l := m.leases[held.token]
		m.mu.Unlock()
		if held.node() == m.id && (l == nil || l.ctx.Err() != nil) {
			_ = m.vacate(m.ctx, leasePrefix+name, sequenceKey+"/"+name, held.created)
		}
	}
}

// Check returns nil only if the lease held at some moment during the call.
func (l *Lease) Check(ctx context.Context) error {
	_, err := l.fenced(ctx, payload{}, clientv3.OpGet(l.key))
	return err
}

// Put stores a value. If it fails, the value may have been stored or may yet be, but not after a later write of this lease has succeeded.
func (l *Lease) Put(ctx context.Context, key string, value []byte) error {
	if size := len(key) + len(value); size > MaxValue {
		return fmt.Errorf("%s takes %d bytes, and the cluster stores at most %d under one key", key, size, MaxValue)
	}
	return l.write(ctx, clientv3.OpPut(dataPrefix+key, string(value)))
}

// Delete removes a key, if it exists. It fails as Put does.
func (l *Lease) Delete(ctx context.Context, key string) error {
	return l.write(ctx, clientv3.OpDelete(dataPrefix+key))
}

// write numbers the lease's writes, so that a copy of an old one, held up in a
// frozen voter, cannot undo a newer one.
func (l *Lease) write(ctx context.Context, op clientv3.Op) error {
	select {
	case l.writing <- struct{}{}:
		defer func() { <-l.writing }()
	case <-l.ctx.Done():
		return ErrDeposed
	case <-ctx.Done():
		return l.explain(context.Cause(ctx))
	}
	l.writes++
	bytes := len(op.ValueBytes())
	answer, err := l.fenced(ctx, payload{usual: bytes, most: bytes}, l.numbered(l.writes, op))
	if m := l.member; m.written.Add(int64(bytes)) >= historyBytes && err == nil {
		m.written.Store(0)
		_ = m.client.compact(l.ctx, answer.Header.Revision) // failing that, the next does it
	}
	return err
}

func (l *Lease) numbered(n uint64, op clientv3.Op) clientv3.Op {
	newest := clientv3.Compare(clientv3.Value(l.sequenceKey), "<", sequence(n))
	return clientv3.OpTxn(when(newest), then(op, clientv3.OpPut(l.sequenceKey, sequence(n), clientv3.WithIgnoreLease())), nil)
}

// sequence is n as text that sorts as numbers do.
func sequence(n uint64) string { return fmt.Sprintf("%020d", n) }

// fenced runs op if the key is still this lease's.
func (l *Lease) fenced(ctx context.Context, size payload, op clientv3.Op) (*clientv3.TxnResponse, error) {
	ctx, release := either(ctx, l.ctx)
	defer release()
	answer, err := l.member.client.transactSized(ctx, size, when(createdAt(l.key, l.number)), then(op))
	if err != nil {
		return nil, l.explain(err)
	}
	if !answer.Succeeded {
		l.end(ErrDeposed)
		return nil, ErrDeposed
	}
	return answer, nil
}

func (l *Lease) explain(err error) error {
	if l.ctx.Err() != nil {
		return ErrDeposed
	}
	return err
}

// Revisions returns, for each key that begins with prefix, a number that grows whenever its value changes. It sees every write that has succeeded.
func (m *Member) Revisions(ctx context.Context, prefix string) (map[string]int64, error) {
	answer, err := m.client.transactSized(ctx, payload{most: MaxValue}, nil, then(clientv3.OpGet(dataPrefix+prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())))
	if err != nil {
		return nil, err
	}
	revisions := map[string]int64{}
	for _, pair := range answer.Responses[0].GetResponseRange().Kvs {
		revisions[strings.TrimPrefix(string(pair.Key), dataPrefix)] = pair.ModRevision
	}
	return revisions, nil
}

// Get returns the value of a key and its revision, which is 0 if there is no such key.
func (m *Member) Get(ctx context.Context, key string) (value []byte, revision int64, err error) {
	answer, err := m.client.transactSized(ctx, payload{usual: MaxValue / 4, most: MaxValue}, nil, then(clientv3.OpGet(dataPrefix+key)))
	if err != nil {
		return nil, 0, err
	}
	for _, pair := range answer.Responses[0].GetResponseRange().Kvs {
		value = pair.Value
		revision = pair.ModRevision
	}
	return value, revision, nil
}
