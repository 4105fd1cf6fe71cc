package savepoint

import "sync"

// pins are the checkpoints that someone in this process is reading.
type pins struct {
	mu   sync.Mutex
	held map[*pin]bool
}

type pin struct {
	checkpoint uint64
	runs       []string
}

// Pin keeps Sweep from deleting one of the job's checkpoints, and its runs, until unpin is called. Any goroutine may call
// either. The checkpoint must be retained or pinned at the time of the call. Pins end with the job's present owner.
func (c *Checkpoints) Pin(s *Snapshot) (unpin func()) {
	p := &pin{s.Checkpoint, s.runNames()}
	c.pins.mu.Lock()
	defer c.pins.mu.Unlock()
	c.pins.held[p] = true
	return func() {
		c.pins.mu.Lock()
		defer c.pins.mu.Unlock()
		delete(c.pins.held, p)
	}
}

// list returns the numbers of the pinned checkpoints, and the names of their runs.
func (p *pins) list() (checkpoints map[uint64]bool, runs map[string]bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	checkpoints = map[uint64]bool{}
	runs = map[string]bool{}
	for held := range p.held {
		checkpoints[held.checkpoint] = true
		for _, name := range held.runs {
			runs[name] = true
		}
	}
	return checkpoints, runs
}
