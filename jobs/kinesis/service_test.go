package kinesis

import (
	"errors"
	"testing"
	"time"

	"github.com/aws/smithy-go"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/kinesistest"
	"github.com/weir-io/weir/jobs"
)

func TestThrottlingEmptyRepliesAndExpiredIteratorsLoseNothing(t *testing.T) {
	f := newFeed(t, 3)
	f.more(3)
	f.Set(faults{
		Page: 1, Limit: 10,
		Empty: func(_ string, before int) bool { return before == 0 || before == 4 },
		Refuse: func(action, _ string, before int) string {
			switch {
			case action == "GetRecords":
				return map[int]string{1: "ProvisionedThroughputExceededException", 3: "ExpiredIteratorException", 5: "InternalFailureException"}[before]
			case before == 0:
				return "LimitExceededException"
			}
			return ""
		},
	})
	f.mustBe(f.start(nil).finish())
	for shard := range 3 {
		calls := f.Calls("GetRecords", kinesistest.ShardID(shard))
		for i := 5; i < len(calls); i++ {
			if within := calls[i].Sub(calls[i-5]); within < time.Second {
				t.Errorf("shard %d had six calls in %s", shard, within)
			}
		}
	}
}

func TestThrottledShardsBackOffAndHoldUpNoOthers(t *testing.T) {
	const shards = 2*maxReplies + 2
	f := newFeed(t, shards)
	f.more(1)
	f.Set(faults{Refuse: func(action, shard string, _ int) string {
		if action == "GetRecords" && shard != kinesistest.ShardID(shards-1) {
			return "ProvisionedThroughputExceededException"
		}
		return ""
	}})
	r := f.start(nil)
	r.until(func() bool {
		return r.finished[f.SplitID(shards-1)] && len(f.Calls("GetRecords", kinesistest.ShardID(0))) > 2
	})
	if calls := f.Calls("GetRecords", kinesistest.ShardID(0)); calls[2].Sub(calls[1]) < 2*callPause {
		t.Errorf("the pause did not grow: %v", calls)
	}
	f.Set(faults{})
	f.mustBe(r.finish())
}

func TestAnIteratorThatExpiresUnderBackpressureIsRenewed(t *testing.T) {
	f := newFeed(t, 1)
	f.more(2)
	f.Set(faults{Limit: 2})
	r := f.start(nil).read(1)
	shard := kinesistest.ShardID(0)
	for len(f.Calls("GetRecords", shard)) <= maxReplies {
		time.Sleep(10 * time.Millisecond)
	}
	f.Set(faults{Refuse: func(action, _ string, _ int) string {
		if action == "GetRecords" && len(f.Calls("GetShardIterator", shard)) == 1 {
			return "ExpiredIteratorException"
		}
		return ""
	}})
	f.mustBe(r.finish())
	if n := len(f.Calls("GetShardIterator", shard)); n != 2 {
		t.Errorf("%d iterators were taken, want 2", n)
	}
}

func TestListingsAreCached(t *testing.T) {
	f := newFeed(t, 1)
	source := Read(f.Name, Raw, Follow(true))
	began := time.Now()
	for range 100 {
		if _, _, err := source.Splits(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if lists, most := len(f.Calls("ListShards", "")), 1+int(time.Since(began)/listEvery); lists > most {
		t.Errorf("the shards were listed %d times, want at most %d", lists, most)
	}
}

func TestAQuietShardMayGoIdle(t *testing.T) {
	f := newFeed(t, 1)
	f.more(1)
	r := f.start(nil, Follow(true)).read(keys)
	batches := r.batches[f.SplitID(0)]
	r.until(func() bool { return len(f.Calls("GetRecords", kinesistest.ShardID(0))) > 2 })
	if more := r.batches[f.SplitID(0)] - batches; more > 1 { // one, if the hour has just struck
		t.Errorf("it gave %d more batches", more)
	}
}

func TestLatestLosesNothingAcrossARestore(t *testing.T) {
	f := newFeed(t, 3)
	f.more(1)
	clear(f.want)
	awaitTime(nextSecond())
	saved := f.start(nil, Follow(true), StartAt(Latest())).save()
	f.more(1)
	f.Split(2)
	f.more(1)
	awaitTime(nextSecond())
	f.mustBe(f.start(saved, StartAt(Latest())).finish())
}

func TestATimestampStartsAtRecordsThatArrivedSince(t *testing.T) {
	f := newFeed(t, 2)
	f.more(1)
	clear(f.want)
	from := nextSecond()
	awaitTime(from + 2)
	f.more(1)
	f.mustBe(f.start(nil, StartAt(Timestamp(from))).finish())

	if all := f.start(nil, StartAt(Timestamp(from.Add(-48*time.Hour)))).finish(); len(all.records) != 2*keys {
		t.Errorf("a time before the oldest record gave %d records", len(all.records))
	}
	_, err := f.open("job", nil, StartAt(Timestamp(from.Add(time.Hour))))
	mustRefuse(t, err, "is in the future")
}

func TestRefusalsByTheServiceNameTheWayOut(t *testing.T) {
	f := newFeed(t, 1)
	for code, way := range map[string]string{"AccessDeniedException": "GetShardIterator and GetRecords", "KMSAccessDeniedException": "kms:Decrypt"} {
		f.Set(faults{Refuse: func(action, _ string, _ int) string { return map[string]string{"GetRecords": code}[action] }})
		mustRefuse(t, f.start(nil).failure(), f.SplitID(0), code, way)
	}
	_, _, err := Read("arn:aws:kinesis:us-east-1:123456789012:stream/events/consumer/mine:1", Raw).Splits(t.Context())
	mustRefuse(t, err, "arn:aws:kinesis:REGION:ACCOUNT:stream/NAME")
}

func TestCredentialsThatAreBeingReplacedDoNotEndAJob(t *testing.T) {
	for _, code := range []string{"ExpiredTokenException", "UnrecognizedClientException", "InvalidClientTokenId", "InvalidSignatureException"} {
		if err := explain("the stream", &smithy.GenericAPIError{Code: code}); fault.IsPermanent(err) {
			t.Errorf("this error would end the job: %v", err)
		}
	}
}

func TestAStreamIsReadByItsARNFromWhereItsNameLeftOff(t *testing.T) {
	f := newFeed(t, 3)
	f.more(1)
	byName := f.start(nil).finish()
	saved := byName.save()
	f.more(1)
	f.Set(faults{Page: 1, Foreign: true})
	f.address = f.ARN()
	f.mustBe(byName, f.start(saved).finish())
}

func TestAShardIsNotAskedAgainUntilItsBytesAreMadeUp(t *testing.T) {
	f := newFeed(t, 1)
	large := entry{PartitionKey: "k", Data: make([]byte, bytesPerSecond/4)}
	f.Put(large, large, large, large)
	f.Set(faults{Limit: 3})
	f.start(nil).read(4)
	calls := f.Calls("GetRecords", kinesistest.ShardID(0))
	if pause := calls[1].Sub(calls[0]); pause < 750*time.Millisecond {
		t.Errorf("1.5 MiB were followed by a pause of %v", pause)
	}
	if pause := (&fetcher{fetcherGroup: new(fetcherGroup)}).pauseAfter(reply{bytes: 10 << 20}); pause != 5*time.Second {
		t.Errorf("a full reply is followed by a pause of %v", pause)
	}
}

func TestADecodersPassingFaultSkipsNoRecord(t *testing.T) {
	f := newFeed(t, 1)
	f.more(1)
	decoded := 0
	down := errors.New("the registry answers 503")
	f.decode = func(r Record) (Record, error) {
		decoded++
		if decoded == 3 {
			return r, jobs.Transient(down)
		}
		return r, nil
	}
	f.mustBe(f.start(nil).finish())

	f.decode = func(r Record) (Record, error) {
		if r.Key == "key-5" {
			return r, jobs.Transient(down)
		}
		return r, nil
	}
	first := f.start(nil)
	if err := first.failure(); !errors.Is(err, down) || fault.IsPermanent(err) || len(first.records) != 5 {
		t.Fatalf("after %d records the source gave %v, want a restart", len(first.records), err)
	}
	f.decode = Raw
	f.mustBe(first, f.start(first.save()).finish())
}

func TestConfluentsWireFormatIsNamedAndNeverMalformed(t *testing.T) {
	f := newFeed(t, 1)
	f.Put(entry{PartitionKey: "k", Data: []byte("\x00\x00\x00\x00\x07" + `{"Key":"k"}`)})
	f.decode = FromJSON[Record]
	mustRefuse(t, f.start(nil).failure(), f.SplitID(0), "Confluent's wire format", "kinesis.FromJSON")
}

func TestATypeThatJSONCannotFillFailsTheJob(t *testing.T) {
	f := newFeed(t, 1)
	f.more(1)
	reader, err := Read(f.Name, FromJSON[struct{ C chan int }]).Open(t.Context(), jobs.Task{JobID: "job"})
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	for err = reader.Add(t.Context(), jobs.Split[Position]{ID: f.SplitID(0)}); err == nil; time.Sleep(time.Millisecond) {
		err = reader.Read(t.Context(), &jobs.Batch[struct{ C chan int }, Position]{Limit: 1})
	}
	mustRefuse(t, err, "chan")
}
