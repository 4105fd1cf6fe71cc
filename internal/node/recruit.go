package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/wire"
)

const (
	spawnTimeout = 5 * time.Second
	// gathering is how long after its own start a leader waits for nodes that are missing,
	// so that jobs do not crowd onto the first nodes of a cluster that is coming back.
	gathering    = 3 * time.Second
	recruitPause = 100 * time.Millisecond
)

// startWorkers takes the nodes that have the fewest workers, and passes over those that do not answer.
func (l *leader) startWorkers(ctx context.Context, p posting, count int, others crew) (started crew, err error) {
	var passedOver error
	for tried := map[string]bool{}; len(started) < count; {
		select {
		case <-l.closing:
			started.stop(0)
			return nil, errHandedOver
		case <-ctx.Done():
			started.stop(0)
			return nil, context.Cause(ctx)
		default:
		}
		nodes, missing := l.candidates(slices.Concat(others, started), tried)
		if nodes = l.book(nodes, count-len(started)); len(nodes) > 0 {
			var more crew
			if more, err = l.spawnAll(ctx, p, nodes); err != nil && ctx.Err() == nil {
				passedOver = err
			}
			for started = append(started, more...); len(nodes) > 0; nodes = nodes[1:] {
				tried[nodes[0].ID] = true
			}
			continue
		}
		none := len(others)+len(started) == 0
		if none && err != nil {
			return nil, err
		} else if !none && (!missing || time.Since(l.host.started) > gathering) {
			break
		}
		clear(tried)
		select {
		case <-time.After(recruitPause):
		case <-ctx.Done():
		}
	}
	if passedOver != nil && len(started) < count {
		fmt.Fprintf(p.log, "warning: the job gets fewer workers than it could use: %v\n", passedOver)
	}
	return started, nil
}

// candidates returns the nodes to try. Missing says that some node without one of the workers is not among them.
func (l *leader) candidates(workers crew, tried map[string]bool) (nodes []cluster.Node, missing bool) {
	view, _ := l.host.member.View()
	for _, n := range view.Nodes {
		switch {
		case slices.ContainsFunc(workers, func(w *process) bool { return w.node.ID == n.ID }), n.Leaving:
		case n.Alive && !tried[n.ID]:
			nodes = append(nodes, n)
		default:
			missing = true
		}
	}
	return nodes, missing
}

// book picks the nodes with the fewest workers, and counts one more on each at once, so that jobs which start together spread out.
func (l *leader) book(nodes []cluster.Node, count int) []cluster.Node {
	l.mu.Lock()
	defer l.mu.Unlock()
	slices.SortStableFunc(nodes, func(a, b cluster.Node) int { return cmp.Compare(l.load[a.ID], l.load[b.ID]) })
	nodes = nodes[:min(len(nodes), count)]
	for _, n := range nodes {
		l.load[n.ID]++
	}
	return nodes
}

func (l *leader) unbook(n cluster.Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.load[n.ID]--
}

// spawnAll returns the workers that it could start, and why it could not start others.
func (l *leader) spawnAll(ctx context.Context, p posting, nodes []cluster.Node) (crew, error) {
	workers, errs := make(crew, len(nodes)), make([]error, len(nodes))
	var all sync.WaitGroup
	for i, n := range nodes {
		all.Go(func() {
			if workers[i], errs[i] = l.spawn(ctx, p, n); errs[i] != nil {
				errs[i] = fmt.Errorf("node %s started no worker: %w", n.API, errs[i])
			}
		})
	}
	all.Wait()
	return slices.DeleteFunc(workers, func(w *process) bool { return w == nil }), errors.Join(errs...)
}

// spawn has a node start a worker, whose commands and events then travel on the connection. Closing that kills it.
// The node must be booked, and stays so for the worker's life.
func (l *leader) spawn(ctx context.Context, p posting, n cluster.Node) (*process, error) {
	life, end := context.WithCancelCause(l.lifetime())
	leaving := make(chan struct{})
	go l.follow(life, n, sync.OnceFunc(func() { close(leaving) }), end)
	defer context.AfterFunc(ctx, func() { end(context.Cause(ctx)) })()
	defer time.AfterFunc(spawnTimeout, func() { end(fmt.Errorf("it has not answered for %s", spawnTimeout)) }).Stop()

	query := url.Values{"job": {p.job}, "term": {strconv.FormatInt(l.term.Number(), 10)}, "dir": {p.settings.Dir}, "work-dir": {p.settings.WorkDir}}
	query.Set("debug", strconv.FormatBool(p.settings.LogDebug))
	conn, err := l.host.upgrade(life, "https://"+n.Peer+workersRoute+"?"+query.Encode())
	if err != nil {
		end(err)
		l.unbook(n)
		return nil, context.Cause(life)
	}
	context.AfterFunc(life, func() { conn.Close() })
	w := &process{
		node: n, leaving: leaving, send: wire.Queued(wire.Sender[*wire.Command](conn)), events: make(chan *wire.Event),
		kill: func() { end(errors.New("it was killed")) },
	}
	go func() {
		w.watchRemote(conn, p)
		if end(errors.New("the connection broke")); w.death == nil {
			w.death = fmt.Errorf("the worker on node %s was lost: %w", n.API, context.Cause(life))
		}
		l.unbook(n)
		close(w.events)
	}()
	spawned, alive := <-w.events
	if !alive {
		return nil, w.death
	}
	w.pid = int(spawned.GetSpawned())
	return w, nil
}

// follow says when a worker's node is leaving, and ends the worker's life with the node's.
func (l *leader) follow(life context.Context, n cluster.Node, leave func(), end context.CancelCauseFunc) {
	for closing := l.closing; ; {
		view, changed := l.host.member.View()
		i := slices.IndexFunc(view.Nodes, func(now cluster.Node) bool { return now.ID == n.ID && now.Session == n.Session })
		if i < 0 {
			end(errors.New("the node has dropped out of the cluster"))
		} else if view.Nodes[i].Leaving {
			leave()
		}
		select {
		case <-changed:
		case <-closing:
			closing = nil
			leave()
		case <-life.Done():
			return
		}
	}
}
