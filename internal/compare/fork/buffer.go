package fork

import (
	"sync"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

const (
	// bufferBytes is how much one source reads ahead.
	bufferBytes = 16 << 20
	// One read asks for no more than this.
	maxReadBytes   = 256 << 10
	maxReadRecords = 1024
)

// buffer holds the records that a source has read ahead, until a round asks for them. A split that has more than its
// share is paused, so that the other side finds records of every split here, in whatever order it reads them.
// Its methods may be called from any goroutine.
type buffer struct {
	// room has a signal once records have been taken.
	room chan struct{}

	mu     sync.Mutex
	splits map[string]*queue
	bytes  int
	// recordBytes is the mean size of the last batch's records, or 0 before the first.
	recordBytes int
	// pauses are those that the reader has yet to be told of.
	pauses    map[string]bool
	exhausted bool
	err       error
}

// queue is one split's part of a buffer.
type queue struct {
	records []queuedRecord
	bytes   int
	// position is the last that is known to follow a record which was taken, or nil.
	position         []byte
	finished, paused bool
}

type queuedRecord struct {
	operator.DetachedRecord
	position []byte // after it, or nil if it does not end a batch
}

func newBuffer() *buffer {
	return &buffer{room: make(chan struct{}, 1), splits: map[string]*queue{}, pauses: map[string]bool{}}
}

func (b *buffer) has(split string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.splits[split] != nil
}

func (b *buffer) addSplit(split operator.Item) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.splits[split.ID] = &queue{position: split.Value}
}

// share leaves each split room for one more read after it has been paused.
func (b *buffer) share() int { return bufferBytes / 2 / max(len(b.splits), 1) }

// nextRead returns how many records to ask for, which is 0 if there is no room or no split, and the pauses to apply first.
func (b *buffer) nextRead() (limit int, pauses map[string]bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bytes >= bufferBytes || len(b.splits) == 0 {
		return 0, nil
	}
	pauses = b.pauses
	b.pauses = map[string]bool{}
	if b.recordBytes == 0 {
		return 1, pauses
	}
	return min(max(min(b.share(), maxReadBytes)/b.recordBytes, 1), maxReadRecords), pauses
}

func (b *buffer) put(batch operator.DetachedBatch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	q := b.splits[batch.Split]
	bytes := 0
	for _, record := range batch.Records {
		q.records = append(q.records, queuedRecord{DetachedRecord: record})
		bytes += record.Bytes
	}
	if bytes > 0 {
		b.recordBytes = bytes / len(batch.Records)
	}
	if len(q.records) > 0 {
		q.records[len(q.records)-1].position = batch.Position
	} else {
		q.position = batch.Position
	}
	q.finished = batch.Finished
	b.resize(batch.Split, bytes)
}

// take removes the next record of a split, which must have one.
func (b *buffer) take(split string) operator.Batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	q := b.splits[split]
	record := q.records[0]
	q.records[0] = queuedRecord{}
	q.records = q.records[1:]
	if record.position != nil {
		q.position = record.position
	}
	b.resize(split, -record.Bytes)
	return record.Batch
}

func (b *buffer) resize(split string, by int) {
	q := b.splits[split]
	q.bytes += by
	b.bytes += by
	if full := q.bytes > b.share(); full != q.paused {
		q.paused = full
		b.pauses[split] = full
	}
}

// finishSplits says that all the splits so far have ended.
func (b *buffer) finishSplits() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, q := range b.splits {
		q.finished = true
	}
}

func (b *buffer) hasNoSplit() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.splits) == 0
}

// end says that the source reads no more, and why if it has failed.
func (b *buffer) end(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.exhausted = true
	b.err = err
}

func (b *buffer) positions() (splits []operator.Item) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, q := range b.splits {
		if q.position != nil {
			splits = append(splits, operator.Item{ID: id, Value: q.position})
		}
	}
	return splits
}

func (b *buffer) describe() (*wire.Compared_Source, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	described := &wire.Compared_Source{Splits: map[string]*wire.Compared_Split{}, Exhausted: b.exhausted}
	for id, q := range b.splits {
		described.Splits[id] = &wire.Compared_Split{Waiting: uint32(len(q.records)), Finished: q.finished}
	}
	return described, b.err
}
