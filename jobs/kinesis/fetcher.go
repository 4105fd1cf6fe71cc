package kinesis

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/weir-io/weir/jobs"
)

const (
	// caughtUpPause is the polling interval once the job has caught up. It leaves most of a shard's calls to other
	// consumers.
	caughtUpPause = 500 * time.Millisecond
	// Each side of a comparison takes one of a shard's five calls a second, and a quarter of its bytes. The rest is for the job.
	comparingPause = time.Second
	comparingShare = 4
	replyRecords   = 10_000
	// bytesPerSecond is a shard's read limit. After a larger reply, the service refuses calls until the average is back
	// within it.
	bytesPerSecond = 2 << 20
	// minRetention is the shortest retention that a stream can have.
	minRetention = 24 * time.Hour
)

// reply is the unread records of one GetRecords call, and the shard's status after them.
type reply struct {
	shard   *shard
	records []Record
	bytes   int // their size, as the service counts it
	after   Position
	behind  time.Duration // how far the reply is behind the shard's newest record
	// caughtUp says that the shard is open and has no more just now.
	caughtUp   bool
	ended, cut bool
}

// fetcher polls one shard, ahead of its reader.
type fetcher struct {
	*fetcherGroup
	shard    *shard // only to label replies; its fields belong to the reader's goroutine
	gate     *gate
	id       string
	at       Position // after the last reply
	iterator *string
	keys     *hashRange // nil until a listing has shown the shard
	// expecting says that the iterator starts at the last record read, so that record should be returned again.
	expecting bool
}

func (f *fetcher) run() error {
	for {
		r, err := f.fetch()
		if err != nil {
			return err
		}
		r.shard = f.shard
		r.after = f.at
		f.replies <- r
		if r.ended || r.cut {
			return nil
		}
		if err := sleep(f.ctx, f.pauseAfter(r)); err != nil {
			return err
		}
		if err := f.gate.wait(f.ctx); err != nil {
			return err
		}
	}
}

// pauseAfter returns how long to wait after a reply, to stay within the shard's limits on calls and bytes.
func (f *fetcher) pauseAfter(r reply) time.Duration {
	atLimit := time.Duration(r.bytes) * time.Second / bytesPerSecond
	if f.comparing.Load() {
		return max(comparingPause, comparingShare*atLimit)
	}
	pause := callPause
	if r.caughtUp && f.follow {
		pause = caughtUpPause
	}
	return max(pause, atLimit)
}

// fetch returns the next reply, for which it has acquired a slot.
func (f *fetcher) fetch() (reply, error) {
	for {
		out, err := f.request()
		switch code := codeOf(err); {
		case err == nil:
			return f.take(out)
		case code == "ExpiredIteratorException":
			f.iterator = nil
			if err := sleep(f.ctx, callPause); err != nil {
				return reply{}, err
			}
			continue
		case code == notFound, code == "InvalidArgumentException":
			v, err := f.refresh(0) // fails if the stream was deleted or recreated
			if err != nil {
				return reply{}, err
			}
			if v.hasExpired(f.id, f.at) || !v.has(f.id) && code == notFound && len(v.children[f.id]) > 0 {
				return f.expire(v)
			}
		}
		return reply{}, explain(nameOf(f.id), err)
	}
}

// expire ends a shard that no longer exists. It fails if the shard may have had records that the job had not read.
func (f *fetcher) expire(v *view) (reply, error) {
	if err := f.checkRetained(f.id, &f.at, v); err != nil {
		return reply{}, err
	}
	return reply{ended: true}, f.slots.Acquire(f.ctx, 1)
}

func (f *fetcher) request() (*sdk.GetRecordsOutput, error) {
	client := f.first.client
	if f.iterator == nil {
		request := f.iteratorRequest()
		out, err := call(f.ctx, running, nameOf(f.id), func(ctx context.Context) (*sdk.GetShardIteratorOutput, error) {
			return client.GetShardIterator(ctx, request)
		})
		if err != nil {
			return nil, err
		}
		f.iterator = out.ShardIterator
		f.expecting = request.StartingSequenceNumber != nil
	}
	queued := running
	queued.slots = f.slots
	return call(f.ctx, queued, nameOf(f.id), func(ctx context.Context) (*sdk.GetRecordsOutput, error) {
		return client.GetRecords(ctx, &sdk.GetRecordsInput{ShardIterator: f.iterator, StreamARN: f.stream.byARN, Limit: aws.Int32(replyRecords)})
	})
}

// iteratorRequest returns the request for a new iterator. That starts at the last record read and not after it, both to
// read the rest of an aggregate and to prove that nothing later was trimmed.
func (f *fetcher) iteratorRequest() *sdk.GetShardIteratorInput {
	request := &sdk.GetShardIteratorInput{
		StreamName: f.stream.byName, StreamARN: f.stream.byARN,
		ShardId: aws.String(path.Base(f.id)), ShardIteratorType: types.ShardIteratorTypeTrimHorizon,
	}
	switch horizon := f.latest.Load().horizon(); {
	case f.at.Sequence != "" && f.at.Arrival > horizon: // the service may reject a trimmed sequence number, or return nothing for it
		request.ShardIteratorType = types.ShardIteratorTypeAtSequenceNumber
		request.StartingSequenceNumber = aws.String(f.at.Sequence)
	case f.at.Sequence == "" && f.at.From != 0:
		request.ShardIteratorType = types.ShardIteratorTypeAtTimestamp
		request.Timestamp = aws.Time(f.at.From.UTC())
	}
	return request
}

// take turns the service's response into a reply, and advances the position past it.
func (f *fetcher) take(out *sdk.GetRecordsOutput) (reply, error) {
	v := *f.latest.Load()
	v.now = timeOf(out.ResultMetadata)
	behind := time.Duration(aws.ToInt64(out.MillisBehindLatest)) * time.Millisecond
	open := v.isOpen(f.id)
	f.iterator = out.NextShardIterator
	r := reply{ended: f.iterator == nil, behind: behind}
	r.caughtUp = open && !r.ended && out.MillisBehindLatest != nil && behind == 0 && len(out.Records) < replyRecords
	if err := f.checkRetained(f.id, &f.at, &v); err != nil {
		return r, err
	}
	if err := f.checkExpected(out.Records, r.ended || r.caughtUp, v.now); err != nil {
		return r, err
	}
	if info, listed := v.shards[f.id]; listed {
		f.keys = &info.keys
	}
	r.records = make([]Record, 0, len(out.Records))
	for _, fetched := range out.Records {
		record := Record{
			Key: aws.ToString(fetched.PartitionKey), Data: fetched.Data, Time: jobs.TimeOf(aws.ToTime(fetched.ApproximateArrivalTimestamp)),
			Shard: path.Base(f.id), Sequence: aws.ToString(fetched.SequenceNumber),
		}
		r.bytes += len(record.Key) + len(record.Data)
		if err := f.add(&r, record); err != nil || r.cut {
			return r, err
		}
	}
	// An empty reply does not mean the end of the shard, but it does say how far the iterator has come.
	if len(out.Records) == 0 && !r.ended && !f.expecting && (r.caughtUp || behind > 0) {
		f.at.Owed = max(f.at.Owed, v.now.Add(-behind))
		r.cut = !f.follow && open && (r.caughtUp || f.at.Owed > f.at.Until)
	}
	return r, nil
}

// checkExpected checks that a new iterator returned the last record read. That detects trimming even if the stream's
// retention has been raised since.
func (f *fetcher) checkExpected(records []types.Record, last bool, now jobs.Time) error {
	if !f.expecting || len(records) == 0 && !last {
		return nil
	}
	f.expecting = false
	if len(records) > 0 && aws.ToString(records[0].SequenceNumber) == f.at.Sequence || f.at.Owed >= now.Add(-minRetention) {
		return nil
	}
	return f.trimmed(f.id, f.at, fmt.Sprintf("the last record read, %s, is gone", f.at.Sequence))
}

// add adds the unread parts of a record, which may be an aggregate, to a reply. If the record is past the end of the
// job's input, it cuts the reply instead.
func (f *fetcher) add(r *reply, record Record) error {
	parts := unpack(record.Data)
	last := record
	last.Part = max(len(parts)-1, 0)
	switch {
	case f.at.covers(last):
		return nil
	case !f.follow && record.Time > f.at.Until:
		r.ended = false
		r.cut = true
		return nil
	case len(parts) == 0:
		r.records = append(r.records, record)
	default:
		if err := f.addParts(r, record, parts); err != nil {
			return err
		}
	}
	f.at.advance(last)
	return nil
}

func (f *fetcher) addParts(r *reply, record Record, parts []part) error {
	if f.keys == nil && f.outOfRange != KeepParts {
		return fmt.Errorf("%s holds an aggregate, and no listing of the stream shows its hash keys", nameOf(f.id))
	}
	isOutside := func(p part) bool { return f.outOfRange != KeepParts && !f.keys.contains(p.hash) }
	if i := slices.IndexFunc(parts, isOutside); i >= 0 && f.outOfRange != DropParts {
		if f.outOfRange == DropAggregate {
			return nil
		}
		return refuse("%s: record %s is an aggregate whose part %d, with key %q, belongs in another shard; "+outOfRangeAdvice,
			nameOf(f.id), record.Sequence, i, parts[i].key)
	}
	for i, p := range parts {
		record.Part = i
		record.Key = p.key
		record.Data = p.data
		if !f.at.covers(record) && !isOutside(p) {
			r.records = append(r.records, record)
		}
	}
	return nil
}

const outOfRangeAdvice = "it is either a copy of what the Kinesis Producer Library sent again after a reshard, or another producer's only one. " +
	"Say which with kinesis.OutOfRange, or in a built-in job with --kinesis-out-of-range: " +
	"keep if the producer sends nothing again, drop-parts if it sends such parts again, or drop-aggregate if it sends the whole aggregate again"
