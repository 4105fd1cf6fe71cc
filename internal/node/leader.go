package node

import (
	"context"
	"time"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/job"
)

const prunePause = 10 * time.Minute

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

	all, _ := n.records.List(ctx)
	for _, r := range all {
		if r.Status.State != job.Suspended {
			continue
		}
		if err := n.jobs.RetrySuspended(ctx, r.Status.ID); err != nil && ctx.Err() == nil {
			n.config.Log("warning: cannot find out whether this weir can run job %s: %v", r.Status.ID, err)
		}
	}
	for sleep(ctx, prunePause) {
		n.deleteUnusedPlugins(ctx, term)
	}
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
