package operator

import (
	"context"
	"sync"
	"time"
)

// Pace holds all the subtasks of a source to one rate. The zero value does not.
type Pace struct {
	PerSecond int

	mu   sync.Mutex
	next time.Time
}

// limit makes batches small enough for a slow source to flow evenly.
func (p *Pace) limit(full int) int {
	if p.PerSecond == 0 {
		return full
	}
	return min(max(p.PerSecond/100, 1), full)
}

// wait returns when it is the turn of so many records.
func (p *Pace) wait(ctx context.Context, records int) error {
	if p.PerSecond == 0 {
		return nil
	}
	// A late wake-up may be made good; a long pause earns no burst.
	const slack = 20 * time.Millisecond
	p.mu.Lock()
	if earliest := time.Now().Add(-slack); p.next.Before(earliest) {
		p.next = earliest
	}
	turn := p.next
	p.next = turn.Add(time.Duration(records) * time.Second / time.Duration(p.PerSecond))
	p.mu.Unlock()
	select {
	case <-time.After(time.Until(turn)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
