package actors

import (
	"context"
	"time"
)

// UntilBeat returns the wait for the clock's next multiple of period that is more than least away.
// Waking a thread costs far more than a poll, so all who poll wake together.
func UntilBeat(now time.Time, period, least time.Duration) time.Duration {
	return now.Add(least).Truncate(period).Add(period).Sub(now)
}

// sleep reports whether the pause was over before the end of ctx.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}

// signal wakes one goroutine. Notifications that it has not yet taken count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

// notify never waits. Any goroutine may call it.
func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// receive reports whether so many signals came before the end of ctx.
func receive(ctx context.Context, signals <-chan struct{}, count int) bool {
	for range count {
		select {
		case <-signals:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
