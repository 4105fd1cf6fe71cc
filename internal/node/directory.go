package node

import (
	"context"
	"errors"
	"time"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/fault"
)

// A Host is an api.Cluster: it tells the API who is in the cluster, and who leads it.

// touchPatience outlasts an election of etcd's.
const touchPatience = 5 * time.Second

var errOutOfTouch = fault.Unavailable.Wrap(errors.New("this node is out of touch with the cluster, which needs a majority of its voting nodes to be up and to reach each other"))

// Ready reports whether the node takes work, and its cluster has a leader.
func (h *Host) Ready() bool {
	select {
	case <-h.closing:
		return false
	default:
		view, _ := h.member.View()
		return view.Term != 0 && h.member.InTouch()
	}
}

// View returns the cluster's nodes, unless the node's knowledge of them is stale.
func (h *Host) View(ctx context.Context) (cluster.View, error) {
	ctx, cancel := context.WithTimeout(ctx, touchPatience)
	defer cancel()
	for !h.member.InTouch() {
		select {
		case <-time.After(recruitPause):
		case <-ctx.Done():
			return cluster.View{}, errOutOfTouch
		}
	}
	view, _ := h.member.View()
	return view, nil
}

// RemoveNode has the cluster forget a dead node.
func (h *Host) RemoveNode(ctx context.Context, id string) error {
	if _, err := h.View(ctx); err != nil {
		return err
	}
	return h.member.Remove(ctx, id)
}

// Invitation returns what another node needs in order to join.
func (h *Host) Invitation(context.Context) (cluster.Invitation, error) {
	return h.member.Invitation(), nil
}

// Leader returns the supervisor if this node leads, and otherwise the peer address of the node that does.
// It waits for there to be one until ctx ends. Over is closed when that node's term ends.
func (h *Host) Leader(ctx context.Context) (local *Supervisor, peer string, over <-chan struct{}, err error) {
	for {
		view, viewChanged := h.member.View()
		h.mu.Lock()
		local, changed := h.supervisor, h.changed
		h.mu.Unlock()
		// A leader that was frozen must hear of its successor before it answers.
		if local != nil && local.site.(*leader).term.Check(ctx) == nil {
			return local, "", local.site.lifetime().Done(), nil
		}
		if n, ok := view.Leader(); ok && n.ID != h.member.ID() && !n.Leaving && h.member.InTouch() {
			return nil, n.Peer, h.endOf(view.Term), nil
		}
		select {
		case <-viewChanged:
		case <-changed:
		case <-time.After(recruitPause):
		case <-ctx.Done():
			return nil, "", nil, context.Cause(ctx)
		}
	}
}

// endOf returns a channel that is closed once a term is seen to be over.
func (h *Host) endOf(term int64) <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.term == term {
		return h.termOver
	}
	over := make(chan struct{})
	h.term, h.termOver = term, over
	go func() {
		defer close(over)
		for view, changed := h.member.View(); view.Term == term && h.ctx.Err() == nil; view, changed = h.member.View() {
			select {
			case <-changed:
			case <-h.ctx.Done():
			}
		}
	}()
	return over
}
