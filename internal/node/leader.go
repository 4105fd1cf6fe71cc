package node

import (
	"context"
	"errors"
	"time"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/job"
)

const (
	prunePause = 10 * time.Minute
	retryPause = 2 * time.Second
)

func (n *Node) standForLeader() {
	for {
		term, err := n.member.Lead(n.staying)
		if err != nil {
			return // the node is stopping, or Failed has the cause
		}
		n.config.Log("this node leads the cluster")
		n.lead(term)
		if n.staying.Err() == nil {
			n.config.Log("this node no longer leads the cluster")
		}
	}
}

// lead does the leader's work for one term.
func (n *Node) lead(term *cluster.Lease) {
	defer term.Release()
	ctx, cancel := context.WithCancel(term.Context())
	defer cancel()
	defer context.AfterFunc(n.staying, cancel)()

	for err := n.retrySuspended(ctx); err != nil && sleep(ctx, retryPause); err = n.retrySuspended(ctx) {
		n.config.Log("warning: cannot yet find out whether this weir can run the suspended jobs: %v", err)
	}
	for sleep(ctx, prunePause) {
		n.deleteUnusedPlugins(ctx, term)
	}
}

// retrySuspended offers each suspended job to the nodes again, since they may have another build now.
func (n *Node) retrySuspended(ctx context.Context) (failed error) {
	all, err := n.records.List(ctx)
	if errors.Is(err, errOutOfTouch) {
		return err
	}
	for _, r := range all {
		if r.Status.State == job.Suspended {
			failed = errors.Join(failed, n.jobs.RetrySuspended(ctx, r.Status.ID))
		}
	}
	return failed
}

// deleteUnusedPlugins goes by every job's record, since jobs share plugins.
func (n *Node) deleteUnusedPlugins(ctx context.Context, term *cluster.Lease) {
	all, err := n.records.List(ctx)
	if err != nil {
		return
	}
	used := map[string]bool{}
	for _, r := range all {
		for _, v := range r.History.Versions {
			used[v.PluginHash()] = true
		}
	}
	n.plugins.DeleteUnused(ctx, term.Check, used)
}
