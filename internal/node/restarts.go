package node

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir-io/weir/internal/wire"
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

// panicked is the failure of an attempt whose job code panicked.
type panicked struct {
	error
	where *wire.Panic
}

func (p panicked) Unwrap() error { return p.error }

// restartPolicy decides whether a failed attempt is followed by another, and when.
type restartPolicy struct {
	// limit is how many restarts are allowed with no checkpoint between them, or Unlimited.
	limit int
	// consecutive counts the restarts since a checkpoint last completed.
	consecutive int
	panics      []*wire.Panic
}

// after returns the pause before the next attempt, or why there will be none.
func (r *restartPolicy) after(cause error) (time.Duration, error) {
	switch {
	case r.limit == 0:
		return 0, cause
	case r.limit != Unlimited && r.consecutive >= r.limit:
		return 0, fmt.Errorf("after %d restarts with no checkpoint between them: %w", r.consecutive, cause)
	case r.limit == Unlimited && r.notePanic(cause) >= panicLimit:
		return 0, fmt.Errorf("after the same panic %d times: %w", panicLimit, cause)
	}
	pause := min(firstPause<<min(r.consecutive, 16), longestPause)
	r.consecutive++
	return jittered(pause), nil
}

// notePanic returns how often this panic has happened, or 0 if the cause is no panic.
func (r *restartPolicy) notePanic(cause error) (times int) {
	p, ok := errors.AsType[panicked](cause)
	if !ok {
		return 0
	}
	r.panics = append(r.panics[max(len(r.panics)+1-panicsKept, 0):], p.where)
	for _, earlier := range r.panics {
		if earlier.Site == p.where.Site {
			times++
		}
	}
	return times
}

// checkpointCompleted notes that the job makes progress. A panic at a known record
// still counts, since every attempt may complete a checkpoint before it gets to that record.
func (r *restartPolicy) checkpointCompleted() {
	r.consecutive = 0
	r.panics = slices.DeleteFunc(r.panics, func(p *wire.Panic) bool { return !p.AtRecord })
}

// jittered shortens a pause by up to half, so that jobs which wait for one service do not all return at once.
func jittered(pause time.Duration) time.Duration {
	return (pause - rand.N(pause/2)).Round(time.Millisecond)
}
