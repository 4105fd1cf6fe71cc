package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/agent"
	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/jobstore"
	"github.com/weir-io/weir/internal/placement"
	"github.com/weir-io/weir/internal/supervisor"
)

// touchWait outlasts an election of etcd's.
const touchWait = 5 * time.Second

// Ready reports whether the node takes work, and its cluster has a leader.
func (n *Node) Ready() bool {
	view, _ := n.member.View()
	return n.staying.Err() == nil && view.Term != 0 && n.member.InTouch()
}

// View returns the cluster's nodes, unless the node's knowledge of them is stale.
func (n *Node) View(ctx context.Context) (cluster.View, error) {
	ctx, cancel := context.WithTimeout(ctx, touchWait)
	defer cancel()
	for !n.member.InTouch() {
		if !sleep(ctx, pollPause) {
			return cluster.View{}, errOutOfTouch
		}
	}
	view, _ := n.member.View()
	return view, nil
}

// RemoveNode has the cluster forget a dead node.
func (n *Node) RemoveNode(ctx context.Context, id string) error {
	if _, err := n.View(ctx); err != nil {
		return err
	}
	return n.member.Remove(ctx, id)
}

// Invitation returns what another node needs in order to join.
func (n *Node) Invitation(context.Context) (cluster.Invitation, error) {
	return n.member.Invitation(), nil
}

// Jobs returns this node's supervisor.
func (n *Node) Jobs() *supervisor.Supervisor { return n.jobs }

// Peer is the node that is to answer a request.
type Peer struct {
	// Address is that of its peer port, or "" for this node.
	Address string
	// WhileAlive returns a context that also ends when it drops out of the cluster.
	WhileAlive func(context.Context) (context.Context, context.CancelCauseFunc)
}

// await returns the node that choose picks. It asks again, until ctx ends, while that is the zero value.
func (n *Node) await(ctx context.Context, missing string, choose func(cluster.View) cluster.Node) (Peer, error) {
	for {
		view, changed := n.member.View()
		var chosen cluster.Node
		if n.member.InTouch() {
			chosen = choose(view)
		}
		if chosen.ID == n.member.ID() {
			return Peer{}, nil
		} else if chosen.Alive {
			return Peer{chosen.Peer, func(ctx context.Context) (context.Context, context.CancelCauseFunc) {
				return n.member.WhileAlive(ctx, chosen)
			}}, nil
		}
		select {
		case <-changed:
		case <-time.After(pollPause):
		case <-ctx.Done():
			if !n.member.InTouch() {
				return Peer{}, errOutOfTouch
			}
			return Peer{}, fault.Unavailable.Wrap(fmt.Errorf("%s, and nothing was done; try again", missing))
		}
	}
}

func leaderOf(view cluster.View) cluster.Node {
	if leader, _ := view.Leader(); leader.Staying() {
		return leader
	}
	return cluster.Node{}
}

// Leader waits for the cluster to have one.
func (n *Node) Leader(ctx context.Context) (Peer, error) {
	return n.await(ctx, "the cluster has no leader", leaderOf)
}

// Supervising waits for the node that answers for a job: the one that holds its lease or, once
// it has ended, the one that last did, which has its log. The leader answers for any other.
func (n *Node) Supervising(ctx context.Context, reference string) (Peer, error) {
	return n.await(ctx, "no node has taken the job over yet", func(view cluster.View) cluster.Node {
		r, err := jobstore.Find(ctx, n.records, reference, "")
		last := view.Node(r.Node)
		switch {
		case errors.Is(err, errOutOfTouch):
		case err != nil:
			return leaderOf(view)
		case view.Leases[r.Status.ID] == r.Node && r.Node != "":
			return last
		case r.Status.State.Ended() && last.Staying():
			return last
		case r.Status.State.Ended():
			return leaderOf(view)
		}
		return cluster.Node{}
	})
}

// Place waits for the node that is to supervise a new job, given its --state-memory.
func (n *Node) Place(ctx context.Context, stateMemory int64) (Peer, error) {
	return n.await(ctx, "no node takes work", func(view cluster.View) cluster.Node {
		return view.Node(n.bookings.place(agent.Loads(view), placement.Demand(stateMemory)))
	})
}

// bookingTime is about how long it takes for a new job to show in its node's load.
const bookingTime = time.Second

// bookings are the jobs that this node has lately placed, so that jobs which start together spread out.
type bookings struct {
	mu     sync.Mutex
	recent []booking
}

type booking struct {
	node   string
	demand int64
	at     time.Time
}

// place returns "" if there is no node.
func (b *bookings) place(loads []placement.Load, demand int64) string {
	if len(loads) == 0 {
		return ""
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recent = slices.DeleteFunc(b.recent, func(old booking) bool { return time.Since(old.at) > bookingTime })
	for _, booked := range b.recent {
		if i := slices.IndexFunc(loads, func(l placement.Load) bool { return l.Node == booked.node }); i >= 0 {
			loads[i].Committed += booked.demand
		}
	}
	node := placement.Rank(loads, demand)[0].Node
	b.recent = append(b.recent, booking{node, demand, time.Now()})
	return node
}
