package actors

import "time"

// A source that has nothing new is polled less and less often. It is dormant after dormantAfter, and idle after IdleAfter.
// The longer periods are multiples of the shorter, so that all the polls of a worker fall on the same beats.
const (
	dormantAfter = 5 * time.Second
	// IdleAfter is how long a worker must have had nothing to do before it wakes as seldom as it can.
	IdleAfter = 15 * time.Second

	activePoll = 50 * time.Millisecond
	// Of readers. One of a tracked source is also woken by its tracker.
	dormantReadPeriod     = 500 * time.Millisecond
	idleTrackedReadPeriod = 2 * time.Second
	// Of enumerators.
	listPeriod      = 250 * time.Millisecond
	idleListPeriod  = 500 * time.Millisecond
	idleTrackPeriod = time.Second

	// A slow listing is repeated less often, but within these bounds. It may have been slow only because it waited out a fault.
	longestListPause  = 10 * time.Second
	longestTrackPause = 500 * time.Millisecond
)

// readPause returns how long to leave a reader that has given nothing for a time, and whose last Read took so long.
// A reader whose Read was long does its own waiting, and hears of a record sooner than a poll would.
func readPause(now time.Time, silence, took time.Duration, tracked bool) time.Duration {
	switch {
	case silence < dormantAfter || took >= activePoll:
		return min(max(silence, time.Millisecond), activePoll)
	case silence >= IdleAfter && tracked:
		return UntilBeat(now, idleTrackedReadPeriod, 0)
	default:
		return UntilBeat(now, dormantReadPeriod, 0)
	}
}

// listPause returns how long to leave a source whose splits have not changed for a time, and whose last listing took so long.
func listPause(now time.Time, silence, took time.Duration, tracked bool) time.Duration {
	least := min(20*took, longestListPause)
	if tracked {
		least = min(least, longestTrackPause)
	}
	period := listPeriod
	switch {
	case tracked && silence < dormantAfter: // a tracker also says when a split has grown
		period = activePoll
	case tracked && silence >= IdleAfter:
		period = idleTrackPeriod
	case silence >= IdleAfter:
		period = idleListPeriod
	}
	return UntilBeat(now, period, least)
}
