package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weir-io/weir/internal/job"
)

func TestKcatSeesExactOutputAndOffsetsThroughKafkaRescales(t *testing.T) {
	u := newParallelUser(t)
	u.needKcat()
	b := u.newBroker(5)
	const job = "--follow --kafka-group totals --rate 4000"
	var from string
	for round, parallelism := range []string{"2", "2", "7", "3"} {
		b.produceEvents(200)
		id := u.run(b.job("run -d --checkpoint-interval 100ms -p ? "+from, job, parallelism)...)
		u.awaitRecords(id, 100)
		if round%2 == 0 {
			from = "-s " + u.run("stop", id)
			continue
		}
		// The next job inherits commits that are owed, and transactions that are open.
		killed := u.killBeforeCommit(b, id, func() { b.produceEvents(50) })
		from = "-s " + killed.Checkpoints
	}
	u.run(b.job("run -p 1 "+from, "--kafka-group totals")...)
	b.mustHaveCommitted(b.want)

	// Each user's results are in one partition, in order, and in the partition that librdkafka's Java partitioner picks.
	u.check(b.CreateTopic("keys", 3, nil))
	var values, placed []string
	counts := map[string]int{}
	for _, line := range b.kcat("", "-C", "-e", "-t", "out", "-f", `%p|%k|%s\n`) {
		parts := strings.SplitN(line, "|", 3)
		counts[parts[1]]++
		if !strings.HasPrefix(parts[2], fmt.Sprintf(`{"user":%q,"count":%d,`, parts[1], counts[parts[1]])) {
			t.Fatalf("record %d of its key is %s", counts[parts[1]], line)
		}
		values = append(values, parts[2])
		placed = append(placed, parts[0]+"|"+parts[1])
	}
	u.mustBeSameLines(values, b.want)
	var keys strings.Builder
	for key := range counts {
		keys.WriteString(key + ":x\n")
	}
	b.kcat(keys.String(), "-P", "-t", "keys", "-K", ":", "-X", "partitioner=murmur2_random")
	u.mustBeSameLines(slices.Compact(slices.Sorted(slices.Values(placed))), b.kcat("", "-C", "-e", "-t", "keys", "-f", `%p|%k\n`))

	// A consumer that takes over the group gets exactly what the job has not read.
	var unread []string
	for partition := range int32(5) {
		unread = append(unread, fmt.Sprint("unread-", partition))
		b.produce("events", partition, unread[partition])
	}
	u.mustBeSameLines(b.kcat("", "-C", "-e", "-t", "events", "-o", "stored", "-X", "group.id=totals", "-X", "auto.offset.reset=error"), unread)
}

func TestKafkaOutageIsRiddenOutWithoutLoss(t *testing.T) {
	u := newParallelUser(t)
	data := kfake.DataDir(t.TempDir())
	b := u.newBroker(3, data)
	b.produceEvents(500)
	id := u.run(b.job("run -d -p 2 --checkpoint-interval 50ms --restarts unlimited", "--follow --rate 1500")...)
	eventually(t, "some output", func() bool { return len(b.committed("out")) > 0 })
	b.stop()
	eventually(t, "the job to notice", func() bool {
		log, _ := os.ReadFile(u.newestJob().Log)
		return strings.Contains(string(log), "Kafka at "+b.address)
	})
	b.start(data)
	b.produceEvents(100)
	b.awaitWanted()
	u.run("stop", id)
	b.mustHaveCommitted(b.want)
}

func TestKafkaAtLeastOnceShowsRecordsBeforeAnyCheckpointAndLosesNone(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(2)
	id := b.follow("run -d -p 2 --checkpoint-interval 0", "--kafka-delivery at-least-once")
	b.produceEvents(50)
	b.awaitWanted()
	u.killWorker(id)
	b.produceEvents(50)
	eventually(t, "every record", func() bool {
		return len(slices.Compact(slices.Sorted(slices.Values(b.committed("out"))))) == len(b.want)
	})
	u.run("stop", id)
	u.mustBeSameLines(slices.Compact(slices.Sorted(slices.Values(b.committed("out")))), b.want)
}

func TestKafkaPasswordIsInNoFileOfTheJob(t *testing.T) {
	u := newParallelUser(t)
	const password = "correct-horse-battery"
	b := u.newBroker(1, kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "ann", password))
	u.writeEvents(1, 100, 5)
	j := argv("user-totals --input events --follow --output ? --kafka-sasl scram-sha-512 --kafka-user ann --kafka-password-env KAFKA_PASSWORD", b.url("out"))
	run := slices.Concat(argv("run -d -p 1 --checkpoint-interval 0"), j)
	u.mustFail(u.try(run...), 1, "environment variable", "not set")

	u.env = append(u.env, "KAFKA_PASSWORD="+password)
	id := u.run(run...)
	u.awaitRecords(id, 100)
	metadata, err := os.ReadFile(filepath.Join(u.run("stop", id), "_metadata"))
	u.check(err)
	if !strings.Contains(string(metadata), `"password_env":"KAFKA_PASSWORD"`) {
		t.Fatalf("the savepoint does not say how to authenticate: %q", metadata)
	}
	u.awaitState(id, job.Finished)
	u.awaitNoProcesses()
	u.check(filepath.WalkDir(u.dir, func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), password) {
			t.Errorf("%s holds the password", path)
		}
		return err
	}))
	o := u.try("run", "user-totals", "--input", "kafka://ann:"+password+"@"+b.address+"/events")
	u.mustFail(o, 2, "--kafka-password-env")
	if strings.Contains(o.stderr, password) {
		t.Fatalf("the error repeats the password: %s", o.stderr)
	}
}

func TestMistakesInKafkaArgumentsAreNamed(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(1)
	u.mustFail(u.try(argv("run -d user-totals --input ?", b.url("evnets"))...), 1, `has no topic "evnets"`)
	u.mustFail(u.try(argv("run -d user-totals --input ? --output ?", b.url("events"), b.url("otu"))...), 1, `has no topic "otu"`)
	u.mustFail(u.try(argv("run user-totals --input ?", b.url(""))...), 2, "kafka://HOST:PORT/TOPIC")
	u.mustFail(u.try(b.job("run", "--kafka-start yesterday")...), 2, "earliest, latest, committed or a time")
	u.mustFail(u.try(b.job("run", "--kafka-start committed")...), 1, "name of the consumer group")
	u.mustFail(u.try(b.job("run", "--kafka-transaction-timeout 1h")...), 1, "transaction.max.timeout.ms")
}

func TestWordcountReadsAndWritesKafka(t *testing.T) {
	u := newParallelUser(t)
	b := u.newBroker(2)
	b.produce("events", 0, "to be or", "")
	b.produce("events", 1, "not to\nbe")
	u.run(argv("run wordcount --input ? --output ?", b.url("events"), b.url("out"))...)
	b.mustHaveCommitted([]string{`{"word":"to","count":2}`, `{"word":"be","count":2}`, `{"word":"or","count":1}`, `{"word":"not","count":1}`})
}
