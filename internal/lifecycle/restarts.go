package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/job"
)

const (
	// The pause before a restart doubles from the first to the longest.
	firstPause   = 50 * time.Millisecond
	longestPause = 10 * time.Second
	// A job fails once it has had the same panic so many times.
	panicLimit = 10
	// panicsKept bounds the list of recent panics. It leaves room for several bad records that take turns.
	panicsKept = 1000
)

// restartPolicy decides whether a failed attempt is followed by another, and when.
type restartPolicy struct {
	// limit is how many restarts are allowed with no checkpoint between them, or job.Unlimited.
	limit int
	// consecutive counts the restarts since a checkpoint last completed.
	consecutive int
	panics      []Panic
}

// after returns the pause before the next attempt, or why there will be none. The panic is nil unless it is the cause.
func (r *restartPolicy) after(cause error, p *Panic) (time.Duration, error) {
	switch {
	case r.limit == 0, fault.IsPermanent(cause):
		return 0, cause
	case r.limit != job.Unlimited && r.consecutive >= r.limit:
		return 0, fmt.Errorf("after %d restarts with no checkpoint between them: %w", r.consecutive, cause)
	case r.limit == job.Unlimited && p != nil && r.countPanic(*p) >= panicLimit:
		return 0, fmt.Errorf("after the same panic %d times: %w", panicLimit, cause)
	}
	return r.nextPause(), nil
}

func (r *restartPolicy) nextPause() time.Duration {
	pause := min(firstPause<<min(r.consecutive, 16), longestPause)
	r.consecutive++
	return pause
}

// countPanic notes a panic, and returns how often it has happened.
func (r *restartPolicy) countPanic(p Panic) (times int) {
	r.panics = job.AppendLimited(r.panics, p, panicsKept)
	for _, earlier := range r.panics {
		if earlier.Site == p.Site {
			times++
		}
	}
	return times
}

// checkpointCompleted notes that the job makes progress. A panic at a known record
// still counts, since every attempt may complete a checkpoint before it gets to that record.
func (r *restartPolicy) checkpointCompleted() {
	r.consecutive = 0
	r.panics = slices.DeleteFunc(r.panics, func(p Panic) bool { return !p.AtRecord })
}
