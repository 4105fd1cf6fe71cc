package cluster

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/testport"
)

const patience = 30 * time.Second

var addresses atomic.Int32

// configure describes a new node, which joins through via unless that is nil.
func configure(t *testing.T, via *Member) Config {
	n := addresses.Add(1)
	c := Config{
		DataDir: t.TempDir(), Host: "127.0.0.1", API: fmt.Sprintf("http://127.0.0.1:%d", n),
		PeerPort: testport.Reserve(t), EtcdPort: testport.Reserve(t), RaftPort: testport.Reserve(t),
		Storage: "/shared", Token: "the token", Build: "build-one",
		Log: func(format string, args ...any) { t.Logf("node %d: %s", n, fmt.Sprintf(format, args...)) },
	}
	if via != nil {
		c.Join = func(context.Context) (Invitation, error) { return via.Invitation(), context.Cause(via.ctx) }
	}
	return c
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startAll starts nodes together, as voters that need each other must be.
func startAll(t *testing.T, configs ...Config) []*Member {
	t.Helper()
	members := make([]*Member, len(configs))
	errs := make([]error, len(configs))
	var starts sync.WaitGroup
	for i, c := range configs {
		starts.Go(func() { members[i], errs[i] = Start(bounded(t), c) })
	}
	starts.Wait()
	t.Cleanup(func() { closeAll(members...) })
	for _, err := range errs {
		must(t, err)
	}
	return members
}

func start(t *testing.T, c Config) *Member {
	t.Helper()
	return startAll(t, c)[0]
}

func closeAll(members ...*Member) {
	var closes sync.WaitGroup
	for _, m := range members {
		if m != nil {
			closes.Go(m.Close)
		}
	}
	closes.Wait()
}

// kill stops a node without a word to the others, so its lease stays.
func kill(m *Member) {
	m.cancel(errClosed)
	m.loops.Wait()
	m.mu.Lock()
	m.lease = 0
	m.roster = &roster{}
	m.mu.Unlock()
	m.Close()
}

// grow makes a cluster of three or more nodes, and waits for its voters.
func grow(t *testing.T, size int) []*Member {
	t.Helper()
	members := []*Member{start(t, configure(t, nil))}
	for len(members) < size {
		members = append(members, start(t, configure(t, members[0])))
	}
	for _, m := range members {
		awaitShape(t, m, "VVV"+strings.Repeat("S", size-3))
	}
	return members
}

// shape spells a view: V for a voter and S for a spare, in lower case if dead.
func shape(v View) (letters string) {
	for _, n := range v.Nodes {
		letter := "S"
		if n.Voter {
			letter = "V"
		}
		if !n.Alive {
			letter = strings.ToLower(letter)
		}
		letters += letter
	}
	return letters
}

func awaitView(t *testing.T, m *Member, what string, holds func(View) bool) View {
	t.Helper()
	for deadline := time.After(patience); ; {
		v, changed := m.View()
		if holds(v) {
			return v
		}
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("waited for %s, but the view is %s: %+v", what, shape(v), v)
		}
	}
}

func awaitShape(t *testing.T, m *Member, want string) View {
	t.Helper()
	return awaitView(t, m, want, func(v View) bool { return shape(v) == want })
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx := bounded(t); !holds(); {
		if !pause(ctx, 10*time.Millisecond, nil) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func lead(t *testing.T, m *Member) *Lease {
	t.Helper()
	term, err := m.Lead(bounded(t))
	must(t, err)
	return term
}

func wantJob(t *testing.T, term *Lease, want string) {
	t.Helper()
	value, _, err := term.member.Get(bounded(t), "job")
	must(t, err)
	if got := string(value); got != want {
		t.Fatalf("the job is %q, want %q", got, want)
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one that says %q", err, word)
		}
	}
}

func wantRefusal(t *testing.T, c Config, words ...string) {
	t.Helper()
	m, err := Start(bounded(t), c)
	closeAll(m)
	wantError(t, err, words...)
}
