package kafka

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// groupOffsets returns the offsets that a consumer group has committed, for the partitions that have one.
func (c *client) groupOffsets(ctx context.Context, group string, partitions []partitionID) (map[partitionID]int64, error) {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = group
	request.RequireStable = true
	topics := byTopic(partitions)
	for topic, numbers := range topics {
		request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: numbers})
	}
	response, err := request.RequestWith(ctx, c)
	if err == nil && response.ErrorCode != kerr.GroupIDNotFound.Code {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("group %q: %w", group, err)
	}
	offsets := map[partitionID]int64{}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, fmt.Errorf("group %q: %w", group, err)
			}
			if p.Offset >= 0 {
				offsets[partitionID{t.Topic, p.Partition}] = p.Offset
				delete(topics, t.Topic)
			}
		}
	}
	for topic := range topics {
		return nil, refuse("group %q has no offsets in topic %q; check the name, or choose another start", group, topic)
	}
	return offsets, nil
}

// groupReporter commits one subtask's checkpointed offsets to a consumer group, for monitoring. It never joins the
// group, and weir never restores from those offsets.
type groupReporter struct {
	client *client
	group  string
	own    sync.Map // the partitionID of each split
}

func (g *groupReporter) Checkpointed(ctx context.Context, positions map[string]Position) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = g.group
	index := map[string]int{}
	for split, position := range positions {
		own, ok := g.own.Load(split)
		if !ok || position.Offset == unknown {
			continue
		}
		id := own.(partitionID)
		if !has(index, id.topic) {
			index[id.topic] = len(request.Topics)
			request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: id.topic, TopicID: position.TopicID})
		}
		p := kmsg.NewOffsetCommitRequestTopicPartition()
		p.Partition = id.number
		p.Offset = position.Offset
		p.LeaderEpoch = position.Epoch
		t := &request.Topics[index[id.topic]]
		t.Partitions = append(t.Partitions, p)
	}
	if len(request.Topics) == 0 {
		return nil
	}
	response, err := request.RequestWith(ctx, g.client)
	if err == nil {
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	}
	switch {
	case isAny(err, kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress):
		return fmt.Errorf("offsets were not committed to group %q, because other consumers are in it; give the job a group of its own", g.group)
	case err != nil:
		return fmt.Errorf("offsets were not committed to group %q: %w", g.group, g.client.explain(err))
	}
	return nil
}
