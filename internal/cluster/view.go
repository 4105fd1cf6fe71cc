package cluster

import (
	"context"
	"errors"
	"slices"
)

// Node is one node, as every other sees it.
type Node struct {
	ID      string `json:"id"`
	API     string `json:"address"`
	Peer    string `json:"peer"` // host:port of the peer port
	CPUs    int    `json:"cpus"`
	Alive   bool   `json:"alive"`
	Leaving bool   `json:"leaving"`
	Voter   bool   `json:"voter"`
	Leader  bool   `json:"leader"`
	// Session changes whenever the node registers anew, so it shows a restart
	// that was too quick to be seen as a death. It is 0 for a dead node.
	Session int64 `json:"-"`
	// Memory is what its host may use, and Committed what it has given to workers.
	Memory    int64 `json:"-"`
	Committed int64 `json:"-"`
	// Unfit says that it cannot write its data folder.
	Unfit bool `json:"-"`
}

// View is the cluster at one moment.
type View struct {
	Nodes []Node `json:"nodes"` // dead ones too, in joining order
	Term  int64  `json:"term"`  // the Number of the leader's lease, or 0 with no leader
	// Leases has the id of the node that holds each named lease. It is never changed.
	Leases map[string]string `json:"-"`
}

// Staying reports whether the node is alive, and is not stopping.
func (n Node) Staying() bool { return n.Alive && !n.Leaving }

// Node returns the node with an id, or the zero value.
func (v View) Node(id string) Node {
	if i := slices.IndexFunc(v.Nodes, func(n Node) bool { return n.ID == id }); i >= 0 {
		return v.Nodes[i]
	}
	return Node{}
}

// Leader returns the node that leads, if one does.
func (v View) Leader() (Node, bool) {
	if i := slices.IndexFunc(v.Nodes, func(n Node) bool { return n.Leader }); i >= 0 {
		return v.Nodes[i], true
	}
	return Node{}, false
}

// CanLoseNode reports whether the cluster would go on without any one node.
func (v View) CanLoseNode() bool {
	live := 0
	for _, n := range v.Nodes {
		if n.Voter && n.Alive {
			live++
		}
	}
	return live >= fullVoters
}

// View returns the cluster as last seen, and a channel that closes when that
// may have changed. It does not change while the node is out of touch. After a loss of
// quorum, nodes that died meanwhile stay alive in it for one more lease.
func (m *Member) View() (View, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return View{slices.Clone(m.view.Nodes), m.view.Term, m.view.Leases}, m.changed
}

// Await returns the first view that meets a condition, or the last once ctx has ended.
func (m *Member) Await(ctx context.Context, condition func(View) bool) (_ View, met bool) {
	for {
		view, changed := m.View()
		if condition(view) {
			return view, true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return view, false
		}
	}
}

var errNodeLost = errors.New("the node has dropped out of the cluster")

// WhileAlive returns a context that also ends with a node's session.
func (m *Member) WhileAlive(ctx context.Context, n Node) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		m.Await(ctx, func(v View) bool { return v.Node(n.ID).Session != n.Session })
		cancel(errNodeLost)
	}()
	return ctx, cancel
}

func (r *roster) view() View {
	v := View{Term: r.term, Leases: map[string]string{}}
	for name, held := range r.leases {
		v.Leases[name] = held.node()
	}
	for _, e := range r.nodes {
		v.Nodes = append(v.Nodes, Node{
			ID: e.id, API: e.API, Peer: e.Peer, CPUs: e.CPUs, Session: e.lease, Memory: e.Memory, Committed: e.Committed, Unfit: e.Unfit,
			Alive: e.alive(), Leaving: e.Leaving, Voter: e.Voter, Leader: e.id == r.leader,
		})
	}
	return v
}
