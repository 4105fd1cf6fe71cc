package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A partition that returns no records may be empty, unreachable or deleted, and the client's fetches do not say which.
// So a reader inspects its partitions periodically, in the background.

const (
	inspectEvery = 2 * time.Second
	// inspectSoon is the interval while the reader expects records and gets none.
	inspectSoon = 300 * time.Millisecond
	maxProbes   = 4
)

type inspector struct {
	reading   bool // Read has been called
	starved   bool // the last poll brought nothing
	inspected time.Time
	report    chan inspection // nil unless one is under way

	absentSince time.Time
	warned      bool
}

type inspection struct {
	offsetListing
	err    error
	asked  map[partitionID]bool
	probes []probe
}

// probe asks whether the offsets from some offset on hold no committed record. The answer is the range from..to.
type probe struct {
	id       partitionID
	from, to int64
	err      error
}

// inspect applies the result of a finished inspection, or starts one if it is due. When it is called, only paused
// partitions have buffered records.
func (r *reader[T]) inspect(ctx context.Context) error {
	select {
	case found := <-r.report:
		r.report = nil
		r.inspected = time.Now()
		return r.apply(ctx, found)
	default:
	}
	since := time.Since(r.inspected)
	if r.report != nil || since < inspectSoon || since < inspectEvery && (!r.starved || !r.mayHaveUnread()) {
		return nil
	}
	found := inspection{asked: map[partitionID]bool{}}
	report := make(chan inspection, 1)
	for id, p := range r.partitions {
		if p.consumed && !p.absent && !p.paused && p.mayHaveUnread() && p.at.Offset == p.inspectedAt && len(found.probes) < maxProbes {
			found.probes = append(found.probes, probe{id: id, from: p.at.Offset})
		}
		found.asked[id] = true
		p.inspectedAt = p.at.Offset
	}
	r.report = report
	go func() {
		found.err = try(ctx, func(ctx context.Context) (err error) {
			found.offsetListing, err = r.client.listOffsets(ctx, r.topics, func(id partitionID) bool { return found.asked[id] })
			for i := range found.probes {
				if p := &found.probes[i]; has(found.ranges, p.id) {
					p.to, p.err = r.client.nextRecord(ctx, found.metadata, p.id, p.from)
				}
			}
			return err
		})
		report <- found
	}()
	return nil
}

func (r *reader[T]) apply(ctx context.Context, found inspection) error {
	if isDenied(found.err) {
		return r.client.explain(found.err)
	}
	var absent *partition
	for id, p := range r.partitions {
		if !found.asked[id] {
			continue
		}
		if err := r.applyListing(p, found.offsetListing); err != nil {
			return err
		}
		if p.absent {
			absent = p
		}
	}
	for _, probe := range found.probes {
		switch p := r.partitions[probe.id]; {
		case p == nil || p.at.Offset != probe.from:
		case isAny(probe.err, kerr.OffsetOutOfRange):
			return r.diagnose(ctx, p, probe.err)
		case probe.err == nil && probe.to > probe.from:
			p.skipTo(probe.to)
			r.enqueue(p)
		}
	}
	r.warnOfAbsence(absent, found.err)
	return nil
}

// warnOfAbsence logs, once, why a running job reads nothing from a partition.
func (r *reader[T]) warnOfAbsence(absent *partition, cause error) {
	switch {
	case absent == nil:
		r.absentSince = time.Time{}
		r.warned = false
	case r.absentSince.IsZero():
		r.absentSince = time.Now()
	case !r.warned && time.Since(r.absentSince) >= warnAfter:
		why := r.cluster.name() + " does not show it, or its leader does not answer"
		r.warned = true
		if cause != nil {
			why = r.client.explain(cause).Error()
		}
		r.task.Logger().Warn(fmt.Sprintf("the source is waiting for partition %s: %s", absent.id, why))
	}
}

// nextRecord returns an offset such that the partition has no committed record between from and it. The client skips
// aborted and compacted batches silently, so without this a position could never reach the end of a log that ends in
// them.
func (c *client) nextRecord(ctx context.Context, l metadata, id partitionID, from int64) (int64, error) {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition = id.number
	p.FetchOffset = from
	p.PartitionMaxBytes = partitionBytes
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes = partitionBytes
	request.IsolationLevel = readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{Topic: id.topic, TopicID: l.topicIDs[id.topic], Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	response, err := request.RequestWith(ctx, c.Broker(int(l.leaders[id])))
	if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return from, err
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted(), Topic: id.topic, Partition: id.number}
	fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	if len(fetched.Records) > 0 {
		next = fetched.Records[0].Offset
	}
	return next, fetched.Err
}
