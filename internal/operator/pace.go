package operator

import (
	"context"
	"sync"
	"time"
)

// RateLimiter holds all the subtasks of a source to one rate. The zero value does not.
type RateLimiter struct {
	PerSecond int

	mu     sync.Mutex
	next   time.Time
	others int
}

// A late wake-up may be made good; a long pause earns no burst.
const paceSlack = 20 * time.Millisecond

// ShareWith leaves equal parts of the rate to so many other workers.
func (p *RateLimiter) ShareWith(others int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.others = others
}

// UsedWithin reports whether records have had their turn in the last while, or are yet to.
func (p *RateLimiter) UsedWithin(while time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.next) < while
}

// limit makes batches small enough for a slow source to flow evenly.
func (p *RateLimiter) limit(full int) int {
	if p.PerSecond == 0 {
		return full
	}
	return min(max(p.PerSecond/100, 1), full)
}

// wait returns when it is the turn of so many records.
func (p *RateLimiter) wait(ctx context.Context, records int) error {
	if p.PerSecond == 0 {
		return nil
	}
	p.mu.Lock()
	if earliest := time.Now().Add(-paceSlack); p.next.Before(earliest) {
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
