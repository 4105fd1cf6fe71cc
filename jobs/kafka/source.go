package kafka

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-io/weir/jobs"
)

// Read returns a source of the committed records of some topics. Raw and FromJSON
// can serve as decode, which subtasks call concurrently. A record for which it
// returns an error is malformed: see jobs.Rejects. The exception is a passing fault,
// for which jobs.IsTransient holds: the job waits, and decodes the record again.
//
// A record is also malformed if its event time is more than an hour ahead of the clock, unless
// jobs.Watermarks.MaxAhead sets another limit.
func Read[T any](cluster Cluster, topics []string, decode func(Record) (T, error), options ...ReadOption) jobs.Source[T, Position] {
	s := &source[T]{cluster: cluster, topics: slices.Compact(slices.Sorted(slices.Values(topics))), decode: decode}
	for _, option := range options {
		option(&s.readSettings)
	}
	return s
}

// ReadOption changes how a source reads.
type ReadOption func(*readSettings)

type readSettings struct {
	follow bool
	start  Start
	group  string
}

// Follow keeps a source reading as records and partitions appear, so that it never
// ends. Without it, each partition ends where it did when the job started.
func Follow(on bool) ReadOption { return func(s *readSettings) { s.follow = on } }

// Group names the consumer group that is told the offsets of each checkpoint. Without
// it, or with "", that is "weir-" and the job's name, or its id if it has no name.
func Group(name string) ReadOption { return func(s *readSettings) { s.group = name } }

// StartAt says where to begin a topic that the job has not read before.
func StartAt(start Start) ReadOption { return func(s *readSettings) { s.start = start } }

// Start is a place to begin a topic. The zero value is Earliest().
type Start struct {
	kind startKind
	time jobs.Time
}

type startKind int

const (
	earliest startKind = iota
	latest
	committed
	timestamp
)

// Earliest is the oldest record that each partition holds.
func Earliest() Start { return Start{} }

// Latest is after the records that are committed when the job starts.
func Latest() Start { return Start{kind: latest} }

// Committed is at the offsets of the Group, which must be named and must have read
// the topic. A partition for which it has no offset begins at its earliest.
func Committed() Start { return Start{kind: committed} }

// Timestamp is each partition's first record with a timestamp of t or later.
func Timestamp(t jobs.Time) Start { return Start{kind: timestamp, time: max(t, 0)} }

const discoverEvery = time.Second

type source[T any] struct {
	readSettings
	cluster Cluster
	topics  []string
	decode  func(Record) (T, error)

	// Splits keeps its client until the context in which it was created ends.
	client   *client
	lifetime context.Context
	splits   []string
	listed   time.Time
}

var _ jobs.Clocked = (*source[Record])(nil)

func (s *source[T]) Topics() []string { return s.topics }

// MaxAhead is also the limit that Kafka 4 sets by default on a record's own timestamp.
func (s *source[T]) MaxAhead() time.Duration { return time.Hour }

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

func checkTopics(topics ...string) error {
	if len(topics) == 0 {
		return refuse("no Kafka topic is named")
	}
	for _, topic := range topics {
		if !topicName.MatchString(topic) {
			return refuse(`%q is no name for a Kafka topic; use up to 249 letters, digits, ".", "_" and "-"`, topic)
		}
	}
	return nil
}

func (s *source[T]) Splits(ctx context.Context) (ids []string, more bool, err error) {
	if s.lifetime == nil || s.lifetime.Err() != nil {
		err = s.listFirst(ctx)
	} else if time.Since(s.listed) >= discoverEvery {
		// Ignore the error, since the readers report any problem with the cluster.
		_ = try(ctx, func(ctx context.Context) error {
			l, err := s.client.metadataOf(ctx, s.topics)
			s.note(l)
			return err
		})
	}
	return s.splits, s.follow, err
}

func (s *source[T]) listFirst(ctx context.Context) error {
	if err := checkTopics(s.topics...); err != nil {
		return err
	}
	c, err := s.cluster.connect()
	if err != nil {
		return err
	}
	l, err := c.requireTopics(ctx, s.topics)
	s.note(l)
	if err != nil || !s.follow {
		c.Close()
		return err
	}
	s.client = c
	s.lifetime = ctx
	context.AfterFunc(ctx, c.Close)
	return nil
}

func (s *source[T]) note(l metadata) {
	s.splits = nil
	s.listed = time.Now()
	for id := range l.leaders {
		s.splits = append(s.splits, id.String())
	}
	slices.Sort(s.splits)
}

func (s *source[T]) Begin(ctx context.Context, splits []string) (map[string]Position, error) {
	if s.start.kind == committed && s.group == "" {
		return nil, refuse("a start at committed offsets needs the name of the consumer group that has them")
	}
	var partitions []partitionID
	for _, split := range splits {
		id, err := parseSplit(split)
		if err != nil {
			return nil, err
		}
		partitions = append(partitions, id)
	}
	c, err := s.cluster.connect()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	var positions map[string]Position
	err = c.retry(ctx, startRetryTime, func(ctx context.Context) (err error) {
		positions, err = s.startsOf(ctx, c, partitions)
		return err
	})
	return positions, err
}

func (s *source[T]) startsOf(ctx context.Context, c *client, partitions []partitionID) (map[string]Position, error) {
	seen, err := c.listOffsets(ctx, s.topics, func(partitionID) bool { return true })
	if err != nil {
		return nil, err
	}
	// The ends of the logs were listed first, so that a record which arrives in between is not skipped.
	var found map[partitionID]int64
	switch s.start.kind {
	case committed:
		found, err = c.groupOffsets(ctx, s.group, partitions)
	case timestamp:
		found, err = c.offsets(ctx, partitions, int64(s.start.time), readCommitted)
	}
	if err != nil {
		return nil, err
	}
	positions := map[string]Position{}
	for _, id := range partitions {
		log, answered := seen.ranges[id]
		offset, ok := found[id]
		switch {
		case !answered || s.start.kind == timestamp && !ok:
			return nil, fmt.Errorf("cannot find where to begin partition %s; check the addresses that the brokers advertise: %w", id, kerr.LeaderNotAvailable)
		case s.start.kind == latest || s.start.kind == timestamp && offset < 0:
			offset = log.stable
		case !ok:
			offset = log.first
		case s.start.kind == committed && offset < log.first:
			return nil, refuse("partition %s: group %q is at offset %d, but %s; choose another start", id, s.group, offset, log.gap(offset))
		}
		positions[id.String()] = Position{Offset: offset, Epoch: unknown, TopicID: seen.topicIDs[id.topic]}
	}
	return positions, nil
}
