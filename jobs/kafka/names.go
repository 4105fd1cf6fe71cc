package kafka

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"

	"github.com/weir-io/weir/jobs"
)

// Each subtask of an attempt has a small pool of transactional ids:
//
//	weir-JOB-ATTEMPT-SUBTASK-SLOT-UID
//
// Slot 0 is its commit counter, and the others serve its transactions. No later attempt
// uses them, so a worker that outlives its attempt cannot disturb the next. Version 1 of
// the snapshot format has the same ids, with a new slot for each transaction.
//
// The copies of an aborted transaction, and their ready marks, are named after it:
//
//	ID/PRODUCER.EPOCH.copy-N
//	ID/PRODUCER.EPOCH.copy-N.ready

const counterSlot = 0

func transactionalID(task jobs.Task, slot uint64) string {
	return fmt.Sprintf("weir-%s-%d-%d-%d-%s", task.JobID, task.Attempt, task.Subtask, slot, url.QueryEscape(task.UID))
}

var idParts = regexp.MustCompile(`^weir-([^-]+)-(\d{1,19})-(\d{1,9})-(\d{1,19})-(.*)$`)

// parseID undoes transactionalID.
func parseID(id string) (task jobs.Task, slot uint64, ok bool) {
	parts := idParts.FindStringSubmatch(id)
	if parts == nil {
		return task, 0, false
	}
	task.JobID = parts[1]
	task.Attempt, _ = strconv.ParseUint(parts[2], 10, 64)
	task.Subtask, _ = strconv.Atoi(parts[3])
	slot, _ = strconv.ParseUint(parts[4], 10, 64)
	task.UID, _ = url.QueryUnescape(parts[5])
	return task, slot, transactionalID(task, slot) == id
}

// counterID returns the id of the commit counter of the subtask that wrote t.
func (t transaction) counterID() string {
	task, _, _ := parseID(t.ID)
	return transactionalID(task, counterSlot)
}

// copySeparator cannot occur in an escaped UID.
const copySeparator = "/"

func (t transaction) copyID(number int) string {
	return fmt.Sprintf("%s%s%d.%d.copy-%d", t.ID, copySeparator, t.ProducerID, t.Epoch, number)
}

func readyMarkID(copyID string) string { return copyID + ".ready" }
