package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/node"
)

// startPatience lets nodes that are started together join each other.
const startPatience = 10 * time.Second

var errStarting = fault.Unavailable.Wrap(errors.New("this node is still starting, which needs a majority of the cluster's voting nodes to be up; its log says more"))

// awaitedHost is an api.Cluster from before its node has started, which may wait for a quorum for
// ever. Meanwhile probes get their answers, and no request lies in wait to be carried out hours later.
type awaitedHost struct {
	arrived chan struct{}
	// These are set before that is closed, unless the start has failed.
	host  *node.Host
	peers *tls.Config
}

func awaitHost() *awaitedHost {
	return &awaitedHost{arrived: make(chan struct{}), peers: &tls.Config{MinVersion: tls.VersionTLS13}}
}

func (a *awaitedHost) arrive(h *node.Host) {
	if a.host = h; h != nil {
		secure := h.TLS()
		a.peers.Certificates, a.peers.RootCAs, a.peers.ServerName = secure.Certificates, secure.RootCAs, secure.ServerName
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

func (a *awaitedHost) View(ctx context.Context) (cluster.View, error) {
	if err := a.await(ctx); err != nil {
		return cluster.View{}, err
	}
	return a.host.View(ctx)
}

func (a *awaitedHost) RemoveNode(ctx context.Context, id string) error {
	if err := a.await(ctx); err != nil {
		return err
	}
	return a.host.RemoveNode(ctx, id)
}

func (a *awaitedHost) Invitation(ctx context.Context) (cluster.Invitation, error) {
	if err := a.await(ctx); err != nil {
		return cluster.Invitation{}, err
	}
	return a.host.Invitation(ctx)
}

func (a *awaitedHost) Leader(ctx context.Context) (local *node.Supervisor, peer string, over <-chan struct{}, err error) {
	if err := a.await(ctx); err != nil {
		return nil, "", nil, err
	}
	return a.host.Leader(ctx)
}
