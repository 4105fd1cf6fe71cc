package kinesistest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Stream is a stream of one test's own.
type Stream struct {
	Name string
	t    testing.TB

	mu     sync.Mutex
	faults Faults
	calls  map[string][]time.Time
}

var (
	streams  sync.Map // by name
	numbered atomic.Int64
)

// NewStream creates a stream. It skips the test if kinesalite is not installed.
func NewStream(t testing.TB, shards int) *Stream {
	t.Helper()
	if _, err := kinesalite(); errors.Is(err, errMissing) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	s := &Stream{Name: "events-" + strconv.FormatInt(numbered.Add(1), 10), t: t, calls: map[string][]time.Time{}}
	streams.Store(s.Name, s)
	s.Create(shards)
	return s
}

// ShardID names a stream's nth shard. They are numbered as they are made, from 0.
func ShardID(n int) string { return fmt.Sprintf("shardId-%012d", n) }

// SplitID is the id of the split of the nth shard.
func (s *Stream) SplitID(n int) string { return s.Name + "/" + ShardID(n) }

// ARN is that of the stream when its faults make it foreign.
func (s *Stream) ARN() string {
	return "arn:aws:kinesis:" + foreignRegion + ":123456789012:stream/" + s.Name
}

// Create makes the stream again, after Delete.
func (s *Stream) Create(shards int) {
	s.must("CreateStream", message{ShardCount: shards})
	s.await("ACTIVE")
}

// Delete removes the stream.
func (s *Stream) Delete() {
	s.must("DeleteStream", message{})
	s.await("")
}

// Split divides the nth shard in halves.
func (s *Stream) Split(n int) {
	keys := s.must("ListShards", message{}).Shards[n].HashKeyRange
	low, _ := new(big.Int).SetString(keys.StartingHashKey, 10)
	high, _ := new(big.Int).SetString(keys.EndingHashKey, 10)
	s.must("SplitShard", message{ShardToSplit: ShardID(n), NewStartingHashKey: low.Rsh(low.Add(low, high), 1).String()})
	s.await("ACTIVE")
}

// Merge joins two adjacent shards.
func (s *Stream) Merge(lower, upper int) {
	s.must("MergeShards", message{ShardToMerge: ShardID(lower), AdjacentShardToMerge: ShardID(upper)})
	s.await("ACTIVE")
}

// Retain raises the stream's retention from 24 hours.
func (s *Stream) Retain(hours int) {
	s.must("IncreaseStreamRetentionPeriod", message{RetentionPeriodHours: hours})
}

// Entry is a record to put.
type Entry struct {
	PartitionKey                string
	Data                        []byte
	SequenceNumber              string  `json:",omitempty"`
	ApproximateArrivalTimestamp float64 `json:",omitempty"`
}

// Put adds records in order, and returns their sequence numbers.
func (s *Stream) Put(entries ...Entry) (sequences []string) {
	for batch := range slices.Chunk(entries, 500) {
		for _, put := range s.must("PutRecords", message{Records: batch}).Records {
			sequences = append(sequences, put.SequenceNumber)
		}
	}
	return sequences
}

func (s *Stream) await(status string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if ask("DescribeStreamSummary", message{StreamName: s.Name}).StreamDescriptionSummary.StreamStatus == status {
			return
		}
	}
	s.t.Fatalf("stream %s never had the status %q", s.Name, status)
}

func (s *Stream) must(action string, request message) message {
	s.t.Helper()
	request.StreamName = s.Name
	reply := ask(action, request)
	if reply.Type != "" {
		s.t.Fatalf("%s: %s: %s", action, reply.Type, reply.Message)
	}
	return reply
}

// message has the fields of all the requests and replies that tests need.
type message struct {
	Type    string `json:"__type,omitzero"`
	Message string `json:"message,omitzero"`

	StreamName, StreamARN, NextToken, ShardId string  `json:",omitzero"` //nolint:revive,staticcheck // the service's name
	ShardToSplit, NewStartingHashKey          string  `json:",omitzero"`
	ShardToMerge, AdjacentShardToMerge        string  `json:",omitzero"`
	ShardIteratorType, StartingSequenceNumber string  `json:",omitzero"`
	ShardIterator, NextShardIterator          string  `json:",omitzero"`
	ShardCount, RetentionPeriodHours, Limit   int     `json:",omitzero"`
	Timestamp                                 float64 `json:",omitzero"`
	MillisBehindLatest                        *int64  `json:",omitzero"`
	Records                                   []Entry `json:",omitzero"`
	Shards                                    []shard `json:",omitzero"`
	StreamDescriptionSummary                  summary `json:",omitzero"`
}

type summary struct {
	StreamStatus            string
	RetentionPeriodHours    int
	StreamCreationTimestamp float64
}

type shard struct {
	ID             string `json:"ShardId"`
	Parent         string `json:"ParentShardId,omitzero"`
	AdjacentParent string `json:"AdjacentParentShardId,omitzero"`
	HashKeyRange   struct{ StartingHashKey, EndingHashKey string }
	// The end is absent while the shard is open.
	SequenceNumberRange map[string]string
}

const contentType = "application/x-amz-json-1.1"

// ask calls kinesalite itself, which wants a signature but does not check it.
func ask(action string, request message) (reply message) {
	url, _ := kinesalite()
	body, _ := json.Marshal(request)
	r, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return refusal("InternalFailureException", err.Error())
	}
	r.Header = http.Header{
		"Content-Type": {contentType}, "X-Amz-Target": {"Kinesis_20131202." + action}, "X-Amz-Date": {"20200101T000000Z"},
		"Authorization": {"AWS4-HMAC-SHA256 Credential=a, SignedHeaders=b, Signature=c"},
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return refusal("InternalFailureException", err.Error())
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil && response.ContentLength != 0 {
		return refusal("InternalFailureException", err.Error())
	}
	return reply
}

func refusal(code, text string) message { return message{Type: code, Message: text} }
