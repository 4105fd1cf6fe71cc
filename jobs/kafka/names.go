package kafka

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"

	"github.com/weir-io/weir/jobs"
)

// A transactional id serves one transaction:
//
//	weir-JOB-ATTEMPT-SUBTASK-SEQUENCE-UID
//
// Initialising an id again would abort its transaction, or hide that it was committed.

func transactionalID(task jobs.Task, sequence uint64) string {
	return fmt.Sprintf("weir-%s-%d-%d-%d-%s", task.JobID, task.Attempt, task.Subtask, sequence, url.QueryEscape(task.UID))
}

var idParts = regexp.MustCompile(`^weir-([^-]+)-(\d{1,19})-(\d{1,9})-(\d{1,19})-(.*)$`)

// parseID undoes transactionalID.
func parseID(id string) (task jobs.Task, sequence uint64, ok bool) {
	parts := idParts.FindStringSubmatch(id)
	if parts == nil {
		return task, 0, false
	}
	task.JobID = parts[1]
	task.Attempt, _ = strconv.ParseUint(parts[2], 10, 64)
	task.Subtask, _ = strconv.Atoi(parts[3])
	sequence, _ = strconv.ParseUint(parts[4], 10, 64)
	task.UID, _ = url.QueryUnescape(parts[5])
	return task, sequence, transactionalID(task, sequence) == id
}
