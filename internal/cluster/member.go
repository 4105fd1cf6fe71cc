// Package cluster keeps the membership and the leadership of a cluster in
// embedded etcd, and gives its nodes mutual TLS. It knows nothing of jobs.
// It is part of the engine and offered to no other program.
//
// A node is known until it is removed, and alive while it renews a lease. All
// live nodes run one build. At most one holds the leader key, or the key of
// any other [Lease], and every write is a transaction on such a key. One node runs etcd until
// three are alive, and then three do.
package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// errClosed is the answer of a member that has been closed.
var errClosed = errors.New("this node has left the cluster")

// closeStepTimeout bounds each step of Close that needs other nodes.
const closeStepTimeout = 1500 * time.Millisecond

// Member is this node's part in a cluster. Its methods may be called concurrently.
type Member struct {
	config      Config
	id, cluster string
	folder      *folder
	credentials Credentials
	tls         *tls.Config
	peers       net.Listener
	client      *client
	seat        *seat

	ctx     context.Context // ends when the member is closed or fails
	cancel  context.CancelCauseFunc
	loops   sync.WaitGroup
	failed  chan error
	closing sync.Once

	// committed is what AddCommitted has added up, and written the bytes that were put since the last compaction.
	committed, written atomic.Int64
	unfit              atomic.Bool

	campaigning sync.Mutex // held while a leader key may be ours with no Lease yet

	mu      sync.Mutex
	roster  *roster
	changed chan struct{} // closed when roster is replaced
	view    View
	lease   int64
	renewed time.Time // when the last renewal that succeeded was sent
	leaving bool
	leases  map[string]*Lease // the named ones, by token
	term    *Lease            // the newest as the leader, which may have ended
	spent   int64             // no term up to this one may begin
}

// ID is this node's id, which lasts as long as its data folder.
func (m *Member) ID() string { return m.id }

// ClusterID is the id that the cluster was given when it was founded.
func (m *Member) ClusterID() string { return m.cluster }

// Invitation is what another node needs, besides the token, to join.
func (m *Member) Invitation() Invitation {
	r, _ := m.current()
	return Invitation{Cluster: m.cluster, Build: m.config.Build, Storage: m.config.Storage, Endpoints: r.endpoints()}
}

// Peers is the peer port. It admits only holders of a cluster certificate, and Close closes it.
func (m *Member) Peers() net.Listener { return m.peers }

// Credentials are this node's certificate and key, for its workers.
func (m *Member) Credentials() Credentials { return m.credentials }

// Failed yields one error if the node cannot go on: it was removed, the cluster
// moved to another build without it, or its etcd died. Close must still be called.
func (m *Member) Failed() <-chan error { return m.failed }

func (m *Member) fail(err error) {
	if m.ctx.Err() != nil {
		return
	}
	m.cancel(err)
	select {
	case m.failed <- err:
	default:
	}
}

// Close ends the node's term and its lease, and stops its etcd. The node stays
// known to the cluster. It takes a few seconds at most, even with no quorum.
func (m *Member) Close() {
	m.closing.Do(func() {
		m.cancel(errClosed)
		m.loops.Wait()
		if lease := m.currentLease(); lease != 0 {
			ctx, cancel := context.WithTimeout(context.Background(), closeStepTimeout)
			_ = m.client.revoke(ctx, lease) // failing that, it expires
			cancel()
		}
		if m.client != nil {
			m.client.close()
		}
		if m.seat != nil {
			r, _ := m.current()
			m.seat.handOver(r)
			m.seat.close()
		}
		if m.peers != nil {
			m.peers.Close()
		}
		m.folder.close()
	})
}

// bound returns a context that also ends with the member.
func (m *Member) bound(ctx context.Context) (context.Context, func()) {
	return either(ctx, m.ctx)
}

// either returns a context that ends with ctx or with other, for the same cause.
func either(ctx, other context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	if other.Err() != nil {
		cancel(context.Cause(other))
	}
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() { stop(); cancel(nil) }
}

// pause waits for d, or less if wake is closed, and reports whether ctx lasts.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
