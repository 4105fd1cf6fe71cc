package kinesis

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/weir-io/weir/jobs"
)

const (
	listEvery = time.Second
	// A whole account may describe streams only 20 times a second.
	describeEvery = 30 * time.Second
)

var (
	streamName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,128}$`)
	streamARN  = regexp.MustCompile(`^arn:[a-z-]+:kinesis:([a-z0-9-]+):\d{12}:stream/([^/]+)$`)
)

// stream caches the service's description of one stream, for all the subtasks in a process.
type stream struct {
	// name is the prefix of the split ids even if an ARN was given, so that a job can switch between the two.
	name string
	// Exactly one of byName and byARN is set. region comes from the ARN.
	byName, byARN *string
	region        string

	mu     sync.Mutex
	client *sdk.Client
	last   *view
}

func newStream(nameOrARN string) *stream {
	if m := streamARN.FindStringSubmatch(nameOrARN); m != nil {
		return &stream{name: m[2], byARN: &nameOrARN, region: m[1]}
	}
	return &stream{name: nameOrARN, byName: &nameOrARN}
}

// view is an immutable description of a stream at one moment.
type view struct {
	client            *sdk.Client
	listed, described time.Time
	now               jobs.Time // by the service's clock
	created           jobs.Time
	retention         time.Duration
	shards            map[string]shardInfo // by split id, as is children
	children          map[string][]string
}

type shardInfo struct {
	parents [2]string
	keys    hashRange
	lastSeq string // "" while the shard is open
}

func (s *stream) String() string { return fmt.Sprintf("Kinesis stream %q", s.name) }

// refresh returns a view that is no older than age.
func (s *stream) refresh(ctx context.Context, age time.Duration) (_ *view, err error) {
	since := time.Now().Add(-age)
	s.mu.Lock()
	defer s.mu.Unlock()
	p := running
	v := view{}
	if s.last == nil {
		if err := s.connect(ctx); err != nil {
			return nil, err
		}
		p = starting
		v.client = s.client
	} else if v = *s.last; v.listed.After(since) {
		return s.last, nil
	}
	before := v.shards
	err = s.list(ctx, p, &v)
	if err == nil && (time.Since(v.described) > describeEvery || !maps.Equal(before, v.shards)) {
		err = s.describe(ctx, p, &v)
	}
	switch {
	case codeOf(err) == notFound:
		return nil, refuse("%s does not exist in region %s; check its name, AWS_REGION and the account", s, s.client.Options().Region)
	case err != nil:
		return nil, explain(s.String(), err)
	case len(v.shards) == 0:
		return nil, fmt.Errorf("%s has no shards yet; wait until it is active", s)
	}
	s.last = &v
	return s.last, nil
}

func (s *stream) connect(ctx context.Context) (err error) {
	if !streamName.MatchString(s.name) {
		return refuse("%q is not a Kinesis stream; give its name, of 1 to 128 letters, digits, '_', '.' and '-', "+
			"or its ARN, as in arn:aws:kinesis:REGION:ACCOUNT:stream/NAME", s.name)
	}
	if s.client, err = newClient(ctx, s.region); err != nil {
		return fmt.Errorf("%s: %w", s, err)
	}
	ctx, cancel := context.WithTimeout(ctx, starting.try)
	defer cancel()
	if _, err := s.client.Options().Credentials.Retrieve(ctx); err != nil {
		return fmt.Errorf("%s: no AWS credentials were found: %w; %s", s, err, checkCredentials)
	}
	return nil
}

func (s *stream) list(ctx context.Context, p retryPolicy, v *view) error {
	v.listed = time.Now()
	v.shards = map[string]shardInfo{}
	v.children = map[string][]string{}
	for request := (sdk.ListShardsInput{StreamName: s.byName, StreamARN: s.byARN}); ; {
		page, err := call(ctx, p, s.String(), func(ctx context.Context) (*sdk.ListShardsOutput, error) { return v.client.ListShards(ctx, &request) })
		if err != nil {
			return err
		}
		for _, shard := range page.Shards {
			v.add(s.name+"/", shard)
		}
		v.now = timeOf(page.ResultMetadata)
		if page.NextToken == nil {
			return nil
		}
		request = sdk.ListShardsInput{NextToken: page.NextToken, StreamARN: s.byARN} // a token must come without the name
	}
}

func (v *view) add(prefix string, shard types.Shard) {
	id := prefix + aws.ToString(shard.ShardId)
	info := shardInfo{}
	if keys := shard.HashKeyRange; keys != nil {
		info.keys = hashRange{parseHashKey(aws.ToString(keys.StartingHashKey)), parseHashKey(aws.ToString(keys.EndingHashKey))}
	}
	if numbers := shard.SequenceNumberRange; numbers != nil {
		info.lastSeq = aws.ToString(numbers.EndingSequenceNumber)
	}
	for i, parent := range []*string{shard.ParentShardId, shard.AdjacentParentShardId} {
		if parent != nil {
			info.parents[i] = prefix + *parent
			v.children[info.parents[i]] = append(v.children[info.parents[i]], id)
		}
	}
	v.shards[id] = info
}

func (s *stream) describe(ctx context.Context, p retryPolicy, v *view) error {
	reply, err := call(ctx, p, s.String(), func(ctx context.Context) (*sdk.DescribeStreamSummaryOutput, error) {
		return v.client.DescribeStreamSummary(ctx, &sdk.DescribeStreamSummaryInput{StreamName: s.byName, StreamARN: s.byARN})
	})
	if err != nil {
		return err
	}
	summary := reply.StreamDescriptionSummary
	if summary == nil || summary.StreamCreationTimestamp == nil || summary.RetentionPeriodHours == nil {
		return errors.New("the endpoint does not describe the stream as Kinesis does")
	}
	v.described = time.Now()
	v.created = jobs.TimeOf(*summary.StreamCreationTimestamp)
	v.retention = time.Duration(*summary.RetentionPeriodHours) * time.Hour
	return nil
}

func (v *view) has(id string) bool {
	_, listed := v.shards[id]
	return listed
}

func (v *view) isOpen(id string) bool {
	return v.shards[id].lastSeq == "" && len(v.children[id]) == 0
}

// hasExpired reports whether a shard is gone for good, and not just missing from one listing.
func (v *view) hasExpired(id string, p Position) bool {
	return !v.has(id) && p.Owed < v.horizon()
}

// parents returns the parents of a shard that have not expired.
func (v *view) parents(id string) []string {
	named := v.shards[id].parents
	return slices.DeleteFunc(named[:], func(parent string) bool { return !v.has(parent) })
}

// hasAllChildren reports whether a shard's children cover its hash keys. A
// listing taken during a split may show neither child, or only one.
func (v *view) hasAllChildren(id string) bool {
	var low, high bool
	for _, child := range v.children[id] {
		low = low || v.shards[child].keys.contains(v.shards[id].keys.low)
		high = high || v.shards[child].keys.contains(v.shards[id].keys.high)
	}
	return low && high
}

// horizon returns the earliest arrival time that the stream's retention still covers.
func (v *view) horizon() jobs.Time { return v.now.Add(-v.retention) }

// earliest returns the position of a job that starts at a shard's oldest record. Its Owed leaves out the records that
// are about to expire, since the job may not reach them in time.
func (v *view) earliest() Position {
	const grace = 5 * time.Minute
	return Position{Created: v.created, Owed: max(v.created, v.horizon().Add(grace))}
}
