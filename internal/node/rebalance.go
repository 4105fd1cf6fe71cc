package node

import (
	"slices"
	"time"

	"github.com/weir-io/weir/internal/agent"
	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/lifecycle"
	"github.com/weir-io/weir/internal/placement"
	"github.com/weir-io/weir/internal/supervisor"
)

const (
	// newcomerWait is how long a node must have been up before jobs move to it, so that one which keeps failing at its start gets none.
	newcomerWait = 5 * time.Second
	// movePause follows each move, so that the next is decided on loads that show it.
	movePause = 1500 * time.Millisecond
)

// shareWithNewcomers gives work to each node that joins or comes back. It looks at each job of this node's once, and moves one at a time.
func (n *Node) shareWithNewcomers() {
	seen, _ := n.member.View()
	var pending []*supervisor.Job
	for n.staying.Err() == nil {
		hasNewcomer := func(v cluster.View) bool {
			return slices.ContainsFunc(v.Nodes, func(other cluster.Node) bool { return other.Staying() && seen.Node(other.ID).Session != other.Session })
		}
		switch view, _ := n.member.View(); {
		case hasNewcomer(view):
			seen = view
			pending = n.jobs.Live()
			sleep(n.staying, newcomerWait)
		case len(pending) == 0:
			n.member.Await(n.staying, hasNewcomer)
		case n.offer(pending[0]):
			pending = pending[1:]
		default:
			pending = append(pending[1:], pending[0])
			sleep(n.staying, movePause)
		}
	}
}

// offer moves a job if that would spread the load. It returns false if the job is busy, and is to be looked at again.
func (n *Node) offer(j *supervisor.Job) bool {
	if n.jobs.Job(j.ID()) != j {
		return true
	}
	if j.Status().Phase != job.Processing {
		return false
	}
	view, _ := n.member.View()
	loads := agent.Loads(view)
	footprint := j.Footprint()
	own := slices.IndexFunc(loads, func(l placement.Load) bool { return l.Node == n.member.ID() })
	demand := placement.Demand(footprint.StateMemory)
	switch {
	case own < 0:
		return true
	case footprint.Workers < min(footprint.Width, len(loads)):
		j.Move(lifecycle.Spread)
	case footprint.Workers < len(loads) && placement.Improves(loads[own], placement.Rank(loads, demand)[0], demand):
		j.Move(lifecycle.Rebalance)
	default:
		return true
	}
	sleep(n.staying, movePause)
	return true
}
