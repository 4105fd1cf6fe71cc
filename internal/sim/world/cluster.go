package world

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir-io/weir/internal/launcher"
	"github.com/weir-io/weir/internal/wire"
)

const (
	// Once a tick a node renews its session, pings its workers and looks for jobs that nobody supervises.
	tick        = time.Second
	sessionTerm = 4 * time.Second
	// The connection to a worker breaks after so many ticks of silence.
	silentTicks     = 5
	handOverTimeout = 10 * time.Second
)

var (
	jobTakenOver      = newCounter("outcome: a job is taken over")
	takenFromLiveNode = newCounter("outcome: a job is taken from a supervisor that is still alive")
)

// cluster is hosts that each run a node, which comes back some time after it dies.
type cluster struct {
	world *world
	etcd  *records
	nodes []*node // the last on each host
}

func newCluster(w *world, size int) *cluster {
	c := &cluster{world: w, etcd: newRecords(), nodes: make([]*node, size)}
	for i := range c.nodes {
		c.startNode(i, &host{name: fmt.Sprint("n", i+1)})
	}
	return c
}

func (c *cluster) records() *records { return c.etcd }

func (c *cluster) hosts() (all []*host) {
	for _, n := range c.nodes {
		all = append(all, n.host)
	}
	return all
}

func (c *cluster) nodeFor(jobID string) *node {
	if n := c.etcd.holder(jobID); n != nil {
		return n
	}
	if members := c.members(); len(members) > 0 {
		return members[0]
	}
	return nil
}

// members returns the nodes that etcd takes for available, in a random order.
func (c *cluster) members() []*node {
	members := slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n.session.expired || n.isLeaving })
	rand.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return members
}

func (c *cluster) startNode(index int, on *host) {
	n := c.world.newNode("node", on, c.etcd, "cluster", func(n *node) launcher.Launcher { return clusterLauncher{c, n} })
	n.leaving = make(chan struct{})
	n.cleanUps = append(n.cleanUps, func() {
		c.world.endAfter(between(200*time.Millisecond, 8*time.Second), func() { c.startNode(index, on) })
	})
	c.nodes[index] = n
	n.id.Go(func() { c.runNode(n) })
}

func (c *cluster) runNode(n *node) {
	expiry := n.expireSessionLater()
	renewed := time.Now()
	time.Sleep(rand.N(tick))
	for range time.Tick(tick) {
		n.watchConnections()
		if n.session.expired && (n.host.cuts == 0 || time.Since(renewed) > sessionTerm) {
			n.session.cancel()
		}
		if n.host.cuts > 0 {
			continue
		}
		if n.session.expired {
			c.world.Tracef("begins a new session")
			n.session = newSession()
			expiry = n.expireSessionLater()
		}
		expiry.Reset(sessionTerm)
		renewed = time.Now()
		n.pingWorkers()
		c.takeOverOrphans(n)
	}
}

// expireSessionLater returns etcd's timer of the node's session.
func (n *node) expireSessionLater() (expiry *time.Timer) {
	s := n.session
	outside(func() {
		expiry = time.AfterFunc(sessionTerm, func() {
			n.world.Tracef("the session of %s expires", n.name)
			s.expired = true
		})
	})
	return expiry
}

func (n *node) pingWorkers() {
	for _, p := range n.workers {
		if p.parent == n && !p.dead {
			p.id.Go(func() { p.inbox <- &wire.Command{Command: &wire.Command_Ping{Ping: new(wire.Empty)}} })
		}
	}
}

// watchConnections gives up the workers whose other node has been silent for too long.
func (n *node) watchConnections() {
	isSilent := func(other *node, silence *int) bool {
		*silence++
		if other.responds() && connected(n.host, other.host) {
			*silence = 0
		}
		return *silence == silentTicks
	}
	for _, p := range n.workers {
		switch {
		case p.parent == p.owner:
		case n == p.owner && isSilent(p.parent, &p.parentSilence):
			p.disconnect(errors.New("its node is silent"))
		case n == p.parent && isSilent(p.owner, &p.ownerSilence):
			outside(p.kill)
		}
	}
}

func (c *cluster) takeOverOrphans(n *node) {
	for _, id := range c.etcd.ids() {
		if c.etcd.byID[id].Status.State.Ended() || c.etcd.holder(id) != nil || n.isLeaving {
			continue
		}
		last := c.etcd.leases[id]
		go func() {
			if err := n.supervisor.TakeOver(context.Background(), id); err != nil {
				return
			}
			c.world.count(jobTakenOver)
			if last != nil && !last.node.dead {
				c.world.count(takenFromLiveNode)
			}
		}()
	}
}

// leave is SIGTERM.
func (n *node) leave() {
	if n.isLeaving {
		return
	}
	n.isLeaving = true
	close(n.leaving)
	n.id.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), handOverTimeout)
		defer cancel()
		n.supervisor.HandOver(ctx)
		eventually(handOverTimeout, func() bool { return len(n.world.livingOn(n.host)) == 1 })
		n.session.expired = true
		n.exit()
	})
}

// clusterLauncher starts the workers of the jobs that one node supervises.
type clusterLauncher struct {
	*cluster
	owner *node
}

func (l clusterLauncher) Start(_ context.Context, _ launcher.Spec, count int, others launcher.Workers) (started launcher.Workers, err error) {
	if err := l.world.step(launching); err != nil {
		return nil, err
	}
	for _, n := range append([]*node{l.owner}, l.members()...) {
		taken := slices.ContainsFunc(slices.Concat(others, started), func(w *launcher.Worker) bool { return w.Node == n.host.name })
		if len(started) < count && !taken && !n.dead && connected(n.host, l.owner.host) {
			p := startWorker(n, l.owner)
			p.handle.Node = n.host.name
			p.handle.Leaving = n.leaving
			started = append(started, p.handle)
		}
	}
	return started, nil
}

func (l clusterLauncher) CPUs() int { return len(l.nodes) }
