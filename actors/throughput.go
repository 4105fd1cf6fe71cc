package actors

import "time"

const (
	// measuredOver is the period over which a subtask counts the records that it gets through.
	// The windows of its channels add up to twice that count, which is a second of its work.
	measuredOver = 500 * time.Millisecond
	// A channel that has been unused for windowLife starts again from a window of one record.
	windowLife = 2 * measuredOver
)

// throughput gives each input channel of a subtask its window: how many records the sender may have
// in flight. A barrier waits behind those, so they are bounded by the time that they will take.
//
// It goes by the clock, so time spent waiting for a later subtask counts too. A subtask with
// little input has small windows, which keeps its backlog short if it then turns slow.
type throughput struct {
	since             time.Time
	current, previous tally
}

// tally is the records that a subtask has got through in one period.
type tally struct {
	byChannel []int64
	total     int64
}

// window is what a channel has had, and an equal share of the total, so that one which has had little catches up.
func (t tally) window(channel int) int64 {
	return t.byChannel[channel] + t.total/int64(len(t.byChannel))
}

func newThroughput(channels int) throughput {
	return throughput{current: tally{byChannel: make([]int64, channels)}, previous: tally{byChannel: make([]int64, channels)}}
}

// add counts the records of a batch that has been processed, and returns its channel's window.
func (t *throughput) add(channel int, records int64, now time.Time) (window int64) {
	t.current.byChannel[channel] += records
	t.current.total += records
	if elapsed := now.Sub(t.since); elapsed >= measuredOver {
		t.endPeriod(elapsed)
		t.since = now
	}
	// The current period lets a window double with each round trip.
	return max(t.previous.window(channel), t.current.window(channel)/2, 1)
}

// endPeriod scales the counts down to what one period would have had.
func (t *throughput) endPeriod(elapsed time.Duration) {
	scale := func(records int64) int64 { return records * int64(measuredOver) / int64(elapsed) }
	for channel, records := range t.current.byChannel {
		t.previous.byChannel[channel] = scale(records)
	}
	t.previous.total, t.current.total = scale(t.current.total), 0
	clear(t.current.byChannel)
}
