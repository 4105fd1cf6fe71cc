package kafka

import (
	"math"
	"time"

	"github.com/weir-io/weir/jobs"
)

// Write returns a sink that writes to a topic, which must exist. Raw and ToJSON can
// serve as encode, which subtasks call concurrently. An error from it fails the job,
// and names a --skip. One for which jobs.IsTransient holds only restarts it.
//
// Consumers that read committed records see each exactly once, when a checkpoint
// that covers it has completed. A key goes to the partition that the Java client
// would choose.
func Write[T any](cluster Cluster, topic string, encode func(T) (Record, error), options ...WriteOption) jobs.Sink[T] {
	o := output[T]{cluster: cluster, topic: topic, encode: encode}
	o.timeout = defaultTimeout
	o.maxBytes = defaultMaxBytes
	o.retryTime = sinkRetryTime
	for _, option := range options {
		option(&o.writeSettings)
	}
	if o.atLeastOnce {
		return jobs.AtLeastOnce(o.openWriter)
	}
	return jobs.ExactlyOnce[T, transaction](&sink[T]{output: o})
}

// WriteOption changes how a sink writes.
type WriteOption func(*writeSettings)

type writeSettings struct {
	atLeastOnce bool
	timeout     time.Duration
	maxBytes    int
	retryTime   time.Duration
}

// The defaults are the highest values that a broker allows by default.
const (
	defaultTimeout  = 15 * time.Minute
	defaultMaxBytes = 1_048_588
)

// AtLeastOnce makes a sink write without transactions. Records are visible at once, and a restart repeats some.
func AtLeastOnce(on bool) WriteOption { return func(s *writeSettings) { s.atLeastOnce = on } }

// TransactionTimeout is how long after its first record the broker aborts a transaction.
// The sink asks for a checkpoint after half that time, and sends the records again from the
// checkpoint if the commit comes too late. The default is 15 minutes, and the broker's
// transaction.max.timeout.ms must allow it.
func TransactionTimeout(d time.Duration) WriteOption { return func(s *writeSettings) { s.timeout = d } }

// MaxBytes limits a batch of records, and so one record, before compression. The
// default is 1,048,588, and the topic's max.message.bytes must allow it.
func MaxBytes(n int) WriteOption { return func(s *writeSettings) { s.maxBytes = n } }

// bufferBytes bounds what a subtask has written and the brokers have not yet acknowledged.
const bufferBytes = 8 << 20

// unackedBytes bounds the batches that hold those records.
const unackedBytes = 32 << 20

type output[T any] struct {
	writeSettings
	cluster Cluster
	topic   string
	encode  func(T) (Record, error)
}

func (o *output[T]) check() error {
	const least, most = 512, 64 << 20
	if o.maxBytes < least || o.maxBytes > most {
		return refuse("the most bytes in a batch, %d, is not between %d and %d", o.maxBytes, least, most)
	}
	if o.timeout < time.Second || o.timeout.Milliseconds() > math.MaxInt32 {
		return refuse("the transaction timeout, %s, is not between 1 second and 24 days", o.timeout)
	}
	return checkTopics(o.topic)
}
