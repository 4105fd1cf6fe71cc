package kinesis

import (
	"testing"
	"time"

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
	const shards = 2*mostReplies + 2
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
	r, shard := f.start(nil).read(1), kinesistest.ShardID(0)
	for len(f.Calls("GetRecords", shard)) <= mostReplies {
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
	source, began := Read(f.Name, Raw, Follow(true)), time.Now()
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
	_, _, err := Read("arn:aws:kinesis:us-east-1:1:stream/events", Raw).Splits(t.Context())
	mustRefuse(t, err, "give the name alone")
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
