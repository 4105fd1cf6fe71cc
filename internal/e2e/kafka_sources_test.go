package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/kafka"
)

func TestKafkaStartAtLatestIsKeptForPartitionsThatStaySilent(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(3)
	for partition := range int32(3) {
		b.produce("events", partition, "before the start, and malformed")
	}
	id := u.run(b.job("run -d -p 2", "--follow --kafka-start latest")...)
	b.produceEvents(5, 0, 1)
	u.awaitRecords(id, 10)
	savepoint := u.run("stop", id)
	b.growTo("events", 4)
	b.produceEvents(1)
	u.run(b.job("run -s ?", "--kafka-start latest", savepoint)...)
	b.mustHaveCommitted(b.want)
}

func TestKafkaPartitionThatAppearsIsReadFromItsStart(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(1)
	id := u.run(b.job("run -d -p 2 --checkpoint-interval 50ms", "--follow --kafka-start latest")...)
	b.growTo("events", 3)
	b.produceEvents(20)
	b.awaitWanted()
	u.run("stop", id)
	b.mustHaveCommitted(b.want)
}

// hideLastPartition has metadata show "events" as a broker does that has not heard of its last partition.
func (b *broker) hideLastPartition() (reveal func()) {
	host, text, _ := net.SplitHostPort(b.address)
	port, _ := strconv.Atoi(text)
	all, err := kmsg.NewPtrMetadataRequest().RequestWith(b.u.t.Context(), b.client)
	b.u.check(err)
	var revealed atomic.Bool
	b.ControlKey(int16(kmsg.Metadata), func(r kmsg.Request) (kmsg.Response, error, bool) {
		if revealed.Load() {
			return nil, nil, false
		}
		b.KeepControl()
		response := r.ResponseKind().(*kmsg.MetadataResponse)
		response.Brokers = []kmsg.MetadataResponseBroker{{Host: host, Port: int32(port)}}
		response.ClusterID = all.ClusterID
		for _, wanted := range r.(*kmsg.MetadataRequest).Topics {
			for _, topic := range all.Topics {
				if wanted.TopicID != topic.TopicID && (wanted.Topic == nil || *wanted.Topic != *topic.Topic) {
					continue
				}
				shown := topic
				shown.Partitions = nil
				for _, p := range topic.Partitions {
					if *topic.Topic != "events" || int(p.Partition) < len(topic.Partitions)-1 {
						shown.Partitions = append(shown.Partitions, p)
					}
				}
				response.Topics = append(response.Topics, shown)
			}
		}
		return response, nil, true
	})
	return func() { revealed.Store(true) }
}

// stopAfterAll runs user-totals over what has been produced, and stops it.
func (b *broker) stopAfterAll() (savepoint string) {
	b.u.t.Helper()
	id := b.u.run(b.job("run -d -p 2", "--follow")...)
	b.u.awaitRecords(id, uint64(len(b.want)))
	return b.u.run("stop", id)
}

func TestHiddenKafkaPartitionKeepsItsOffsetThroughACheckpoint(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(3)
	b.produceEvents(30)
	savepoint := b.stopAfterAll()
	b.produceEvents(10)
	reveal := b.hideLastPartition()

	id := u.run(b.job("run -d -p 2 -s ?", "--follow", savepoint)...)
	u.awaitRecords(id, 20)
	savepoint = u.run("stop", id)
	b.mustHaveCommitted(b.want[:110])

	waiting := u.run(b.job("run -d -p 1 -s ?", "", savepoint)...)
	reveal()
	u.awaitState(waiting, job.Finished)
	b.mustHaveCommitted(b.want)
}

func TestRemovedKafkaTopicIsRefusedAndANewOneAnnounced(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(1)
	u.check(b.CreateTopic("more", 1, nil))
	b.produceEvents(5)
	savepoint := b.stopAfterAll()
	b.produce("events", 0, `{"user":"unread","amount":1}`)
	b.produce("more", 0, `{"user":"ann","amount":7}`)

	j := argv("-s ? user-totals --input ? --output ?", savepoint, b.url("more"), b.url("out"))
	u.mustRefuse(j, `topic "events"`, `--drop events/events`)
	u.mustSucceed(u.try(append(argv("run --drop events/events"), j...)...), `topic "more"`, "start position")
	b.mustHaveCommitted(append(b.want, `{"user":"ann","count":1,"total":7}`))
}

func TestTrimmedKafkaLogRefusesTheRestoreUnlessItsPositionIsDropped(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(1)
	b.produceEvents(100)
	savepoint := b.stopAfterAll()
	b.produce("events", 0, strings.Fields(strings.Repeat("deleted ", 400))...)
	b.produceEvents(10)
	u.check(b.DeleteRecords("events", 0, 500))

	u.mustRefuse(b.job("-s ?", "", savepoint), "partition events/0", "offset 100", "begins at 500", "400 offsets", `--drop events/events/0`)
	u.run(b.job("run --drop events/events/0 -s ?", "", savepoint)...)
	b.mustHaveCommitted(b.want)
}

func TestShortenedFileRefusesTheRestoreUnlessItsPositionIsDropped(t *testing.T) {
	u := newParallelUser(t)
	const line = `{"user":"ann","amount":1}` + "\n"
	u.write("events/a.jsonl", strings.Repeat(line, 3))
	id := u.run(argv("run -d user-totals --input events --output out --follow")...)
	u.awaitRecords(id, 3)
	j := argv("-s ? user-totals --input events --output out", u.run("stop", id))
	u.check(os.Truncate(u.path("events/a.jsonl"), int64(len(line))))

	u.mustRefuse(j, "a.jsonl", strconv.Itoa(len(line)), strconv.Itoa(3*len(line)), "--drop events/a.jsonl")
	u.run(append(argv("run --drop events/a.jsonl"), j...)...)
	if lines := u.committed("out"); len(lines) != 4 {
		t.Fatalf("the output is %q", lines)
	}
}

func TestBoundedKafkaJobKeepsItsEndThroughARestartButNotARestore(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(2)
	b.produceEvents(100)
	first := b.want
	id := u.run(b.job("run -d -p 2 --checkpoint-interval 20ms", "--rate 100")...)
	eventually(t, "some output", func() bool { return len(b.committed("out")) > 0 })
	b.produceEvents(10)
	u.killWorker(id)
	finished := u.awaitState(id, job.Finished)
	b.mustHaveCommitted(first)
	u.run(b.job("run --allow-drained -s ?", "", finished.Checkpoints)...)
	b.mustHaveCommitted(b.want)
}

func TestBadKafkaRecordsAreNamedByOffsetAndCanBeSkipped(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(1)
	event := func(at time.Time) string { return fmt.Sprintf(`{"user":"ann","amount":1,"time":%d}`, at.UnixMilli()) }
	b.produce("events", 0, event(time.UnixMilli(1000)), event(time.Now().Add(2*time.Hour)), `{"user":"ann"`, event(time.UnixMilli(2000)))
	j := " user-windows --window tumbling:10s --input " + b.url("events")
	u.mustFail(u.try(argv("run"+j)...), 1, "ahead of the clock", "--skip 'events:events/0:1'")
	u.mustFail(u.try(argv("run"+j+" --max-ahead 3h")...), 1, "events/0 at offset 2", "--skip 'events:events/0:2'")
	if got := u.run(argv("run --skip events:events/0:1 --skip events:events/0:2" + j)...); got != `{"user":"ann","start":0,"end":10000,"count":2,"total":2}` {
		t.Fatalf("the output is %s", got)
	}
}

func TestConfluentRecordsAreSkippedOnlyOneByOne(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(1)
	const event = `{"user":"ann","amount":1}`
	b.produce("events", 0, event, "\x00\x00\x00\x00\x07"+event)
	j := " user-totals --input " + b.url("events")
	for _, flags := range []string{"", " --skip-malformed"} {
		failed := u.try(argv("run" + j + flags)...)
		u.mustFail(failed, 1, "events/0 at offset 1", "Confluent's wire format")
		if strings.Contains(failed.stderr, "--skip") {
			t.Fatalf("the error suggests --skip:\n%s", failed.stderr)
		}
	}
	if got := u.run(argv("run --skip events:events/0:1" + j)...); got != `{"user":"ann","count":1,"total":1}` {
		t.Fatalf("the output is %s", got)
	}
}

func TestEachKafkaPartitionHoldsTheWatermarkUntilItIsIdle(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(4) // the last stays empty
	var want []string
	for partition := range int32(3) {
		var events []string
		for at := range 3001 {
			events = append(events, fmt.Sprintf(`{"user":"u%d","amount":1,"time":%d}`, partition, at))
		}
		b.produce("events", partition, events...)
		for start := 0; start < 3000; start += 1000 {
			want = append(want, fmt.Sprintf(`{"user":"u%d","start":%d,"end":%d,"count":1000,"total":1000}`, partition, start, start+1000))
		}
	}
	id := u.run(argv("run -d -p 1 --checkpoint-interval 50ms user-windows --window tumbling:1s --idle 300ms --follow --input ? --output ?", b.url("events"), b.url("out"))...)
	eventually(t, "the windows to fire", func() bool { return len(b.committed("out")) >= len(want) })
	u.run("stop", id)
	b.mustHaveCommitted(want)
}

func init() { testJobs["test:kafka-delay"] = kafkaDelayJob }

var heldRecord = jobs.Value[int32, kafka.Record]("held")

// kafkaDelayJob copies each record of "events" to "out" when the next of its partition comes.
func kafkaDelayJob(j *jobs.Job) {
	address := j.Flags.String("broker", "", "")
	j.Parse()
	cluster := kafka.Cluster{Brokers: []string{*address}}
	records := jobs.From(j, "records", kafka.Read(cluster, []string{"events"}, kafka.Raw, kafka.Follow(true)))
	byPartition := jobs.KeyBy(records, func(r kafka.Record) int32 { return r.Partition })
	jobs.Process(byPartition, "delay", func(c *jobs.Context[int32, kafka.Record], r kafka.Record) error {
		if held, ok := heldRecord.Lookup(c); ok {
			c.Emit(held)
		}
		heldRecord.Set(c, r)
		return nil
	}, heldRecord).Rebalance().To("copies", kafka.Write(cluster, "out", kafka.Raw))
}

func TestKafkaTombstonesKeysHeadersAndTimesSurviveStateAndExchanges(t *testing.T) {
	u := newParallelUser(t)
	records := []*kgo.Record{
		{Key: []byte("tombstone")},
		{Key: []byte("empty"), Value: []byte{}},
		{Value: []byte("no key")},
		{Key: []byte{}, Value: []byte("\x00\xff"), Headers: []kgo.RecordHeader{{Key: "h"}, {Key: "h", Value: []byte{}}, {Key: "", Value: []byte("v")}}},
	}
	b := u.newBroker(int32(len(records)))
	describe := func(r *kgo.Record) string {
		return fmt.Sprintf("%#v %#v %#v %d", r.Key, r.Value, r.Headers, r.Timestamp.UnixMilli())
	}
	var want, got []string
	for i, r := range records {
		r.Topic, r.Partition, r.Timestamp = "events", int32(i), time.UnixMilli(int64(1000+i))
		want = append(want, describe(r))
	}
	u.check(b.client.ProduceSync(t.Context(), records...).FirstErr())
	id := u.run(argv("run -d -p 2 test:kafka-delay --broker ?", b.address)...)
	u.awaitRecords(id, 4)
	id = u.run(argv("run -d -p 3 -s ? test:kafka-delay --broker ?", u.run("stop", id), b.address)...)
	b.produceEvents(1)
	u.awaitRecords(id, 4)
	u.run("stop", id)

	consumer := b.newClient(kgo.ConsumeTopics("out"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for len(got) < len(want) && ctx.Err() == nil {
		consumer.PollFetches(ctx).EachRecord(func(r *kgo.Record) { got = append(got, describe(r)) })
	}
	u.mustBeSameLines(got, want)
}
