package kafka

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

type partitionID struct {
	topic  string
	number int32
}

// String is the id of the partition's split.
func (p partitionID) String() string { return p.topic + "/" + strconv.Itoa(int(p.number)) }

func parseSplit(id string) (partitionID, error) {
	topic, text, _ := strings.Cut(id, "/")
	number, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return partitionID{}, refuse("split %q is no Kafka partition", id)
	}
	return partitionID{topic, int32(number)}, nil
}

// metadata is what the cluster's metadata says about some topics.
type metadata struct {
	clusterID string
	topicIDs  map[string][16]byte // of the topics that exist; zero before Kafka 2.8
	leaders   map[partitionID]int32
}

func (c *client) metadataOf(ctx context.Context, topics []string) (metadata, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // nil would ask for all
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return metadata{}, err
	}
	c.dialer.learn(response.Brokers)
	l := metadata{topicIDs: map[string][16]byte{}, leaders: map[partitionID]int32{}}
	if response.ClusterID != nil {
		l.clusterID = *response.ClusterID
	}
	for _, t := range response.Topics {
		if t.Topic == nil || t.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			continue
		}
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return metadata{}, fmt.Errorf("topic %q: %w", *t.Topic, err)
		}
		l.topicIDs[*t.Topic] = t.TopicID
		for _, p := range t.Partitions {
			l.leaders[partitionID{*t.Topic, p.Partition}] = p.Leader
		}
	}
	return l, nil
}

func (c *client) missingTopic(topic string) error {
	return fmt.Errorf("%s has no topic %q; create it, or check the name", c.cluster.name(), topic)
}

// requireTopics is like metadataOf, but retries, and returns an error if a topic does not exist.
func (c *client) requireTopics(ctx context.Context, topics []string) (l metadata, err error) {
	err = c.retry(ctx, startRetryTime, func(ctx context.Context) (err error) {
		l, err = c.metadataOf(ctx, topics)
		return err
	})
	for _, topic := range topics {
		if _, exists := l.topicIDs[topic]; err == nil && !exists {
			err = c.missingTopic(topic)
		}
	}
	return l, err
}

func (c *client) clusterID(ctx context.Context) (string, error) {
	l, err := c.requireTopics(ctx, nil)
	return l.clusterID, err
}

// offsetRange is the offsets that a partition holds.
type offsetRange struct {
	first  int64
	stable int64 // where the oldest open transaction begins, or else end
	end    int64
}

// offsetListing is the metadata of some topics, and the offset ranges of the partitions whose leaders answered.
type offsetListing struct {
	metadata
	ranges map[partitionID]offsetRange
}

// The timestamps that ListOffsets takes for the two ends of a log, and the levels of isolation.
const (
	logEnd, logStart               = -1, -2
	readUncommitted, readCommitted = 0, 1
)

func (c *client) listOffsets(ctx context.Context, topics []string, wanted func(partitionID) bool) (offsetListing, error) {
	l, err := c.metadataOf(ctx, topics)
	if err != nil {
		return offsetListing{}, err
	}
	var led []partitionID
	for id, leader := range l.leaders {
		if leader >= 0 && wanted(id) {
			led = append(led, id)
		}
	}
	var first, stable, end map[partitionID]int64
	var all errgroup.Group
	all.Go(func() (err error) { first, err = c.offsets(ctx, led, logStart, readUncommitted); return err })
	all.Go(func() (err error) { stable, err = c.offsets(ctx, led, logEnd, readCommitted); return err })
	all.Go(func() (err error) { end, err = c.offsets(ctx, led, logEnd, readUncommitted); return err })
	err = all.Wait()
	s := offsetListing{metadata: l, ranges: map[partitionID]offsetRange{}}
	for id := range first {
		if has(stable, id) && has(end, id) {
			// The three answers are from different moments, so force them into order.
			s.ranges[id] = offsetRange{first[id], max(first[id], stable[id]), max(first[id], stable[id], end[id])}
		}
	}
	return s, err
}

func has[K comparable, V any](m map[K]V, key K) bool {
	_, ok := m[key]
	return ok
}

// offsets returns each partition's first offset at or after a timestamp, or -1 if it has none. It leaves out the
// partitions whose leaders do not answer.
func (c *client) offsets(ctx context.Context, partitions []partitionID, timestamp int64, isolation int8) (map[partitionID]int64, error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation
	for topic, numbers := range byTopic(partitions) {
		t := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for _, number := range numbers {
			t.Partitions = append(t.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: number, CurrentLeaderEpoch: -1, Timestamp: timestamp})
		}
		request.Topics = append(request.Topics, t)
	}
	offsets := map[partitionID]int64{}
	var denied error
	for _, shard := range c.RequestSharded(ctx, request) {
		if shard.Err != nil {
			continue
		}
		for _, t := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range t.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err == nil {
					offsets[partitionID{t.Topic, p.Partition}] = p.Offset
				} else if isDenied(err) {
					denied = cmp.Or(denied, fmt.Errorf("topic %q: %w", t.Topic, err))
				}
			}
		}
	}
	return offsets, denied
}

func byTopic(partitions []partitionID) map[string][]int32 {
	topics := map[string][]int32{}
	for _, id := range partitions {
		topics[id.topic] = append(topics[id.topic], id.number)
	}
	return topics
}
