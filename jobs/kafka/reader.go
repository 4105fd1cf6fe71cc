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
	// A reader holds two fetches from each broker: one that it hands out, and the next.
	fetchBytes     = 2 << 20
	partitionBytes = 512 << 10

	// longPoll is how long Read waits for records, and shortPoll how long while some partition owes any.
	longPoll  = 250 * time.Millisecond
	shortPoll = 50 * time.Millisecond
)

// partition is a split as its reader knows it.
type partition struct {
	id    partitionID
	split string
	at    Position // after what has been handed out
	queue []*kgo.Record

	consumed bool  // its position has been checked, and the client fetches from there
	absent   bool  // the cluster could not say, when last asked, what it holds
	stable   int64 // the last stable offset, as last heard
	waiting  bool  // for its turn
	heard    time.Time
	surveyed int64 // its offset at the last inspection

	paused      bool // it is ahead in event time
	unfetched   bool // the client has been told not to fetch it
	recordBytes int  // the mean of its last fetch
}

func (p *partition) ended() bool { return p.at.EndOf != "" && p.at.Offset >= p.at.End }

// owes reports whether the partition has, or may have, records that the job has not seen.
func (p *partition) owes() bool { return p.absent || p.at.Offset < p.stable }

// hasMore reports whether the partition is known to have records that the job has not seen.
func (p *partition) hasMore() bool {
	return !p.ended() && (len(p.queue) > 0 || !p.absent && p.at.Offset < p.stable)
}

// passTo moves over offsets that hold nothing for the job.
func (p *partition) passTo(offset int64) {
	if p.at.EndOf != "" {
		offset = min(offset, p.at.End)
	}
	if offset > p.at.Offset {
		p.at.Offset = offset
		p.at.Epoch = unknown
	}
}

// reader hands out each round of fetches a batch at a time, with the partitions taking turns.
type reader[T any] struct {
	groupReporter
	inspector
	*source[T]
	client *client
	task   jobs.Task

	partitions map[partitionID]*partition // those that have not ended
	turns      []*partition
	first      survey // serves all the splits that the attempt starts with
	fresh      map[string]map[int32]kgo.Offset
	unsaved    bool // some end has been fixed, and no checkpoint asked for
}

func (s *source[T]) Open(_ context.Context, task jobs.Task) (jobs.Reader[T, Position], error) {
	c, err := s.cluster.connect(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{}), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), // positions must pass the markers
		kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxPartitionBytes(partitionBytes), kgo.FetchMaxWait(500*time.Millisecond),
	)
	if err != nil {
		return nil, err
	}
	return &reader[T]{
		source: s, client: c, task: task, partitions: map[partitionID]*partition{}, fresh: map[string]map[int32]kgo.Offset{},
		groupReporter: groupReporter{client: c, group: cmp.Or(s.group, "weir-"+cmp.Or(task.JobName, task.JobID))},
		inspector:     inspector{inspected: time.Now()},
	}, nil
}

func (r *reader[T]) Add(ctx context.Context, split jobs.Split[Position]) error {
	id, err := parseSplit(split.ID)
	if err != nil {
		return err
	}
	p := &partition{id: id, split: split.ID, at: split.Position, absent: true, surveyed: unknown}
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
	if r.first.extents == nil {
		if err := r.surveyFirst(ctx); err != nil {
			return err
		}
	}
	return r.place(p, r.first)
}

func (r *reader[T]) surveyFirst(ctx context.Context) error {
	return r.client.insist(ctx, startPatience, func(ctx context.Context) (err error) {
		r.first, err = r.client.survey(ctx, r.topics, func(partitionID) bool { return true })
		return err
	})
}

// place notes what a survey says of a partition. Once its position is known to be in the log, it is fetched.
func (r *reader[T]) place(p *partition, s survey) error {
	if err := p.at.checkTopic(r.task.UID, p.id, s.topicIDs[p.id.topic]); err != nil {
		return err
	}
	log, answered := s.extents[p.id]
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
	if err := p.at.checkExtent(r.task.UID, p.id, log); err != nil {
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
		if r.fresh[p.id.topic] == nil {
			r.fresh[p.id.topic] = map[int32]kgo.Offset{}
		}
		r.fresh[p.id.topic][p.id.number] = kgo.NewOffset().At(p.at.Offset).WithEpoch(p.at.Epoch)
	}
	return nil
}

// enqueue gives a partition a turn, in which it reports at least its position.
func (r *reader[T]) enqueue(p *partition) {
	if !p.waiting && !p.paused {
		p.waiting = true
		r.turns = append(r.turns, p)
	}
}

func (r *reader[T]) Read(ctx context.Context, b *jobs.Batch[T, Position]) error {
	r.reading = true
	r.first = (survey{})
	if len(r.partitions) == 0 {
		return io.EOF
	}
	r.dropPausedTurns()
	// Time spent waiting for the brokers counts towards idleness, however many partitions then have records.
	inHand := len(r.turns) > 0
	if !inHand {
		if err := r.refill(ctx); err != nil || len(r.turns) == 0 {
			return err
		}
	}
	p := r.turns[0]
	r.turns = r.turns[1:]
	p.waiting = false
	p.heard = time.Now()
	if err := r.take(ctx, p, b); err != nil {
		return err
	}
	b.Split = p.split
	b.Position = p.at
	b.Finished = p.ended()
	b.Backlog = inHand && len(r.turns) > 0
	b.More = p.hasMore()
	if r.unsaved && len(r.turns) == 0 {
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
		p.passTo(fetched.Offset)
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

// refill begins a round, once the last has been handed out.
func (r *reader[T]) refill(ctx context.Context) error {
	if err := r.inspect(ctx); err != nil {
		return err
	}
	if len(r.fresh) > 0 {
		r.client.AddConsumePartitions(r.fresh)
		r.fresh = map[string]map[int32]kgo.Offset{}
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
		if p.owes() && time.Since(p.heard) >= shortPoll {
			r.enqueue(p) // an empty batch, so that it is not taken for idle
		}
	}
	return nil
}

// poll waits for fetches, unless that would keep a paused partition from being resumed.
func (r *reader[T]) poll(ctx context.Context) kgo.Fetches {
	if r.limitFetches() {
		return r.client.PollFetches(nil) //nolint:staticcheck // the client's way to ask for what it has
	}
	wait := longPoll
	if len(r.turns) > 0 || r.isOwed() {
		wait = shortPoll
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return r.client.PollFetches(ctx)
}

// Lag goes by the ends of the partitions as they were last heard of, and counts transactions' markers too.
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

func (r *reader[T]) isOwed() bool {
	for _, p := range r.partitions {
		if p.owes() && !p.paused {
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
		// The client moves a first offset into the log without a word, if its metadata lacked the partition.
		return p.at.checkExtent(r.task.UID, p.id, extent{first: fetched.LogStartOffset})
	}
	p.queue = append(p.queue, fetched.Records...)
	p.stable = fetched.LastStableOffset
	p.absent = false
	r.starved = false
	p.recordBytes = meanBytes(fetched.Records)
	r.enqueue(p)
	return nil
}

// diagnose says why a partition cannot be fetched.
func (r *reader[T]) diagnose(ctx context.Context, p *partition, cause error) error {
	if loss, ok := errors.AsType[*kgo.ErrDataLoss](cause); ok {
		return refuse("partition %s: the job is at offset %d, but the log was cut back to %d: it has lost the %d offsets between; %s",
			p.id, loss.ConsumedTo, loss.ResetTo, loss.ConsumedTo-loss.ResetTo, wayPastGap(r.task.UID, p.id))
	}
	var s survey
	if isAny(cause, kerr.OffsetOutOfRange, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition) && try(ctx, func(ctx context.Context) (err error) {
		s, err = r.client.survey(ctx, []string{p.id.topic}, func(id partitionID) bool { return id == p.id })
		return err
	}) == nil {
		if !has(s.topicIDs, p.id.topic) {
			return r.client.missingTopic(p.id.topic)
		}
		p.consumed = false
		if err := r.place(p, s); err != nil {
			return err
		}
	}
	return fmt.Errorf("partition %s: %w", p.id, r.client.explain(cause))
}

func (r *reader[T]) Close() error {
	r.client.Close()
	return nil
}
