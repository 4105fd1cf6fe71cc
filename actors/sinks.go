package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

// sinkRecovery brings a job's sinks to where an attempt begins.
type sinkRecovery struct {
	ctx      context.Context
	graph    *graph.Graph
	deploy   *wire.Deploy
	from     operator.Saved
	warnings []string
	// assumedCommitted says that --assume-committed has lifted a refusal.
	assumedCommitted bool
}

// ValidateSinks returns what the sinks would say of a deployment's starting point. It changes nothing.
func ValidateSinks(ctx context.Context, g *graph.Graph, deploy *wire.Deploy) (*wire.Done, error) {
	r := &sinkRecovery{ctx: ctx, graph: g, deploy: deploy}
	err := r.each(r.checkRewind)
	return &wire.Done{Warnings: r.warnings}, err
}

// AbortTransactions has the sinks discard the work of the attempts that a deployment lists as abandoned.
func AbortTransactions(ctx context.Context, g *graph.Graph, deploy *wire.Deploy) error {
	r := &sinkRecovery{ctx: ctx, graph: g, deploy: deploy}
	return r.each(r.abortLeftovers)
}

// each takes a step for every sink before the next step, so that a refused
// job has published nothing, and nothing is aborted while a commit is owed.
func (r *sinkRecovery) each(step func(*graph.Node) error) error {
	for _, n := range r.graph.Nodes {
		if n.Role != graph.Sink {
			continue
		}
		if err := operator.Guard(func() error { return step(n) }); err != nil {
			return fmt.Errorf("%s: %w", n.Identity, err)
		}
	}
	return nil
}

func startOf(d *wire.Deploy, uid string) operator.Start {
	covers := func(job string, checkpoint uint64) bool {
		return slices.ContainsFunc(d.Covered, func(a *wire.Ancestor) bool {
			return a.JobId == job && a.RewoundAfter < checkpoint && checkpoint <= a.Checkpoint
		})
	}
	return operator.Start{
		JobID: d.JobId, Attempt: d.Attempt, UID: uid, Covers: covers,
		Abandoned: d.Abandoned, Restored: len(d.Covered) > 0, Restarting: d.Restarting,
	}
}

func (r *sinkRecovery) warn(n *graph.Node, format string, args ...any) {
	r.warnings = append(r.warnings, n.String()+" "+fmt.Sprintf(format, args...))
}

func (r *sinkRecovery) checkRewind(n *graph.Node) error {
	if !r.deploy.CheckRewind {
		return nil
	}
	if n.Transactions == nil || n.Transactions.CheckRewind == nil {
		if r.deploy.MaybeRewound {
			r.warn(n, "will repeat any output that was written after the snapshot; it cannot tell whether there is some")
		}
		return nil
	}
	err := n.Transactions.CheckRewind(r.ctx, startOf(r.deploy, n.UID))
	switch {
	case !errors.Is(err, operator.ErrDuplicates):
		return err
	case !r.deploy.AllowDuplicates:
		return fault.Permanent(err)
	}
	r.warn(n, "has output that the job's starting point does not cover; --allow-duplicates lets the job write those records again")
	return nil
}

func (r *sinkRecovery) repeatCommits(n *graph.Node) error {
	if r.deploy.Committed {
		return nil
	}
	owed, _ := r.from.Items(n.UID, operator.TransactionsState)
	for _, transaction := range owed {
		switch err := n.Transactions.Commit(r.ctx, transaction.Value); {
		case err == nil:
		case !errors.Is(err, operator.ErrCommitLost):
			return operator.PendingCommitError(r.deploy.JobId, n.UID, err)
		case r.deploy.AssumeCommitted:
			r.assumedCommitted = true
			r.warn(n, "takes a transaction as published because of --assume-committed; if it was not, its records are lost: %v", err)
		default:
			err = fmt.Errorf("%w; if you know that it was published, --assume-committed goes on without it", err)
			if fault.IsTransient(err) {
				return err
			}
			return fault.Permanent(err)
		}
	}
	return nil
}

func (r *sinkRecovery) abortLeftovers(n *graph.Node) error {
	if n.Transactions == nil || len(r.deploy.Abandoned) == 0 {
		return nil
	}
	return n.Transactions.Abort(r.ctx, startOf(r.deploy, n.UID))
}
