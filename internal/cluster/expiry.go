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

// expire revokes silent leases whenever s leads etcd, until s stops.
func expire(s *etcdserver.EtcdServer) {
	awake := time.Now() // since when this process has run without a long stall
	for last := awake; ; {
		select {
		case <-s.StoppingNotify():
			return
		case <-time.After(expiryInterval):
		}
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		silent := silentLeases(ctx, s)
		if time.Since(last) > leaseTTL/2 {
			awake = time.Now() // nobody could renew meanwhile
		}
		last = time.Now()
		if time.Since(awake) > leaseTTL {
			for _, lease := range silent {
				_, _ = s.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: lease}) // failing that, in the next round
			}
		}
		cancel()
	}
}

// silentLeases returns overdue leases, once a quorum has confirmed that s is the one who would know.
func silentLeases(ctx context.Context, s *etcdserver.EtcdServer) (silent []int64) {
	term := s.Term()
	leads := func() bool { return s.Leader() == s.MemberID() && s.Term() == term }
	if !leads() {
		return nil
	}
	all, err := s.LeaseLeases(ctx, &pb.LeaseLeasesRequest{})
	if err != nil {
		return nil
	}
	for _, lease := range all.Leases {
		left, err := s.LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: lease.ID})
		if err == nil && left.TTL < int64((grantedTTL-leaseTTL)/time.Second) {
			silent = append(silent, lease.ID)
		}
	}
	if len(silent) == 0 {
		return nil
	}
	if _, err := s.Range(ctx, &pb.RangeRequest{Key: []byte(leaderKey)}); err != nil || !leads() {
		return nil
	}
	return silent
}
