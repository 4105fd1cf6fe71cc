package actors

import (
	"time"

	"github.com/weir-io/weir/internal/operator"
)

const (
	// measuredOver is the period over which a subtask counts the records that it gets through.
	// The windows of its channels add up to twice that count at most, which is a second of its work.
	measuredOver = 500 * time.Millisecond
	// Above operator.SmallBatchRecords each, they add up to only enoughWork. That keeps the
	// subtask busy, and leaves little to get through if it turns slow.
	enoughWork = 125 * time.Millisecond
	// A channel that has been unused for windowLife starts again from a window of one record.
	windowLife = 2 * measuredOver
)

// throughput gives each input channel of a subtask its window: how many records the sender may have
// in flight. A barrier waits behind those, so they are bounded by the time that they will take.
//
// It goes by the clock, so time spent waiting for a later subtask counts too, and a subtask with little input has small windows.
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

// add counts the records of a batch that has been processed, and returns its channel's window. Overhead is
// the time allowed for what a sink's write costs whatever its size. Windows must span that, or the writes would shrink to nothing.
func (t *throughput) add(channel int, records int64, now time.Time, overhead time.Duration) (window int64) {
	t.current.byChannel[channel] += records
	t.current.total += records
	period := measuredOver + overhead
	if elapsed := now.Sub(t.since); elapsed >= period {
		t.endPeriod(period, elapsed)
		t.since = now
	}
	// The current period lets a window grow with each round trip.
	most := max(t.previous.window(channel), t.current.window(channel)/2, 1)
	enough := scaled(most, enoughWork+2*overhead, 2*period)
	return min(most, max(enough, operator.SmallBatchRecords))
}

// endPeriod scales the counts down to what one period would have had.
func (t *throughput) endPeriod(period, elapsed time.Duration) {
	for channel, records := range t.current.byChannel {
		t.previous.byChannel[channel] = scaled(records, period, elapsed)
	}
	t.previous.total = scaled(t.current.total, period, elapsed)
	t.current.total = 0
	clear(t.current.byChannel)
}

func scaled(records int64, part, whole time.Duration) int64 {
	return int64(float64(records) * float64(part) / float64(whole))
}
