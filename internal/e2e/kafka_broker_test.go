package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// broker is a Kafka cluster of one node on 127.0.0.1, in the test's process.
type broker struct {
	*kfake.Cluster
	u       *user
	port    *net.TCPListener // stays bound while the broker is stopped, so that nothing else can take it
	address string
	life    atomic.Pointer[brokerLife]
	client  *kgo.Client

	// want is what user-totals must commit for all the events produced so far.
	want    []string
	random  *rand.Rand
	tallies map[string][2]int
}

// newBroker has the topic "events" with so many partitions, and "out" with three.
func (u *user) newBroker(partitions int32, options ...kfake.Opt) *broker {
	u.t.Helper()
	b := &broker{u: u, random: rand.New(rand.NewPCG(1, 2)), tallies: map[string][2]int{}}
	var err error
	b.port, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	u.check(err)
	u.t.Cleanup(func() { _ = b.port.Close() })
	b.address = b.port.Addr().String()
	b.start(append(options, kfake.SeedTopics(partitions, "events"), kfake.SeedTopics(3, "out"))...)
	u.t.Cleanup(b.stop)
	go b.accept()
	return b
}

// start also brings a stopped broker back. It is then empty unless it is given its kfake.DataDir.
func (b *broker) start(options ...kfake.Opt) {
	b.u.t.Helper()
	life := &brokerLife{Listener: b.port, connections: make(chan net.Conn)}
	life.Context, life.end = context.WithCancel(context.Background())
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.ListenFn(func(_, _ string) (net.Listener, error) { return life, nil }))...)
	b.u.check(err)
	b.life.Store(life)
	b.Cluster, b.client = cluster, b.newClient()
}

// brokerLife is the broker's listener from a start to a stop, which cuts its connections.
type brokerLife struct {
	net.Listener
	context.Context
	end         context.CancelFunc
	connections chan net.Conn
}

func (l *brokerLife) Accept() (net.Conn, error) {
	select {
	case c := <-l.connections:
		return c, nil
	case <-l.Done():
		return nil, net.ErrClosed
	}
}

func (l *brokerLife) Close() error {
	l.end()
	return nil
}

// relay returns a second address of the broker.
func (b *broker) relay() net.Listener {
	b.u.t.Helper()
	port, err := net.Listen("tcp", "127.0.0.1:0")
	b.u.check(err)
	b.u.t.Cleanup(func() { _ = port.Close() })
	go b.acceptFrom(port)
	return port
}

func (b *broker) accept() { b.acceptFrom(b.port) }

func (b *broker) acceptFrom(port net.Listener) {
	for c, err := port.Accept(); err == nil; c, err = port.Accept() {
		life := b.life.Load()
		accepted := c
		context.AfterFunc(life, func() { _ = accepted.Close() })
		select {
		case life.connections <- c:
		case <-life.Done():
		}
	}
}

func (b *broker) newClient(options ...kgo.Opt) *kgo.Client {
	b.u.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.address), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
	b.u.check(err)
	return client
}

func (b *broker) stop() {
	b.client.Close()
	b.Close()
}

func (b *broker) url(topic string) string { return "kafka://" + b.address + "/" + topic }

// job is the arguments of user-totals from "events" to "out", after those of weir and before any more.
func (b *broker) job(command, more string, values ...string) []string {
	return argv(command+" user-totals --input "+b.url("events")+" --output "+b.url("out")+" "+more, values...)
}

// follow starts the job and waits for the checkpoint of its start positions, which so covers no later record.
func (b *broker) follow(command, more string) (id string) {
	b.u.t.Helper()
	id = b.u.run(b.job(command, "--follow "+more)...)
	eventually(b.u.t, "the first checkpoint", func() bool { return b.GroupInfo("weir-"+id) != nil })
	return id
}

func (b *broker) produce(topic string, partition int32, values ...string) {
	b.u.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	producer := b.newClient() // the topic may have gained partitions
	defer producer.Close()
	b.u.check(producer.ProduceSync(b.u.t.Context(), records...).FirstErr())
}

// produceEvents adds seeded events to the given partitions of "events", or to all, and their results to
// want. Each user is in one partition only, so those do not depend on how the partitions interleave.
func (b *broker) produceEvents(each int, partitions ...int32) {
	b.u.t.Helper()
	if partitions == nil {
		for _, p := range b.PartitionInfos("events") {
			partitions = append(partitions, p.Partition)
		}
	}
	for _, partition := range partitions {
		var events []string
		for range each {
			name := fmt.Sprintf("user-%d-%d", partition, b.random.IntN(20))
			amount := b.random.IntN(2000) - 500
			tally := [2]int{b.tallies[name][0] + 1, b.tallies[name][1] + amount}
			b.tallies[name] = tally
			events = append(events, fmt.Sprintf(`{"user":%q,"amount":%d}`, name, amount))
			b.want = append(b.want, fmt.Sprintf(`{"user":%q,"count":%d,"total":%d}`, name, tally[0], tally[1]))
		}
		b.produce("events", partition, events...)
	}
}

func (b *broker) growTo(topic string, partitions int32) {
	b.u.t.Helper()
	request := &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: partitions}}}
	response, err := request.RequestWith(b.u.t.Context(), b.client)
	b.u.check(err)
	b.u.check(kerr.ErrorForCode(response.Topics[0].ErrorCode))
}

// committed returns the values that a reader of committed records can see in a topic just now.
func (b *broker) committed(topic string) (values []string) {
	b.u.t.Helper()
	for _, p := range b.PartitionInfos(topic) {
		for offset := p.LogStartOffset; offset < p.LastStableOffset; {
			wanted := kmsg.NewFetchRequestTopicPartition()
			wanted.Partition = p.Partition
			wanted.FetchOffset = offset
			wanted.PartitionMaxBytes = 16 << 20
			request := kmsg.NewPtrFetchRequest()
			request.IsolationLevel = 1
			request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: b.TopicInfo(topic).TopicID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
			response, err := request.RequestWith(b.u.t.Context(), b.client)
			b.u.check(err)
			options := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted()}
			fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
			b.u.check(fetched.Err)
			for _, record := range fetched.Records {
				values = append(values, string(record.Value))
			}
			offset = next
		}
	}
	return values
}

// awaitWanted waits until "out" shows as many records as are wanted.
func (b *broker) awaitWanted() {
	b.u.t.Helper()
	eventually(b.u.t, "output to be committed", func() bool { return len(b.committed("out")) >= len(b.want) })
}

// mustHaveCommitted checks that "out" shows exactly these values, in any order, and that no open transaction holds readers back.
func (b *broker) mustHaveCommitted(want []string) {
	b.u.t.Helper()
	if open := b.openTransactions(); len(open) > 0 {
		b.u.t.Fatalf("these transactions are open: %q", open)
	}
	b.u.mustBeSameLines(b.committed("out"), want)
}

func (u *user) mustBeSameLines(got, want []string) {
	u.t.Helper()
	surplus := map[string]int{}
	for _, line := range got {
		surplus[line]++
	}
	for _, line := range want {
		surplus[line]--
	}
	for _, line := range slices.Sorted(maps.Keys(surplus)) {
		if surplus[line] != 0 {
			u.t.Fatalf("there are %d lines, want %d; %s is there %+d times too often", len(got), len(want), line, surplus[line])
		}
	}
}

func (b *broker) openTransactions() (ids []string) {
	b.u.t.Helper()
	request := kmsg.NewPtrListTransactionsRequest()
	request.StateFilters = []string{"Ongoing"}
	response, err := request.RequestWith(b.u.t.Context(), b.client)
	b.u.check(err)
	for _, t := range response.TransactionStates {
		ids = append(ids, t.TransactionalID)
	}
	return ids
}

// holdNext keeps the broker from handling the next request of a kind, and returns a channel that
// is closed once it has come. After release the request takes effect if apply is set, and else is lost.
func (b *broker) holdNext(key kmsg.Key, apply bool) (arrived <-chan struct{}, release func()) {
	came, released := make(chan struct{}), make(chan struct{})
	var first sync.Once
	cluster := b.Cluster // start may replace it while the request is held
	cluster.ControlKey(int16(key), func(kmsg.Request) (kmsg.Response, error, bool) {
		held := false
		first.Do(func() { held = true })
		if !held {
			return nil, nil, false
		}
		close(came)
		cluster.SleepControl(func() { <-released })
		if apply {
			return nil, nil, false
		}
		return nil, errors.New("the request is lost"), true
	})
	release = sync.OnceFunc(func() { close(released) })
	b.u.t.Cleanup(release)
	return came, release
}

// kcat runs a client that shares no code with weir, and returns the lines that it prints.
func (b *broker) kcat(input string, args ...string) []string {
	b.u.t.Helper()
	ctx, cancel := context.WithTimeout(b.u.t.Context(), patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "kcat", append([]string{"-q", "-b", b.address, "-X", "isolation.level=read_committed", "-X", "fetch.wait.max.ms=10"}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		b.u.t.Fatalf("kcat %q: %v\n%s", args, err, &stderr)
	}
	return strings.Fields(string(output))
}

func (u *user) needKcat() {
	u.t.Helper()
	if _, err := exec.LookPath("kcat"); err != nil {
		u.t.Skip("kcat is not installed, so no independent client can check the output; .ci/run installs it")
	}
}
