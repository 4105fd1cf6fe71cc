package operator

import "fmt"

const (
	// loggedAtFirst is how many late or skipped records the subtasks of an operator log in total before they slow down.
	// Each subtask logs at least one.
	loggedAtFirst = 10
	// maxLoggedCause is the length, in characters, at which the cause of a rejected record is cut in the log.
	maxLoggedCause = 500
)

// shouldLog reports whether a subtask logs its nth record of some kind, and returns a note to append to the line. It
// logs the first few, and then the 100th, the 1,000th and so on.
func (c *Chain) shouldLog(n uint64) (note string, ok bool) {
	first := uint64(max(loggedAtFirst/c.Parallelism, 1))
	switch {
	case n < first:
		return "", true
	case n == first:
		return `; from now on few such records are logged, and "weir status" counts them all`, true
	}
	power := uint64(100)
	for power < n {
		power *= 10
	}
	if power != n {
		return "", false
	}
	return fmt.Sprintf("; subtask %d has had %d such records", c.Subtask, n), true
}
