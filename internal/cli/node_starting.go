package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/node"
	"github.com/weir-io/weir/internal/supervisor"
)

// startPatience lets nodes that are started together join each other.
const startPatience = 10 * time.Second

var errStarting = fault.Unavailable.Wrap(errors.New("this node is still starting, which needs a majority of the cluster's voting nodes to be up; its log says more"))

// awaitedHost is an api.Cluster from before its node has started, which may wait for a quorum for
// ever. Meanwhile probes get their answers, and no request lies in wait to be carried out hours later.
type awaitedHost struct {
	arrived chan struct{}
	// These are set before that is closed, unless the start has failed.
	host  *node.Node
	peers *tls.Config
}

func awaitHost() *awaitedHost {
	return &awaitedHost{arrived: make(chan struct{}), peers: &tls.Config{MinVersion: tls.VersionTLS13}}
}

func (a *awaitedHost) arrive(h *node.Node) {
	a.host = h
	if h != nil {
		secure := h.TLS()
		a.peers.Certificates = secure.Certificates
		a.peers.RootCAs = secure.RootCAs
		a.peers.ServerName = secure.ServerName
	}
	close(a.arrived)
}

func (a *awaitedHost) await(ctx context.Context) error {
	select {
	case <-a.arrived:
		if a.host != nil {
			return nil
		}
	case <-ctx.Done():
	case <-time.After(startPatience):
	}
	return errStarting
}

func (a *awaitedHost) Ready() bool {
	select {
	case <-a.arrived:
		return a.host != nil && a.host.Ready()
	default:
		return false
	}
}

// whenStarted asks the node once it has started.
func whenStarted[T any](ctx context.Context, a *awaitedHost, ask func(*node.Node) (T, error)) (none T, _ error) {
	if err := a.await(ctx); err != nil {
		return none, err
	}
	return ask(a.host)
}

func (a *awaitedHost) Jobs() *supervisor.Supervisor { return a.host.Jobs() }

func (a *awaitedHost) View(ctx context.Context) (cluster.View, error) {
	return whenStarted(ctx, a, func(n *node.Node) (cluster.View, error) { return n.View(ctx) })
}

func (a *awaitedHost) RemoveNode(ctx context.Context, id string) error {
	if err := a.await(ctx); err != nil {
		return err
	}
	return a.host.RemoveNode(ctx, id)
}

func (a *awaitedHost) Invitation(ctx context.Context) (cluster.Invitation, error) {
	return whenStarted(ctx, a, func(n *node.Node) (cluster.Invitation, error) { return n.Invitation(ctx) })
}

func (a *awaitedHost) Reports(ctx context.Context, sizes bool) ([]job.Report, error) {
	return whenStarted(ctx, a, func(n *node.Node) ([]job.Report, error) { return n.Reports(ctx, sizes) })
}

func (a *awaitedHost) Leader(ctx context.Context) (node.Peer, error) {
	return whenStarted(ctx, a, func(n *node.Node) (node.Peer, error) { return n.Leader(ctx) })
}

func (a *awaitedHost) Supervising(ctx context.Context, reference string) (node.Peer, error) {
	return whenStarted(ctx, a, func(n *node.Node) (node.Peer, error) { return n.Supervising(ctx, reference) })
}

func (a *awaitedHost) Place(ctx context.Context, stateMemory int64) (node.Peer, error) {
	return whenStarted(ctx, a, func(n *node.Node) (node.Peer, error) { return n.Place(ctx, stateMemory) })
}
