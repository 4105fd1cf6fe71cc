package node

import (
	"sync"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/plan"
)

// keyProbation rolls back an upgrade whose code no longer finds the restored entries.
type keyProbation struct {
	upgrade *upgrade
	mu      sync.Mutex // each worker is heard on its own goroutine
	check   *plan.KeyCheck
}

// admits reports whether an acknowledgement may go on to the coordinator.
// One that is withheld keeps the new code's first checkpoint from completing.
func (k *keyProbation) admits(ack *wire.Acknowledged, subtasks int) bool {
	if k == nil {
		return true
	}
	k.mu.Lock()
	err := k.check.Add(ack, subtasks)
	k.mu.Unlock()
	if err != nil {
		k.upgrade.abort(err)
	}
	return err == nil
}
