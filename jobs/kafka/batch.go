package kafka

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A batch is full at either of these.
const (
	batchRecords = 256
	batchBytes   = 64 << 10
)

// batch holds copies of records for the client, which sends them after Write has returned. It is reused once all of
// them have been acknowledged.
type batch struct {
	records []kgo.Record
	content []byte    // their keys, values and header values
	began   time.Time // the timestamp of those that have none
	unacked atomic.Int64
}

var batchPool = sync.Pool{New: func() any { return &batch{content: []byte{}} }}

func newBatch() *batch {
	b := batchPool.Get().(*batch)
	b.began = time.Now()
	return b
}

func (b *batch) isFull() bool { return len(b.records) >= batchRecords || len(b.content) >= batchBytes }

// size estimates the memory of its records.
func (b *batch) size() int64 {
	const recordBytes = 200 // a kgo.Record, rounded up
	return int64(len(b.records)*recordBytes + len(b.content))
}

func (b *batch) add(r Record) {
	b.records = append(b.records, kgo.Record{})
	added := &b.records[len(b.records)-1]
	added.Key = b.copyOf(r.Key)
	added.Value = b.copyOf(r.Value)
	added.Timestamp = b.began
	if r.Time > 0 {
		added.Timestamp = r.Time.UTC()
	}
	for _, h := range r.Headers {
		added.Headers = append(added.Headers, kgo.RecordHeader{Key: h.Key, Value: b.copyOf(h.Value)})
	}
}

// copyOf copies a field into the batch, and keeps nil distinct from empty. When content is reallocated, earlier copies
// stay valid in the old array.
func (b *batch) copyOf(field []byte) []byte {
	if field == nil {
		return nil
	}
	start := len(b.content)
	b.content = append(b.content, field...)
	return b.content[start:]
}

// release returns a batch to the pool. The client must no longer hold its records.
func (b *batch) release() {
	clear(b.records)
	b.records = b.records[:0]
	b.content = b.content[:0]
	batchPool.Put(b)
}
