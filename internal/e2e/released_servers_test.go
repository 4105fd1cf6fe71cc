package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-io/weir/internal/kinesistest"
)

// What a release stored names its servers, so they have fixed ports: below those that the system or a node picks.
const (
	releasedBroker, releasedBrokerTurn = "127.0.0.1:9471", "127.0.0.1:9472"
	releasedNode, releasedNodeTurn     = "127.0.0.1:9473", "127.0.0.1:9474"
	releasedNodePorts                  = "--peer-port 9475 --etcd-port 9476 --raft-port 9477"
)

// awaitTurn keeps tests apart, in other processes too, by holding a port until the test ends.
func (u *user) awaitTurn(address string) {
	u.t.Helper()
	eventually(u.t, address+" to be free", func() bool {
		held, err := net.Listen("tcp", address)
		if err == nil {
			u.t.Cleanup(func() { _ = held.Close() })
		}
		return err == nil
	})
}

// releasedServers are a broker and a stream that are the same whenever they are given the same relics.
type releasedServers struct {
	*broker
	relics atomic.Int64

	mu sync.Mutex
	// commits are the transactions that the broker was told to commit.
	commits []string
}

// startReleasedServers has the broker take the owed transactions for open ones.
func (u *user) startReleasedServers(owed []string) *releasedServers {
	u.t.Helper()
	u.awaitTurn(releasedBrokerTurn)
	port, err := net.Listen("tcp", releasedBroker)
	u.check(err)
	u.t.Cleanup(func() { _ = port.Close() })
	s := &releasedServers{broker: &broker{u: u, port: port.(*net.TCPListener), address: releasedBroker}}
	s.startWithFixedTopicID()
	u.t.Cleanup(s.stop)
	go s.accept()
	s.ControlKey(int16(kmsg.EndTxn), func(request kmsg.Request) (kmsg.Response, error, bool) {
		s.KeepControl()
		end := request.(*kmsg.EndTxnRequest)
		commit := fmt.Sprint(end.TransactionalID, " ", end.ProducerID, " ", end.ProducerEpoch, " ", end.Commit)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.commits = append(s.commits, commit)
		return end.ResponseKind(), nil, slices.Contains(owed, commit)
	})
	stream := httptest.NewServer(http.HandlerFunc(s.serveKinesis))
	u.t.Cleanup(stream.Close)
	u.env = append(u.env, kinesistest.EnvFor(stream.URL)...)
	return s
}

// startWithFixedTopicID changes the id on the disk, since kfake has no option for it.
func (s *releasedServers) startWithFixedTopicID() {
	dir := &user{t: s.u.t, dir: s.u.t.TempDir()}
	s.start(kfake.DataDir(dir.dir), kfake.SeedTopics(2, "events", "out"))
	random := s.TopicInfo("events").TopicID
	s.stop()
	dir.edit("topics.json", base64.StdEncoding.EncodeToString(random[:]), base64.StdEncoding.EncodeToString([]byte("a released topic")))
	s.start(kfake.DataDir(dir.dir))
}

func (s *releasedServers) takeCommits() (commits []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	commits, s.commits = s.commits, nil
	return commits
}

// fill gives both servers the relics below a number.
func (s *releasedServers) fill(until int64) {
	var values [2][]string
	for n := s.relics.Swap(until); n < until; n++ {
		values[n%2] = append(values[n%2], fmt.Sprint("kafka ", n))
	}
	s.produce("events", 0, values[0]...)
	s.produce("events", 1, values[1]...)
}

// serveKinesis is a stream whose clock stands still, which kinesalite cannot be: its sequence numbers hold
// the time. The first shard was split after a hundred relics. An iterator is a shard and the next relic to look at.
func (s *releasedServers) serveKinesis(w http.ResponseWriter, r *http.Request) {
	const now, splitAt, firstSequence = 1_750_000_000, 100, 49_000_000
	type object = map[string]any
	var request struct {
		Shard                                 string `json:"ShardId"`
		ShardIterator, StartingSequenceNumber string
	}
	_ = json.NewDecoder(r.Body).Decode(&request) // what is missing shows in the answer
	var reply object
	switch path.Ext(r.Header.Get("X-Amz-Target")) {
	case ".DescribeStreamSummary":
		reply = object{"StreamDescriptionSummary": object{"StreamCreationTimestamp": now - 3600, "RetentionPeriodHours": 24}}
	case ".ListShards":
		shard := func(n int, low, high, more string, value any) object {
			return object{"ShardId": kinesistest.ShardID(n), "HashKeyRange": object{"StartingHashKey": low, "EndingHashKey": high}, more: value}
		}
		reply = object{"Shards": []object{
			shard(0, "0", "9", "SequenceNumberRange", object{"EndingSequenceNumber": fmt.Sprint(firstSequence + splitAt)}),
			shard(1, "0", "4", "ParentShardId", kinesistest.ShardID(0)), shard(2, "5", "9", "ParentShardId", kinesistest.ShardID(0)),
		}}
	case ".GetShardIterator":
		sequence, _ := strconv.Atoi(request.StartingSequenceNumber)
		reply = object{"ShardIterator": fmt.Sprint(strings.TrimPrefix(request.Shard, "shardId-00000000000"), " ", max(sequence-firstSequence, 0))}
	case ".GetRecords":
		var shard, n int64
		_, _ = fmt.Sscan(request.ShardIterator, &shard, &n)
		records := []object{}
		for until := s.relics.Load(); n < until; n++ {
			if n < splitAt && shard == 0 || n >= splitAt && shard == 1+n%2 {
				records = append(records, object{
					"PartitionKey": "key", "Data": fmt.Append(nil, "kinesis ", n), "SequenceNumber": fmt.Sprint(firstSequence + n), "ApproximateArrivalTimestamp": now - 1000 + n,
				})
			}
		}
		reply = (object{"Records": records, "MillisBehindLatest": 0})
		if shard != 0 {
			reply["NextShardIterator"] = fmt.Sprint(shard, " ", n)
		}
	}
	w.Header().Set("Date", time.Unix(now, 0).UTC().Format(http.TimeFormat))
	_ = json.NewEncoder(w).Encode(reply) // the caller may have gone
}

// releasedMember returns the one node of the released cluster, which is not yet started.
func (u *user) releasedMember() *member {
	u.awaitTurn(releasedNodeTurn)
	m := u.newFleet("node", "storage", 0).add()
	m.address, m.ports = releasedNode, argv(releasedNodePorts)
	m.fleet.use(m)
	return m
}
