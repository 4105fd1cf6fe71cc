package savepoint

import (
	"slices"
	"sync"
)

// pins are what this process needs of a job's files, besides the retained checkpoints.
type pins struct {
	mu   sync.Mutex
	held []*pinned
}

// pinned lists checkpoints by number, runs by name, and unfinished savepoints by folder.
type pinned struct {
	checkpoints   []uint64
	runs, exports []string
}

// Pin keeps Sweep from deleting one of the job's checkpoints, and its runs, until unpin is called. Any goroutine may call
// either. The checkpoint must be retained or pinned at the time of the call. Pins end with the job's present owner.
func (c *Checkpoints) Pin(s *Snapshot) (unpin func()) {
	return c.pins.add(&pinned{checkpoints: []uint64{s.Checkpoint}, runs: s.runNames()})
}

// PinExport is Pin for a savepoint that is written over several checkpoints.
func (c *Checkpoints) PinExport(e *Export) (unpin func()) {
	return c.pins.add(&pinned{exports: []string{e.Folder.String()}})
}

func (p *pins) add(added *pinned) (remove func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = append(p.held, added)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.held = slices.DeleteFunc(p.held, func(other *pinned) bool { return other == added })
	}
}

func (p *pins) all() (all pinned) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, held := range p.held {
		all.checkpoints = append(all.checkpoints, held.checkpoints...)
		all.runs = append(all.runs, held.runs...)
		all.exports = append(all.exports, held.exports...)
	}
	return all
}
