package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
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

	for name, call := range map[string]func(*Term) error{
		"Check":  func(t *Term) error { return t.Check(ctx) },
		"Put":    func(t *Term) error { return t.Put(ctx, "job", []byte("stale")) },
		"Delete": func(t *Term) error { return t.Delete(ctx, "job") },
		"List":   func(t *Term) error { _, err := t.List(ctx, ""); return err },
	} {
		unaware := &Term{member: a, number: old.number, writes: old.writes, writing: make(chan struct{}, 1)}
		unaware.ctx, unaware.end = context.WithCancelCause(ctx)
		if err := call(unaware); !errors.Is(err, ErrDeposed) {
			t.Errorf("%s of a deposed term: %v", name, err)
		}
	}
	old.Resign()
	must(t, current.Check(ctx))
	wantJob(t, current, "old")
	awaitView(t, b, "a new registration", func(v View) bool { return v.Nodes[0].Alive && v.Nodes[0].Session != session })
}

func TestALateCopyOfAWriteDoesNotUndoANewerOne(t *testing.T) {
	t.Parallel()
	term, ctx := lead(t, start(t, configure(t, nil))), bounded(t)
	must(t, term.Put(ctx, "job", []byte("first")))
	late := numbered(term.writes, clientv3.OpPut(dataPrefix+"job", "first"))
	must(t, term.Put(ctx, "job", []byte("second")))
	_, err := term.fenced(ctx, payload{}, late)
	must(t, err)
	wantJob(t, term, "second")
	must(t, term.Delete(ctx, "job"))
	wantJob(t, term, "")

	must(t, term.Put(ctx, "a", make([]byte, MaxValue-1)))
	must(t, term.Put(ctx, "b", make([]byte, MaxValue-1)))
	wantError(t, term.Put(ctx, "c", make([]byte, MaxValue)), "at most")
	if values, err := term.List(ctx, ""); len(values) != 2 || len(values["b"]) != MaxValue-1 {
		t.Errorf("listed %d values (%v), want both of the large ones", len(values), err)
	}
}

func TestAListGoesOnPastItsFirstPage(t *testing.T) {
	t.Parallel()
	term, want := lead(t, start(t, configure(t, nil))), map[string][]byte{}
	for n := range 2*pageValues + 1 {
		key := "jobs/" + strings.Repeat("a", n)
		want[key] = []byte{byte(n)}
		must(t, term.Put(bounded(t), key, want[key]))
	}
	must(t, term.Put(bounded(t), "jobs0", []byte("the first key after them")))
	if got, err := term.List(bounded(t), "jobs/"); err != nil || !maps.EqualFunc(got, want, bytes.Equal) {
		t.Fatalf("listed %v, %v", got, err)
	}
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
	term.Resign()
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
	term, value := lead(t, members[0]), make([]byte, 64<<10)
	members[2].Close()
	for range snapshotEntries + 2*catchUpEntries {
		must(t, term.Put(bounded(t), "job", value))
	}
	must(t, term.Put(bounded(t), "job", []byte("last")))
	await(t, "the old values to go", func() bool { return members[0].seat.server.Server.Backend().SizeInUse() < 3*historyBytes })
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
		term.Resign()
	}
	backend := m.seat.server.Server.Backend()
	backend.ForceCommit()
	await(t, "the old values to go", func() bool { return backend.SizeInUse() < 3*historyBytes })
}
