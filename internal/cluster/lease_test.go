package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/grpc"
)

func TestEtcdFencesATermThatDoesNotKnowItHasEnded(t *testing.T) {
	t.Parallel()
	a := start(t, configure(t, nil))
	b := start(t, configure(t, a))
	ctx := bounded(t)
	old := lead(t, a)
	must(t, old.Put(ctx, "job", []byte("old")))
	session := a.currentLease()
	must(t, b.client.revoke(ctx, session))
	current := lead(t, b)
	await(t, "the old term to end", func() bool { return old.Context().Err() != nil })

	for name, call := range map[string]func(*Lease) error{
		"Check":  func(t *Lease) error { return t.Check(ctx) },
		"Put":    func(t *Lease) error { return t.Put(ctx, "job", []byte("stale")) },
		"Delete": func(t *Lease) error { return t.Delete(ctx, "job") },
	} {
		unaware := a.newLease(old.key, old.sequenceKey)
		unaware.number = old.number
		unaware.writes = old.writes
		if err := call(unaware); !errors.Is(err, ErrDeposed) {
			t.Errorf("%s of a deposed term: %v", name, err)
		}
	}
	old.Release()
	must(t, current.Check(ctx))
	wantJob(t, current, "old")
	awaitView(t, b, "a new registration", func(v View) bool { return v.Nodes[0].Alive && v.Nodes[0].Session != session })
}

func TestALateCopyOfAWriteDoesNotUndoANewerOne(t *testing.T) {
	t.Parallel()
	term := lead(t, start(t, configure(t, nil)))
	ctx := bounded(t)
	must(t, term.Put(ctx, "job", []byte("first")))
	late := term.numbered(term.writes, clientv3.OpPut(dataPrefix+"job", "first"))
	must(t, term.Put(ctx, "job", []byte("second")))
	_, err := term.fenced(ctx, payload{}, late)
	must(t, err)
	wantJob(t, term, "second")
	must(t, term.Delete(ctx, "job"))
	wantJob(t, term, "")

	must(t, term.Put(ctx, "a", make([]byte, MaxValue-1)))
	must(t, term.Put(ctx, "b", make([]byte, MaxValue-1)))
	wantError(t, term.Put(ctx, "c", make([]byte, MaxValue)), "at most")
	if value, _, err := term.member.Get(ctx, "b"); len(value) != MaxValue-1 {
		t.Errorf("got %d bytes of the large value: %v", len(value), err)
	}
}

func TestARevisionGrowsWithItsValueAlone(t *testing.T) {
	t.Parallel()
	m := start(t, configure(t, nil))
	ctx := bounded(t)
	term := lead(t, m)
	for _, key := range []string{"jobs/a", "jobs/b", "jobs0"} {
		must(t, term.Put(ctx, key, []byte("first")))
	}
	before, err := m.Revisions(ctx, "jobs/")
	must(t, errors.Join(err, term.Put(ctx, "jobs/b", []byte("second"))))
	after, err := m.Revisions(ctx, "jobs/")
	if len(after) != 2 || after["jobs/a"] != before["jobs/a"] || after["jobs/b"] <= before["jobs/b"] {
		t.Fatalf("they went from %v to %v; %v", before, after, err)
	}
}

func TestANamedLeaseHasOneHolderAndEndsWithItsNodeAlone(t *testing.T) {
	t.Parallel()
	a := start(t, configure(t, nil))
	b := start(t, configure(t, a))
	ctx := bounded(t)
	term := lead(t, a)
	lost, err := a.Acquire(ctx, "one")
	must(t, err)
	kept, err := b.Acquire(ctx, "two")
	must(t, err)
	for _, m := range []*Member{a, b} {
		if _, err := m.Acquire(ctx, "one"); !errors.Is(err, ErrHeld) {
			t.Fatalf("a second holder gets: %v", err)
		}
	}
	must(t, b.client.revoke(ctx, a.currentLease()))
	await(t, "the node's leases to end", func() bool { return lost.Context().Err() != nil && term.Context().Err() != nil })
	must(t, kept.Put(ctx, "job", []byte("kept")))
	next, err := b.Acquire(ctx, "one")
	must(t, err)
	if err := lost.Put(ctx, "job", []byte("stale")); !errors.Is(err, ErrDeposed) {
		t.Errorf("a write of the lost lease: %v", err)
	}
	lost.Release()
	must(t, next.Check(ctx))
	wantJob(t, next, "kept")
	next.Release()
	awaitView(t, a, "one lease", func(v View) bool { return maps.Equal(v.Leases, map[string]string{"two": b.ID()}) })
}

func TestALeaseThatArrivesAfterItsNodeStoppedWaitingIsGivenUp(t *testing.T) {
	t.Parallel()
	m := start(t, configure(t, nil))
	ctx := bounded(t)
	_, err := m.client.transact(ctx, nil, then(clientv3.OpPut(leasePrefix+"one", m.ID()+" late", clientv3.WithLease(clientv3.LeaseID(m.currentLease())))))
	must(t, err)
	await(t, "the lease to be free", func() bool {
		_, err := m.Acquire(ctx, "one")
		return err == nil
	})
}

func TestALargeCallIsGivenTimeAtItsFirstTry(t *testing.T) {
	t.Parallel()
	c := newClient(&tls.Config{})
	c.voters = []*endpoint{{}}
	began := time.Now()
	deadline, err := retry(bounded(t), c, payload{usual: MaxValue, most: MaxValue}, func(ctx context.Context, _ *grpc.ClientConn) (time.Time, error) {
		deadline, _ := ctx.Deadline()
		return deadline, nil
	})
	if given := deadline.Sub(began); err != nil || given < 5*time.Second {
		t.Fatalf("it is given %s; %v", given, err)
	}
}

func TestACallThatKeepsFailingGetsTimeForItsLargestPayload(t *testing.T) {
	t.Parallel()
	size := payload{usual: 4 << 20, most: 64 << 20}
	for failing, want := range map[time.Duration]time.Duration{0: 5 * time.Second, time.Minute: 12 * time.Second, time.Hour: 69 * time.Second} {
		if got := size.timeout(failing); got != want {
			t.Errorf("after %s a try gets %s, want %s", failing, got, want)
		}
	}
}

func TestALeavingNodeDoesNotLeadAndAnUnclaimedKeyIsGivenUp(t *testing.T) {
	t.Parallel()
	a := start(t, configure(t, nil))
	b := start(t, configure(t, a))
	ctx := bounded(t)
	term := lead(t, a)
	must(t, a.Leave(ctx))
	awaitView(t, b, "a leaving leader", func(v View) bool { n, _ := v.Leader(); return n.Leaving && v.Term == term.Number() })
	must(t, term.Check(ctx))
	term.Release()
	brief, cancel := context.WithTimeout(ctx, renewInterval)
	defer cancel()
	if _, err := a.Lead(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Lead of a leaving node: %v", err)
	}

	// This is a campaign that arrives after its node has stopped waiting.
	_, err := a.client.transact(ctx, nil, then(clientv3.OpPut(leaderKey, a.ID(), clientv3.WithLease(clientv3.LeaseID(a.currentLease())))))
	must(t, err)
	must(t, lead(t, b).Check(ctx))
}

func TestATermEndsWithoutAQuorumAndAnotherBeginsWithOne(t *testing.T) {
	t.Parallel()
	a := start(t, configure(t, nil))
	b := start(t, configure(t, a))
	term := lead(t, b)
	kill(a)
	if err := term.Check(bounded(t)); !errors.Is(err, ErrDeposed) || b.InTouch() {
		t.Fatalf("with no quorum Check says %v, and InTouch %t", err, b.InTouch())
	}
	start(t, a.config)
	must(t, lead(t, b).Check(bounded(t)))
}

func TestRewritingAValueLeavesNoHistoryAndAbsentVotersCatchUp(t *testing.T) {
	t.Parallel()
	members := grow(t, 3)
	term := lead(t, members[0])
	value := make([]byte, 64<<10)
	members[2].Close()
	for range snapshotEntries + 2*catchUpEntries {
		must(t, term.Put(bounded(t), "job", value))
	}
	must(t, term.Put(bounded(t), "job", []byte("last")))
	await(t, "the old values to go", func() bool { return storedBytes(t, members[0]) < 2*historyBytes })
	returned := start(t, members[2].config)
	awaitShape(t, returned, "VVV")
	members[0].Close()
	wantJob(t, lead(t, returned), "last")
}

func TestShortTermsLeaveNoHistory(t *testing.T) {
	t.Parallel()
	m := start(t, configure(t, nil))
	for range 12 {
		term := lead(t, m)
		must(t, term.Put(bounded(t), "job", make([]byte, historyBytes/2)))
		term.Release()
	}
	await(t, "the old values to go", func() bool { return storedBytes(t, m) < 2*historyBytes })
}

// storedBytes adds up every revision that a voter's database holds. etcd's own SizeInUse would not do: it counts the pages of
// deleted revisions until two more transactions have been committed, and an idle server commits none.
func storedBytes(t *testing.T, m *Member) int {
	t.Helper()
	backend := m.seat.server.Server.Backend()
	backend.ForceCommit()
	tx := backend.ReadTx()
	tx.RLock()
	defer tx.RUnlock()
	total := 0
	must(t, tx.UnsafeForEach(schema.Key, func(_, revision []byte) error {
		total += len(revision)
		return nil
	}))
	return total
}
