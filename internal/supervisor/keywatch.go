package supervisor

import (
	"fmt"
	"sync"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/plan"
)

// keyWatch notices new code that no longer finds the restored entries. On probation
// that rolls the change back. At any later checkpoint, and with no probation, it is logged once.
type keyWatch struct {
	job *Job

	mu          sync.Mutex     // each worker is heard on its own goroutine
	check       *plan.KeyCheck // nil once the entries were found to be lost
	onProbation *change        // nil unless the next verdict decides a probation
}

// admits reports whether an acknowledgement may go on to the coordinator.
// One that is withheld keeps the new code's first checkpoint from completing.
func (k *keyWatch) admits(ack *wire.Acknowledged, subtasks int) bool {
	if k == nil {
		return true
	}
	lost, onProbation := k.judge(ack, subtasks)
	if lost == nil {
		return true
	}
	remedy := "Compute the key as before, or move the entries with jobs.MigrateKey"
	laterRemedy := "go back to the old key function, which will find them again"
	if lost.Migrated {
		remedy = "Make the two agree"
		laterRemedy = "make the two agree, and restore a snapshot from before the migration"
	}
	if onProbation == nil {
		k.job.log.printf("warning: %s. If you did not mean that, %s", lost.Message, laterRemedy)
		return true
	}
	onProbation.abort(fmt.Errorf("%s.\n%s, or give the state up with --drop %s, or pass --expect-new-keys if the records do have new keys",
		lost.Message, remedy, fault.ShellWord(lost.StoredUID)))
	return false
}

func (k *keyWatch) judge(ack *wire.Acknowledged, subtasks int) (lost *plan.LostKeys, onProbation *change) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.check == nil {
		return nil, nil
	}
	lost, judged := k.check.Add(ack, subtasks)
	if judged {
		onProbation = k.onProbation
		k.onProbation = nil
	}
	if lost != nil {
		k.check = nil
	}
	return lost, onProbation
}
