package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// leaseTTL is how long a silent node counts as alive. A new etcd leader starts
	// every lease afresh, so an election costs no survivor its own.
	leaseTTL      = 4 * time.Second
	renewInterval = 500 * time.Millisecond
)

var errNoQuorum = errors.New("most of the voters are down or out of reach")

// InTouch reports whether the node renewed its lease lately, which takes a quorum.
func (m *Member) InTouch() bool { return m.ctx.Err() == nil && m.silence() < leaseTTL }

func (m *Member) silence() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Since(m.renewed)
}

func (m *Member) currentLease() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lease
}

func (m *Member) presence() presence {
	m.mu.Lock()
	defer m.mu.Unlock()
	return presence{Build: m.config.Build, Leaving: m.leaving, Memory: m.config.Memory, Committed: m.committed.Load(), Unfit: m.unfit.Load()}
}

// renew keeps the node alive. It does nothing else that could delay a renewal.
func (m *Member) renew() {
	lost := false
	awake := new(uptime)
	for delay := time.Duration(0); pause(m.ctx, delay, nil); {
		sent := time.Now()
		exists, err := m.client.renew(m.ctx, m.currentLease())
		delay = retryDelay
		switch tried := awake.coversLease(time.Now()); {
		case m.ctx.Err() != nil:
		case err != nil && tried && m.silence() > 2*leaseTTL:
			m.depose()
			if !lost {
				m.config.Log("warning: out of touch with the cluster: %v", errNoQuorum)
			}
			lost = true
		case err != nil:
		case exists:
			m.mu.Lock()
			m.renewed = sent
			m.mu.Unlock()
			if lost {
				m.config.Log("in touch with the cluster again")
			}
			lost = false
			delay = renewInterval
		default:
			m.mu.Lock()
			m.lease = 0
			m.renewed = time.Time{}
			m.mu.Unlock()
			m.depose()
			m.config.Log("warning: the cluster took this node for dead; registering again")
			if err := m.register(m.ctx); err != nil {
				m.fail(err)
			}
		}
	}
}

// upkeep makes the node's keys agree with it: it answers roll calls, and undoes
// what a request did that arrived after the node had given it up.
func (m *Member) upkeep() {
	for {
		r, changed := m.current()
		// What fails here is tried again in the next round.
		if me, _ := r.node(m.id); me.alive() && (me.announced < r.rollCall || me.presence != m.presence()) {
			_ = m.announce(m.ctx)
		}
		if m.campaigning.TryLock() {
			abandoned := m.abandon(r)
			m.campaigning.Unlock()
			if abandoned {
				_ = m.vacate(m.ctx, leaderKey, sequenceKey, r.term)
			}
		}
		m.vacateEnded(r)
		if !pause(m.ctx, renewInterval, changed) {
			return
		}
	}
}

// AddCommitted changes how much of its memory the node is known to have given to workers. Other nodes see that within a second.
func (m *Member) AddCommitted(bytes int64) { m.committed.Add(bytes) }

// SetUnfit says whether the node is to be given no work for now, and reports whether that is news.
func (m *Member) SetUnfit(unfit bool) bool { return m.unfit.Swap(unfit) != unfit }

// announce writes the node's presence again, if it is alive.
func (m *Member) announce(ctx context.Context) error {
	key := alivePrefix + m.id
	lease := m.currentLease()
	if lease == 0 {
		return nil
	}
	return m.amend(ctx, clientv3.Compare(clientv3.LeaseValue(key), "=", lease),
		clientv3.OpPut(key, encode(m.presence()), clientv3.WithIgnoreLease()))
}

// Leave marks the node as Leaving, until it restarts. It begins no term from
// now on, even if Leave fails, but keeps one that it holds. It waits for a quorum until ctx ends.
func (m *Member) Leave(ctx context.Context) error {
	m.mu.Lock()
	m.leaving = true
	m.mu.Unlock()
	ctx, release := m.bound(ctx)
	defer release()
	if err := m.announce(ctx); err != nil {
		return fmt.Errorf("cannot tell the cluster that this node is leaving: %w", err)
	}
	return nil
}
