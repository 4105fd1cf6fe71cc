package operator

import (
	"context"
	"sync"
	"time"
)

// RateLimiter limits all the subtasks of a source to one combined rate. The zero value sets no limit.
type RateLimiter struct {
	PerSecond int

	mu     sync.Mutex
	next   time.Time
	others int
}

// rateSlack is how much lost time a reader may make up. It covers a late wake-up, but allows no burst after a long
// pause.
const rateSlack = 20 * time.Millisecond

// ShareWith divides the rate equally between this worker and the given number of others.
func (p *RateLimiter) ShareWith(others int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.others = others
}

// UsedWithin reports whether the limiter let records through within the given time, or has some waiting now.
func (p *RateLimiter) UsedWithin(while time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.next) < while
}

// limit returns a batch size that is small enough for a slow source to flow evenly.
func (p *RateLimiter) limit(full int) int {
	if p.PerSecond == 0 {
		return full
	}
	return min(max(p.PerSecond/100, 1), full)
}

// wait blocks until the given number of records may pass.
func (p *RateLimiter) wait(ctx context.Context, records int) error {
	if p.PerSecond == 0 {
		return nil
	}
	p.mu.Lock()
	if earliest := time.Now().Add(-rateSlack); p.next.Before(earliest) {
		p.next = earliest
	}
	turn := p.next
	p.next = turn.Add(time.Duration(records*(p.others+1)) * time.Second / time.Duration(p.PerSecond))
	p.mu.Unlock()
	select {
	case <-time.After(time.Until(turn)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
