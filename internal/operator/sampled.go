package operator

import "fmt"

const (
	// loggedAtFirst is how many late records, or skipped ones, the subtasks of an operator log between them. Each logs one at least.
	loggedAtFirst = 10
	// longestLoggedCause is in characters.
	longestLoggedCause = 500
)

// sampled reports whether a subtask logs its nth record of some kind, and returns the end of that line.
// It logs the first few, and then the 100th, the 1,000th and so on.
func (c *Chain) sampled(n uint64) (note string, ok bool) {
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
