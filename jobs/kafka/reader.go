package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-io/weir/jobs"
)

const (
	// A reader holds two fetches from each broker: the one that it is delivering, and the next.
	fetchBytes     = 2 << 20
	partitionBytes = 512 << 10

	// longPoll is how long Read waits for records. shortPoll applies while some partition is known to have more.
	longPoll  = 250 * time.Millisecond
	shortPoll = 50 * time.Millisecond
)

// partition is a split as its reader knows it.
type partition struct {
	id    partitionID
	split string
	at    Position // the position after the records delivered so far
	queue []*kgo.Record

	consumed    bool  // its position has been checked, and the client fetches from there
	absent      bool  // the last inspection could not get its offsets
	stable      int64 // the last stable offset, as last heard
	queued      bool  // it is in the reader's ready queue
	lastBatchAt time.Time
	inspectedAt int64 // its offset at the last inspection

	paused      bool // it is ahead in event time
	unfetched   bool // the client has been told not to fetch it
	recordBytes int  // the mean size of a record in its last fetch
}

func (p *partition) ended() bool { return p.at.EndOf != "" && p.at.Offset >= p.at.End }

// mayHaveUnread reports whether the partition has, or may have, records that the job has not seen.
func (p *partition) mayHaveUnread() bool { return p.absent || p.at.Offset < p.stable }

// hasMore reports whether the partition is known to have records that the job has not seen.
func (p *partition) hasMore() bool {
	return !p.ended() && (len(p.queue) > 0 || !p.absent && p.at.Offset < p.stable)
}

// skipTo advances the position over offsets that hold no record for the job.
func (p *partition) skipTo(offset int64) {
	if p.at.EndOf != "" {
		offset = min(offset, p.at.End)
	}
	if offset > p.at.Offset {
		p.at.Offset = offset
		p.at.Epoch = unknown
	}
}

// reader polls the brokers, and delivers what it fetched one batch at a time, from each partition in turn.
type reader[T any] struct {
	groupReporter
	inspector
	*source[T]
	client *client
	task   jobs.Task

	partitions map[partitionID]*partition // those that have not ended
	ready      []*partition
	first      offsetListing // one listing for all the splits with which the attempt starts
	toConsume  map[string]map[int32]kgo.Offset
	unsaved    bool // an end offset has been fixed, and no checkpoint has been requested for it yet
}

func (s *source[T]) Open(_ context.Context, task jobs.Task) (jobs.Reader[T, Position], error) {
	c, err := s.cluster.connect(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{}), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), // so that positions advance past transaction markers
		kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxPartitionBytes(partitionBytes), kgo.FetchMaxWait(500*time.Millisecond),
	)
	if err != nil {
		return nil, err
	}
	return &reader[T]{
		source: s, client: c, task: task, partitions: map[partitionID]*partition{}, toConsume: map[string]map[int32]kgo.Offset{},
		groupReporter: groupReporter{client: c, group: cmp.Or(s.group, "weir-"+cmp.Or(task.JobName, task.JobID))},
		inspector:     inspector{inspected: time.Now()},
	}, nil
}

func (r *reader[T]) Add(ctx context.Context, split jobs.Split[Position]) error {
	id, err := parseSplit(split.ID)
	if err != nil {
		return err
	}
	p := &partition{id: id, split: split.ID, at: split.Position, absent: true, inspectedAt: unknown}
	if !split.Restored {
		p.at = Position{Offset: unknown, Epoch: unknown}
	}
	if r.follow || p.at.EndOf != r.task.JobID {
		p.at.End = 0
		p.at.EndOf = ""
	}
	r.partitions[id] = p
	r.own.Store(split.ID, id)
	r.enqueue(p)
	if p.ended() || r.reading {
		return nil // the next inspection finds a partition that has appeared
	}
	if r.first.ranges == nil {
		if err := r.listInitialOffsets(ctx); err != nil {
			return err
		}
	}
	return r.applyListing(p, r.first)
}

func (r *reader[T]) listInitialOffsets(ctx context.Context) error {
	return r.client.retry(ctx, startRetryTime, func(ctx context.Context) (err error) {
		r.first, err = r.client.listOffsets(ctx, r.topics, func(partitionID) bool { return true })
		return err
	})
}

// applyListing updates a partition from a listing of offsets. Once its position is known to be within the log, the
// partition is fetched.
func (r *reader[T]) applyListing(p *partition, s offsetListing) error {
	if err := p.at.checkTopic(r.task.UID, p.id, s.topicIDs[p.id.topic]); err != nil {
		return err
	}
	log, answered := s.ranges[p.id]
	if p.absent = !answered; p.absent {
		return nil
	}
	p.stable = log.stable
	if p.consumed {
		return nil
	}
	if p.at.Offset == unknown {
		p.at.Offset = log.first
	}
	if err := p.at.checkRange(r.task.UID, p.id, log); err != nil {
		return err
	}
	p.at.TopicID = s.topicIDs[p.id.topic]
	p.consumed = true
	if !r.follow && p.at.EndOf == "" {
		p.at.End = log.stable
		p.at.EndOf = r.task.JobID
		r.unsaved = true
	}
	r.enqueue(p)
	if !p.ended() {
		if r.toConsume[p.id.topic] == nil {
			r.toConsume[p.id.topic] = map[int32]kgo.Offset{}
		}
		r.toConsume[p.id.topic][p.id.number] = kgo.NewOffset().At(p.at.Offset).WithEpoch(p.at.Epoch)
	}
	return nil
}

// enqueue adds a partition to the ready queue. Its next batch reports its position, even if it has no records.
func (r *reader[T]) enqueue(p *partition) {
	if !p.queued && !p.paused {
		p.queued = true
		r.ready = append(r.ready, p)
	}
}

func (r *reader[T]) Read(ctx context.Context, b *jobs.Batch[T, Position]) error {
	r.reading = true
	r.first = (offsetListing{})
	if len(r.partitions) == 0 {
		return io.EOF
	}
	r.dropPausedFromReady()
	// Report a backlog only for records that were already buffered, so that time spent waiting for the brokers counts
	// towards idleness.
	wasBuffered := len(r.ready) > 0
	if !wasBuffered {
		if err := r.refill(ctx); err != nil || len(r.ready) == 0 {
			return err
		}
	}
	p := r.ready[0]
	r.ready = r.ready[1:]
	p.queued = false
	p.lastBatchAt = time.Now()
	if err := r.take(ctx, p, b); err != nil {
		return err
	}
	b.Split = p.split
	b.Position = p.at
	b.Finished = p.ended()
	b.Backlog = wasBuffered && len(r.ready) > 0
	b.More = p.hasMore()
	if r.unsaved && len(r.ready) == 0 {
		b.Checkpoint = true
		r.unsaved = false
	}
	if b.Finished {
		delete(r.partitions, p.id)
		r.client.PauseFetchPartitions(map[string][]int32{p.id.topic: {p.id.number}})
	} else if len(p.queue) > 0 {
		r.enqueue(p)
	}
	return nil
}

func (r *reader[T]) take(ctx context.Context, p *partition, b *jobs.Batch[T, Position]) error {
	for ; len(p.queue) > 0 && len(b.Records)+len(b.Rejected) < b.Limit; p.queue = p.queue[1:] {
		fetched := p.queue[0]
		if fetched.Offset < p.at.Offset {
			continue
		}
		p.skipTo(fetched.Offset)
		if p.ended() {
			break
		}
		if !fetched.Attrs.IsControl() {
			if err := r.decodeInto(ctx, b, p.split, fetched); err != nil {
				return err
			}
		}
		p.at.Offset = fetched.Offset + 1
		p.at.Epoch = fetched.LeaderEpoch
	}
	if len(p.queue) == 0 {
		p.queue = nil
	}
	return nil
}

// refill polls for more records, once all buffered ones have been delivered.
func (r *reader[T]) refill(ctx context.Context) error {
	if err := r.inspect(ctx); err != nil {
		return err
	}
	if len(r.toConsume) > 0 {
		r.client.AddConsumePartitions(r.toConsume)
		r.toConsume = map[string]map[int32]kgo.Offset{}
	}
	fetches := r.poll(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.starved = true
	for _, fetch := range fetches {
		for _, t := range fetch.Topics {
			for _, fetched := range t.Partitions {
				if err := r.receive(ctx, t.Topic, fetched); err != nil {
					return err
				}
			}
		}
	}
	for _, p := range r.partitions {
		if p.mayHaveUnread() && time.Since(p.lastBatchAt) >= shortPoll {
			r.enqueue(p) // an empty batch, so that it is not taken for idle
		}
	}
	return nil
}

// poll returns the next fetches. It does not wait while a partition is paused, since that would delay resuming it.
func (r *reader[T]) poll(ctx context.Context) kgo.Fetches {
	if r.limitFetches() {
		return r.client.PollFetches(nil) //nolint:staticcheck // the client's way to ask for what it has
	}
	wait := longPoll
	if len(r.ready) > 0 || r.mayHaveUnread() {
		wait = shortPoll
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return r.client.PollFetches(ctx)
}

// Lag returns the offsets left to read, by the last known ends of the partitions. Transaction markers count too.
func (r *reader[T]) Lag() (behind int64, _ jobs.LagUnit) {
	for _, p := range r.partitions {
		end := p.stable
		if p.at.EndOf != "" {
			end = min(end, p.at.End)
		}
		if p.consumed {
			behind += max(end-p.at.Offset, 0)
		}
	}
	return behind, jobs.LagRecords
}

func (r *reader[T]) mayHaveUnread() bool {
	for _, p := range r.partitions {
		if p.mayHaveUnread() && !p.paused {
			return true
		}
	}
	return false
}

func (r *reader[T]) receive(ctx context.Context, topic string, fetched kgo.FetchPartition) error {
	p := r.partitions[partitionID{topic, fetched.Partition}]
	switch {
	case p == nil && (fetched.Err == nil || fetched.Partition >= 0 || errors.Is(fetched.Err, context.DeadlineExceeded)):
		return nil // a partition that has ended, or the end of the wait
	case p == nil:
		return r.client.explain(fetched.Err)
	case fetched.Err != nil:
		return r.diagnose(ctx, p, fetched.Err)
	case len(fetched.Records) == 0:
		return nil
	case len(p.queue) == 0 && min(fetched.LogStartOffset, fetched.Records[0].Offset) > p.at.Offset:
		// If the client's metadata lacked the partition, it silently moves an offset that is too low up to the log's
		// start.
		return p.at.checkRange(r.task.UID, p.id, offsetRange{first: fetched.LogStartOffset})
	}
	p.queue = append(p.queue, fetched.Records...)
	p.stable = fetched.LastStableOffset
	p.absent = false
	r.starved = false
	p.recordBytes = meanBytes(fetched.Records)
	r.enqueue(p)
	return nil
}

// diagnose returns an error that says why a partition cannot be fetched.
func (r *reader[T]) diagnose(ctx context.Context, p *partition, cause error) error {
	if loss, ok := errors.AsType[*kgo.ErrDataLoss](cause); ok {
		return refuse("partition %s: the job is at offset %d, but the log was cut back to %d: it has lost the %d offsets between; %s",
			p.id, loss.ConsumedTo, loss.ResetTo, loss.ConsumedTo-loss.ResetTo, gapAdvice(r.task.UID, p.id))
	}
	var s offsetListing
	if isAny(cause, kerr.OffsetOutOfRange, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition) && try(ctx, func(ctx context.Context) (err error) {
		s, err = r.client.listOffsets(ctx, []string{p.id.topic}, func(id partitionID) bool { return id == p.id })
		return err
	}) == nil {
		if !has(s.topicIDs, p.id.topic) {
			return r.client.missingTopic(p.id.topic)
		}
		p.consumed = false
		if err := r.applyListing(p, s); err != nil {
			return err
		}
	}
	return fmt.Errorf("partition %s: %w", p.id, r.client.explain(cause))
}

func (r *reader[T]) Close() error {
	r.client.Close()
	return nil
}
