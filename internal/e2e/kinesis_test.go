package e2e

import (
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/kinesistest"
)

// kinesisFeed puts events in a stream, each under its user's key.
type kinesisFeed struct {
	*kinesistest.Stream
	url    string
	random *rand.Rand
	totals [40]tally
	// want is what user-totals must commit. Its running totals show any event that is out of its user's order.
	want []string
}

func newKinesisFeed(t *testing.T, shards int) (*user, *kinesisFeed) {
	t.Helper()
	u := newParallelUser(t)
	stream := kinesistest.NewStream(t, shards)
	u.env = append(u.env, kinesistest.Env()...)
	return u, &kinesisFeed{Stream: stream, url: "kinesis://" + stream.Name, random: rand.New(rand.NewPCG(4, 4))}
}

// more puts so many events. Their times count up in milliseconds.
func (f *kinesisFeed) more(events int) {
	var entries []kinesistest.Entry
	for range events {
		n := f.random.IntN(len(f.totals))
		amount := f.random.Int64N(2000) - 500
		name := fmt.Sprint("user-", n)
		t := &f.totals[n]
		t.Count++
		t.Total += amount
		entries = append(entries, kinesistest.Entry{PartitionKey: name, Data: fmt.Appendf(nil, `{"user":%q,"amount":%d,"time":%d}`+"\n", name, amount, len(f.want))})
		f.want = append(f.want, fmt.Sprintf(`{"user":%q,"count":%d,"total":%d}`, name, t.Count, t.Total))
	}
	f.Put(entries...)
}

func TestKinesisIsExactThroughSplitsMergesKillsAndRescales(t *testing.T) {
	u, f := newKinesisFeed(t, 2)
	// Small replies keep a parent unread for long after its children could be.
	f.Set(kinesistest.Faults{Page: 2, Limit: 60, Refuse: func(action, _ string, before int) string {
		if action != "GetRecords" {
			return ""
		}
		return map[int]string{1: "ProvisionedThroughputExceededException", 3: "ExpiredIteratorException"}[before]
	}})
	follow := func(flags string, values ...string) string {
		return u.run(argv("run -d --checkpoint-interval 50ms "+flags+" user-totals --follow --output out --input "+f.url, values...)...)
	}
	f.more(600)
	id := follow("-p 2")
	u.awaitCommitted("out", 1)
	f.Split(0)
	f.more(300)
	u.killWorker(id)
	u.awaitCommitted("out", len(f.want))

	f.more(300)
	f.Merge(3, 1)
	f.more(300)
	savepoint := u.run("stop", id)
	f.Split(2)
	f.more(300)

	id = follow("-p 5 -s ?", savepoint)
	u.awaitRecords(id, 1)
	u.killWorker(id)
	u.awaitCommitted("out", len(f.want))
	f.Merge(5, 6)
	f.more(100)
	u.awaitCommitted("out", len(f.want))
	savepoint = u.run("stop", id)

	f.more(100)
	u.run(argv("run -p 1 -s ? user-totals --output out --input ?", savepoint, f.url)...)
	u.mustHaveCommitted(f.want, "out")
	u.mustHaveNothingStaged()
}

func TestKinesisChildrenStartInAJobWithNoCheckpointInterval(t *testing.T) {
	u, f := newKinesisFeed(t, 1)
	f.more(200)
	f.Split(0)
	f.more(200)
	f.Merge(1, 2)
	f.more(200)
	f.Set(kinesistest.Faults{Limit: 80})
	u.run(argv("run -p 3 --checkpoint-interval 0 user-totals --output out --input ?", f.url)...)
	u.mustHaveCommitted(f.want, "out")
}

func TestKinesisReshardingMakesNoRecordLateAndWindowsGoOnFiring(t *testing.T) {
	u, f := newKinesisFeed(t, 2)
	f.more(200)
	id := u.run(argv("run -d -p 2 --checkpoint-interval 50ms user-windows --window tumbling:20ms --late-output late --output out --follow --input ?", f.url)...)
	awaitWindow := func(start string) {
		eventually(t, "the window at "+start+" to fire", func() bool {
			return strings.Contains(strings.Join(u.committed("out"), ""), `"start":`+start+",")
		})
	}
	awaitWindow("120")
	// Shard 1 runs ahead, on the subtask that then gets a child of shard 0.
	f.Set(kinesistest.Faults{Hidden: []int{2, 3}})
	f.Split(0)
	f.more(200)
	u.await(id, "shard 1 to be read", func(s job.Status) bool { return s.RecordsIn > 200 })
	f.Set(kinesistest.Faults{})
	awaitWindow("320")
	f.Merge(3, 1)
	f.more(200)
	awaitWindow("520")
	u.awaitRecords(id, 600)
	u.run("stop", id)
	u.mustHaveCommitted(nil, "late")
}

func TestKinesisSettingsThatAreWrongRefuseTheStart(t *testing.T) {
	u, f := newKinesisFeed(t, 1)
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	u.check(err)
	u.check(closed.Close())
	good := u.env
	for _, c := range []struct {
		args, says string
		env        []string
	}{
		{args: "--input kinesis://absent", says: `"absent" does not exist in region us-east-1`},
		{args: "--input kinesis://host:4567/events", says: "is not a Kinesis stream; give its name"},
		{args: "--kinesis-start 2999-01-01T00:00:00Z", says: "is in the future"},
		{env: []string{"AWS_ACCESS_KEY_ID=wrong"}, says: "check the credentials"},
		{env: []string{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="}, says: "no AWS credentials"},
		{env: []string{"AWS_REGION="}, says: "set AWS_REGION"},
		{env: kinesistest.EnvFor("http://" + closed.Addr().String()), says: "AWS_ENDPOINT_URL"},
	} {
		u.env = slices.Concat(good, c.env)
		u.mustFail(u.try(argv("run user-totals --follow --input ? "+c.args, f.url)...), 1, c.says)
	}
	u.env = good
	u.mustFail(u.try(argv("run user-totals --input ? --kinesis-start soon", f.url)...), 2, "earliest, latest or a time")
	u.mustFail(u.try(argv("run user-totals --input ? --output ?", f.url, f.url)...), 1, "is not on the file system")
	if left := u.jobs(); len(left) > 0 {
		t.Errorf("refused jobs are listed: %+v", left)
	}
}

func TestKinesisRestoreRefusesToLoseItsPlace(t *testing.T) {
	u, f := newKinesisFeed(t, 1)
	f.more(10)
	id := u.run(argv("run -d user-totals --follow --output out --input ?", f.url)...)
	u.awaitRecords(id, 10)
	savepoint := u.run("stop", id)
	stopped := time.Now()
	restore := func(flags, jobFlags string) outcome {
		return u.try(argv("run -s ? "+flags+" user-totals "+jobFlags, savepoint)...)
	}

	other := kinesistest.NewStream(t, 1)
	u.mustFail(restore("", "--input kinesis://"+other.Name), 1, f.Name)

	f.more(10)
	f.Set(kinesistest.Faults{Later: 25 * time.Hour})
	u.mustFail(restore("", "--input "+f.url), 1, f.SplitID(0), "may have been trimmed", "--kinesis-skip-trimmed")
	u.mustSucceed(restore("", "--kinesis-skip-trimmed --output out --input "+f.url), "going on with what remains")
	u.mustHaveCommitted(f.want, "out")

	f.Set(kinesistest.Faults{})
	f.Delete()
	eventually(t, "the next second", func() bool { return time.Now().Unix() > stopped.Unix() }) // creation times are in seconds
	f.Create(1)
	f.more(1)
	u.mustFail(restore("", "--input "+f.url), 1, "deleted and made again", "--drop events/"+f.Name)
	if got := u.mustSucceed(restore("--drop events/"+f.Name, "--input "+f.url)); strings.Count(got, "user-") != 1 {
		t.Errorf("the new stream gave %q, want its one event", got)
	}
}

func TestKinesisRecordsThatAreBadCanBeSkippedAsTheErrorSays(t *testing.T) {
	u, f := newKinesisFeed(t, 1)
	for _, data := range []string{`{"user":"ann","amount":9223372036854775807}`, `{"user":"ann"}`, `{"user":"ann","amount":1}`, `{"user":"ann","amount":-7}`} {
		f.Put(kinesistest.Entry{PartitionKey: "ann", Data: []byte(data)})
	}
	flags := "run --restarts 0"
	for _, cause := range []string{`"amount"`, "overflows"} {
		o := u.try(argv(flags+" user-totals --input ?", f.url)...)
		u.mustFail(o, 1, cause, "--skip 'events:"+f.SplitID(0))
		flags += " --skip " + regexp.MustCompile(`--skip '(.*?)'`).FindStringSubmatch(o.stderr)[1]
	}
	if got := u.run(argv(flags+" user-totals --input ?", f.url)...); !strings.HasSuffix(got, `"count":2,"total":9223372036854775800}`) {
		t.Errorf("the job wrote %s", got)
	}
}

func TestKinesisTimesFarAheadOfTheClockAreMalformed(t *testing.T) {
	u, f := newKinesisFeed(t, 1)
	f.Put(kinesistest.Entry{PartitionKey: "ann", Data: []byte(`{"user":"ann","amount":1,"time":"2999-01-01T00:00:00Z"}`)})
	u.mustFail(u.try(argv("run user-windows --window tumbling:1s --input ?", f.url)...), 1, f.SplitID(0), "ahead of the clock")
}

func TestKinesisRecordsAreLinesForWordcount(t *testing.T) {
	u, f := newKinesisFeed(t, 2)
	f.Put(kinesistest.Entry{PartitionKey: "a", Data: []byte("to be\nor")}, kinesistest.Entry{PartitionKey: "b", Data: []byte("\xff")}, kinesistest.Entry{PartitionKey: "c", Data: []byte("be")})
	u.run(argv("run wordcount --skip-malformed --output out --input ?", f.url)...)
	u.mustHaveCommitted([]string{`{"word":"to","count":1}`, `{"word":"be","count":2}`, `{"word":"or","count":1}`}, "out")
}
