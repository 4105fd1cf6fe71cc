package kafka

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-io/weir/jobs"
)

const (
	// queuedBytes is how much a reader buffers for its paused partitions before it stops fetching them. Stopping at
	// once would be slow, because the client then drops what it has fetched, and resumes only with its next request to
	// the broker.
	queuedBytes = 16 << 20
	// fetchedOverhead is about the size of a kgo.Record.
	fetchedOverhead = 200
)

var _ jobs.Pauser = (*reader[Record])(nil)

// Pause implements jobs.Pauser.
func (r *reader[T]) Pause(split string, paused bool) {
	id, err := parseSplit(split)
	p := r.partitions[id]
	if err != nil || p == nil {
		return // it has ended
	}
	p.paused = paused
	if !paused {
		r.enqueue(p)
	}
}

// dropPausedFromReady removes the paused partitions from the front of the ready queue.
func (r *reader[T]) dropPausedFromReady() {
	for len(r.ready) > 0 && r.ready[0].paused {
		r.ready[0].queued = false
		r.ready = r.ready[1:]
	}
}

// limitFetches pauses fetching for partitions with buffered records, while too much is buffered. It reports whether any
// partition is paused.
func (r *reader[T]) limitFetches() (somePaused bool) {
	queued := 0
	for _, p := range r.partitions {
		queued += len(p.queue) * p.recordBytes
		somePaused = somePaused || p.paused
	}
	for _, p := range r.partitions {
		stop := queued > queuedBytes && len(p.queue) > 0
		if stop == p.unfetched {
			continue
		}
		p.unfetched = stop
		only := map[string][]int32{p.id.topic: {p.id.number}}
		if stop {
			r.client.PauseFetchPartitions(only)
		} else {
			r.client.ResumeFetchPartitions(only)
		}
	}
	return somePaused
}

// meanBytes returns the mean memory size of some records.
func meanBytes(records []*kgo.Record) int {
	total := 0
	for _, record := range records {
		total += len(record.Key) + len(record.Value)
	}
	return total/len(records) + fetchedOverhead
}
