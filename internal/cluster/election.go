package cluster

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Lead blocks until this node leads, or ctx or the member ends. The lease, which is its term, outlives ctx.
// Call it from one goroutine at a time.
func (m *Member) Lead(ctx context.Context) (*Lease, error) {
	ctx, release := m.bound(ctx)
	defer release()
	for ctx.Err() == nil {
		r, changed := m.current()
		if me, _ := r.node(m.id); r.term == 0 && me.staying() && !m.presence().Leaving && m.InTouch() {
			t, err := m.campaign(ctx, me)
			if t != nil || err != nil {
				return t, err
			}
		}
		pause(ctx, renewInterval, changed)
	}
	return nil, context.Cause(ctx)
}

// campaign tries once for the leader key, and returns no term if it does not get it.
func (m *Member) campaign(ctx context.Context, me entry) (*Lease, error) {
	m.campaigning.Lock()
	defer m.campaigning.Unlock()
	_, err := m.client.transact(ctx,
		when(createdAt(leaderKey, 0), modifiedAt(alivePrefix+m.id, me.announced)),
		then(clientv3.OpPut(leaderKey, m.id, clientv3.WithLease(clientv3.LeaseID(me.lease))), clientv3.OpPut(sequenceKey, sequence(0))))
	if err != nil {
		return nil, err
	}
	// The roster tells who won, for a repeated transaction fails against its own first success.
	if _, err := m.refresh(ctx); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.roster
	if r.leader != m.id || r.term <= m.spent || m.leaving {
		return nil, nil
	}
	m.term = m.newLease(leaderKey, sequenceKey)
	m.term.number = r.term
	m.spent = r.term
	return m.term, nil
}

// depose ends all the node's leases.
func (m *Member) depose() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.term != nil {
		m.term.end(ErrDeposed)
	}
	for _, l := range m.leases {
		l.end(ErrDeposed)
	}
}

// abandon reports whether r names this node as the leader of a term that is
// not running, and sees to it that the term never begins.
func (m *Member) abandon(r *roster) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.term; r.leader != m.id || t != nil && t.number == r.term && t.ctx.Err() == nil {
		return false
	}
	m.spent = max(m.spent, r.term)
	return true
}
