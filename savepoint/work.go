package savepoint

import "sync/atomic"

// Work is what this process has done with snapshots so far. Progress bars are drawn from it.
type Work struct {
	// Bytes have been checked as whole runs.
	Bytes uint64
	// Entries have been read from a snapshot, verified, or taken from a Sorter.
	Entries uint64
}

var work struct{ bytes, entries atomic.Uint64 }

// WorkDone may be called at any time, from any goroutine.
func WorkDone() Work { return Work{work.bytes.Load(), work.entries.Load()} }

// KeyedEntries returns how many entries the snapshot's runs amount to.
func (s *Snapshot) KeyedEntries() (entries uint64) {
	for _, o := range s.operators() {
		for _, state := range o.States {
			entries += state.Count() - uint64(len(state.Items))
		}
	}
	return entries
}

// RunBytes returns the size of the snapshot's runs.
func (s *Snapshot) RunBytes() (bytes uint64) {
	for _, run := range s.runs() {
		bytes += run.Size
	}
	return bytes
}

type byteCounter struct{}

func (byteCounter) Write(p []byte) (int, error) {
	work.bytes.Add(uint64(len(p)))
	return len(p), nil
}

// countVisits wraps a visitor so that it counts its entries. It counts in batches, so that subtasks do not contend. Flush adds the last batch.
func countVisits[E any](visit *func(E) error) (flush func()) {
	const batch = 256
	var visited uint64
	inner := *visit
	*visit = func(e E) error {
		visited++
		if visited%batch == 0 {
			work.entries.Add(batch)
		}
		return inner(e)
	}
	return func() { work.entries.Add(visited % batch) }
}
