package actors

import (
	"testing"
	"time"
)

// backlog simulates a receiver whose senders always fill their windows, a record at a time.
type backlog struct {
	throughput
	now      time.Time
	queue    []int // the channel of each record in flight
	inFlight []int64
}

func newBacklog(channels int) *backlog {
	return &backlog{throughput: newThroughput(channels), now: time.Unix(1000, 0), inFlight: make([]int64, channels)}
}

func (b *backlog) fill(channel int, window int64) {
	const credited = 5000 // what the channel's credits allow
	for b.inFlight[channel] < min(window, credited) {
		b.inFlight[channel]++
		b.queue = append(b.queue, channel)
	}
}

// work processes records for a while, and returns the most that were in flight.
func (b *backlog) work(each, while time.Duration) (most int) {
	for end := b.now.Add(while); b.now.Before(end); {
		most = max(most, len(b.queue))
		channel := b.queue[0]
		b.queue, b.now = b.queue[1:], b.now.Add(each)
		b.inFlight[channel]--
		b.fill(channel, b.add(channel, 1, b.now, 0))
	}
	return most
}

func TestAboutASecondOfWorkIsInFlightFromTheFirstRecord(t *testing.T) {
	for _, channels := range []int{1, 2, 8, 64} {
		for _, each := range []time.Duration{time.Millisecond, 20 * time.Millisecond, 200 * time.Millisecond} {
			b := newBacklog(channels)
			for channel := range channels {
				b.fill(channel, 1)
			}
			second := int(time.Second / each)
			if most := b.work(each, time.Minute); most > 3*second/2+channels || len(b.queue) < min(second/2, 16) {
				t.Errorf("%d channels at %s a record: at most %d records were in flight, and at last %d", channels, each, most, len(b.queue))
			}
		}
	}
}

func TestWindowsOpenForAQuickReceiverAndCloseWhenItTurnsSlow(t *testing.T) {
	b := newBacklog(2)
	b.fill(0, 1)
	b.fill(1, 1)
	b.work(time.Microsecond, 100*time.Millisecond)
	if len(b.queue) != 10_000 {
		t.Fatalf("only %d records are in flight", len(b.queue))
	}
	b.work(20*time.Millisecond, 10_100*20*time.Millisecond)
	if most := b.work(20*time.Millisecond, time.Minute); most > 75 {
		t.Errorf("%d records are in flight", most)
	}
}

func TestAReceiverOfMiddlingSpeedHasLittleInFlightWhenItTurnsSlow(t *testing.T) {
	b := newBacklog(2)
	b.fill(0, 1)
	b.fill(1, 1)
	if most := b.work(time.Millisecond, time.Minute); most > 200 {
		t.Errorf("%d records were in flight", most)
	}
}

// The sink writes once for each window, as when credit takes longer to come back than a record lingers.
func TestAWindowOpensForASinkWhoseEveryWriteIsSlow(t *testing.T) {
	const write = 2 * time.Second
	counts, now, window := newThroughput(8), time.Unix(1000, 0), int64(1)
	for range 40 {
		now = now.Add(write)
		window = counts.add(0, window, now, 2*write)
	}
	if window < 5000 {
		t.Errorf("the window is %d", window)
	}
}

func TestAChannelThatBeginsLateGetsItsShare(t *testing.T) {
	b := newBacklog(2)
	b.fill(0, 1)
	b.work(time.Millisecond, time.Minute)
	b.fill(1, 1)
	b.work(time.Millisecond, 10*time.Second)
	if b.inFlight[1] < b.inFlight[0]/3 {
		t.Errorf("the channels have %v records in flight", b.inFlight)
	}
}
