package cluster

import "slices"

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
}

// View is the cluster at one moment.
type View struct {
	Nodes []Node `json:"nodes"` // dead ones too, in joining order
	Term  int64  `json:"term"`  // the leader's Term.Number, or 0 with no leader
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
// changes. It does not change while the node is out of touch. After a loss of
// quorum, nodes that died meanwhile stay alive in it for one more lease.
func (m *Member) View() (View, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return View{slices.Clone(m.view.Nodes), m.view.Term}, m.viewed
}

func (r *roster) view() View {
	v := View{Term: r.term}
	for _, e := range r.nodes {
		v.Nodes = append(v.Nodes, Node{
			ID: e.id, API: e.API, Peer: e.Peer, CPUs: e.CPUs, Session: e.lease,
			Alive: e.alive(), Leaving: e.Leaving, Voter: e.Voter, Leader: e.id == r.leader,
		})
	}
	return v
}
