package compare_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/kinesistest"
	"github.com/weir-io/weir/jobs/examples/usertotals"
)

// event is malformed now and then.
func event(n int) (user string, data []byte) {
	user = fmt.Sprint("user-", n%20)
	if n%10 == 3 {
		return user, []byte("garbage")
	}
	return user, fmt.Appendf(nil, `{"user":%q,"amount":%d}`, user, n)
}

// stopAfter stops the job once it has read so many events.
func (s *site) stopAfter(events uint64) {
	s.Helper()
	s.await("the job has read its input", func() bool { return s.job.Status().RecordsIn+s.job.Status().RecordsSkipped == events })
	_, err := s.job.Savepoint(job.SavepointRequest{Stop: true})
	check(s.T, err)
}

func TestAComparisonOnlyReadsKafka(t *testing.T) {
	brokers := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(5, "events", "totals"))
	t.Cleanup(brokers.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers.ListenAddrs()...), kgo.DefaultProduceTopic("events"))
	check(t, err)
	defer client.Close()
	produce := func(events int) {
		var records []*kgo.Record
		for n := range events {
			_, data := event(n)
			records = append(records, kgo.KeySliceRecord(fmt.Append(nil, n), data)) // so each user is in every partition
		}
		check(t, client.ProduceSync(t.Context(), records...).FirstErr())
	}
	url := "kafka://" + brokers.ListenAddrs()[0]
	produce(100)
	s := start(t, codes{"old": usertotals.Job}, "--input", url+"/events", "--output", url+"/totals", "--follow", "--skip-malformed", "--kafka-group", "totals")
	s.stopAfter(100)
	produce(3000)

	var writes atomic.Int64
	for _, key := range []kmsg.Key{kmsg.OffsetCommit, kmsg.JoinGroup, kmsg.InitProducerID, kmsg.Produce} {
		brokers.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			writes.Add(1)
			return nil, nil, false
		})
	}
	if c := s.compare(with("", 3000)); !c.Same || c.Records != 3000 || c.Sinks[0].Same != 2700 || writes.Load() != 0 {
		t.Errorf("%d requests would have changed something:\n%s", writes.Load(), text(c))
	}
}

func TestAComparisonFollowsKinesisFromAShardToItsChildren(t *testing.T) {
	stream := kinesistest.NewStream(t, 1)
	for _, variable := range kinesistest.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	put := func() {
		var entries []kinesistest.Entry
		for n := range 100 {
			user, data := event(n)
			entries = append(entries, kinesistest.Entry{PartitionKey: user, Data: data})
		}
		stream.Put(entries...)
	}
	put()
	s := start(t, codes{"old": usertotals.Job}, "--input", "kinesis://"+stream.Name, "--output", t.TempDir(), "--follow", "--skip-malformed")
	s.stopAfter(100)
	put()
	stream.Split(0)
	put()
	if c := s.compare(with("", 200)); !c.Same || c.Records != 200 || c.Sinks[0].Same != 180 {
		t.Error(text(c))
	}
}
