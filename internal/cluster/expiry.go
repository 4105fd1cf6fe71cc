package cluster

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver"
)

// etcd must not end leases itself. A leader of etcd that thaws finds them all
// overdue by its own clock, and can pass their revocation on to its successor,
// which would take every healthy node for dead. So etcd grants them for a year,
// and expire ends those that have gone leaseTTL without a renewal.
const (
	grantedTTL     = 365 * 24 * time.Hour
	expiryInterval = 200 * time.Millisecond
)

// uptime knows for how long a loop has gone round without a stall, of its machine, process or disk. A silence during one shows nothing.
type uptime struct{ since, last time.Time }

// coversLease notes a round, and reports whether a whole lease has passed since the last stall.
func (v *uptime) coversLease(now time.Time) bool {
	if now.Sub(v.last) > leaseTTL/2 {
		v.since = now
	}
	v.last = now
	return now.Sub(v.since) > leaseTTL
}

// expire revokes silent leases whenever s leads etcd, until s stops.
func expire(s *etcdserver.EtcdServer) {
	for awake := new(uptime); ; {
		select {
		case <-s.StoppingNotify():
			return
		case <-time.After(expiryInterval):
		}
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		if silent, err := silentLeases(ctx, s); err == nil && awake.coversLease(time.Now()) {
			for _, lease := range silent {
				_, _ = s.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: lease}) // failing that, in the next round
			}
		}
		cancel()
	}
}

// silentLeases returns overdue leases, once a quorum has confirmed that s is the one who would know.
// It asks the quorum even if there are none, so that it fails whenever a renewal would.
func silentLeases(ctx context.Context, s *etcdserver.EtcdServer) (silent []int64, _ error) {
	term := s.Term()
	leads := func() bool { return s.Leader() == s.MemberID() && s.Term() == term }
	if !leads() {
		return nil, nil
	}
	all, err := s.LeaseLeases(ctx, &pb.LeaseLeasesRequest{})
	if err != nil {
		return nil, err
	}
	for _, lease := range all.Leases {
		left, err := s.LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: lease.ID})
		if err == nil && left.TTL < int64((grantedTTL-leaseTTL)/time.Second) {
			silent = append(silent, lease.ID)
		}
	}
	if _, err := s.Range(ctx, &pb.RangeRequest{Key: []byte(leaderKey)}); err != nil || !leads() {
		return nil, err
	}
	return silent, nil
}
