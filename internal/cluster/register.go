package cluster

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/weir-io/weir/internal/stored"
)

// register makes the node alive on a new lease, or says why it may not be.
func (m *Member) register(ctx context.Context) error {
	self := m.folder.read()
	var lease, called int64
	var granted time.Time
	for {
		r, err := m.refresh(ctx)
		if err != nil {
			return err
		}
		me, known := r.node(m.id)
		rival, opposed := r.find(func(e entry) bool {
			return e.id != m.id && e.alive() && (e.Build != m.config.Build || !self.Joined && e.API == m.config.API)
		})
		predecessor, replacing := r.find(func(e entry) bool { return e.id != m.id && !self.Joined && e.API == m.config.API })
		switch {
		case self.Joined && !known:
			return refuse("node %s was removed from the cluster; to join again, empty the data folder %s and give --join", m.id, m.config.DataDir)
		case me.alive() && me.lease == lease:
			m.mu.Lock()
			m.lease = lease
			m.renewed = granted
			m.mu.Unlock()
			return nil
		case me.alive():
			err = m.client.revoke(ctx, me.lease)
		// A rival may be dead: a lease outlasts its node, and etcd revives leases
		// when it restarts. It either answers a roll call or expires.
		case opposed && called == 0:
			called, err = m.callRoll(ctx)
		case opposed && rival.announced < called:
			wait, cancel := context.WithTimeout(ctx, callTimeout) // no renewal would notice a frozen voter
			m.client.awaitChange(wait, rosterPrefix, r.revision)
			cancel()
		case opposed && rival.Build != m.config.Build:
			return otherBuild(m.config.Build, rival.Build, "the node at "+rival.API)
		case opposed:
			return refuse("node %s is running at %s already; give this node an address of its own", rival.id, rival.API)
		case replacing:
			m.config.Log("replacing the dead node %s, which had this address", predecessor.id)
			err = m.remove(ctx, r, predecessor)
		default:
			if lease == 0 {
				granted = time.Now()
				if lease, err = m.client.grant(ctx); err != nil {
					return err
				}
			}
			if err = m.enrol(ctx, r, self, lease); errors.Is(err, rpctypes.ErrLeaseNotFound) {
				lease = 0
				err = nil
			}
		}
		if err != nil {
			return fmt.Errorf("cannot register with the cluster: %w", err)
		}
	}
}

func (m *Member) callRoll(ctx context.Context) (revision int64, err error) {
	answer, err := m.client.transact(ctx, nil, then(clientv3.OpPut(rollCallKey, m.id)))
	if err != nil {
		return 0, err
	}
	return answer.Header.Revision, nil
}

// enrol writes the node's record and presence, unless r, by which it was admitted, is out of date.
func (m *Member) enrol(ctx context.Context, r *roster, self identity, lease int64) error {
	me, _ := r.node(m.id)
	nobodyNew := clientv3.Compare(clientv3.CreateRevision(alivePrefix), "<", r.revision+1).WithPrefix()
	sameVersion := clientv3.Compare(clientv3.ModRevision(versionKey), "<", r.revision+1)
	_, err := m.client.transact(ctx, when(nobodyNew, sameVersion, modifiedAt(nodePrefix+m.id, me.modified)), then(
		clientv3.OpPut(versionKey, fmt.Sprint(stored.Cluster.Version)),
		clientv3.OpPut(nodePrefix+m.id, encode(record{
			API: m.config.API, Peer: m.address(self.Ports.Peer), Etcd: m.address(self.Ports.Etcd), Raft: m.raftURL(self.Ports.Raft),
			CPUs: runtime.GOMAXPROCS(0), Voter: me.Voter || self.Founder && !self.Joined,
		})),
		clientv3.OpPut(alivePrefix+m.id, encode(m.presence()), clientv3.WithLease(clientv3.LeaseID(lease))),
	))
	return err
}
