package cluster

import (
	"context"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/weir-io/weir/internal/fault"
)

const removeTimeout = 10 * time.Second

// Remove makes the cluster forget a dead node, whose data folder is refused from
// then on. It takes the node's id or its API's address, with or without the scheme.
func (m *Member) Remove(ctx context.Context, idOrAddress string) error {
	ctx, release := m.bound(ctx)
	defer release()
	ctx, cancel := context.WithTimeoutCause(ctx, removeTimeout, errNoQuorum)
	defer cancel()
	r, err := m.refresh(ctx)
	if err != nil {
		return err
	}
	named := func(e entry) bool {
		return e.id == idOrAddress || e.API == idOrAddress || strings.HasSuffix(e.API, "://"+idOrAddress)
	}
	// A live node may have moved to a dead one's address.
	if dead, ok := r.find(func(e entry) bool { return named(e) && !e.alive() }); ok {
		return m.remove(ctx, r, dead)
	}
	if live, ok := r.find(named); ok {
		return stillAlive(live)
	}
	return fault.NotFound.Wrap(fmt.Errorf("no node has the id or address %q; `weir nodes` lists them", idOrAddress))
}

func stillAlive(e entry) error {
	return fault.WrongState.Wrap(fmt.Errorf("node %s at %s is alive; stop it first", e.id, e.API))
}

// remove deletes the record first: that alone bars the node, and should this one
// crash, any voter takes a member with no record out of etcd.
func (m *Member) remove(ctx context.Context, r *roster, dead entry) error {
	others := r.where(func(e entry) bool { return e.Voter && e.id != dead.id })
	live := r.where(func(e entry) bool { return e.Voter && e.alive() })
	if dead.Voter && 2*len(live) <= len(others) {
		return fault.WrongState.Wrap(fmt.Errorf("without node %s, too few voters would be alive; start the others first", dead.id))
	}
	answer, err := m.client.transact(ctx, when(createdAt(alivePrefix+dead.id, 0)), then(clientv3.OpDelete(nodePrefix+dead.id)))
	if err != nil {
		return err
	}
	if !answer.Succeeded {
		return stillAlive(dead)
	}
	for {
		_, strays, _, err := m.survey(ctx)
		switch {
		case err != nil:
			return fmt.Errorf("node %s is removed, but etcd has yet to drop its vote: %w", dead.id, err)
		case len(strays) == 0:
			return nil
		case m.client.removeMember(ctx, strays[0].ID) != nil:
			pause(ctx, retryDelay, nil)
		}
	}
}
