package kafka

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/jobs"
)

type benchResult struct {
	User    string `json:"user"`
	Count   int64  `json:"count"`
	Total   int64  `json:"total"`
	Payload string `json:"payload,omitempty"`
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkExactlyOnce times a subtask from its results to their commit, with each transaction written
// to a file as a checkpoint would. The broker runs in this process, so its time counts too.
func BenchmarkExactlyOnce(b *testing.B) {
	b.Run("small", func(b *testing.B) { benchmarkSink(b, 0, 200) })
	b.Run("incompressible-1KB", func(b *testing.B) { benchmarkSink(b, 750, 20) })
}

func benchmarkSink(b *testing.B, randomBytes, batchesPerCheckpoint int) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	brokers, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(4, "t"))
	must(err)
	defer brokers.Close()
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	batch := make([]benchResult, 1000)
	payload := make([]byte, randomBytes)
	for i := range batch {
		_, _ = source.Read(payload)
		batch[i] = benchResult{fmt.Sprint("user-", random.IntN(100_000)), random.Int64N(1000), random.Int64N(1e6), base64.StdEncoding.EncodeToString(payload)}
	}
	s := &sink[benchResult]{output: output[benchResult]{
		writeSettings: writeSettings{timeout: defaultTimeout, maxBytes: defaultMaxBytes, retryTime: sinkRetryTime},
		cluster:       Cluster{Brokers: brokers.ListenAddrs()}, topic: "t",
		encode: func(result benchResult) (Record, error) {
			record, err := ToJSON(result)
			record.Key = []byte(result.User)
			return record, err
		},
	}}
	stager, err := s.Open(b.Context(), jobs.Task{JobID: "job", Attempt: 1, UID: "out", Parallelism: 1})
	must(err)
	defer stager.Close()
	transactions, err := codec.For[transaction]()
	must(err)
	file := filepath.Join(b.TempDir(), "checkpoint")
	began := cpuTime(b)
	for b.Loop() {
		for range batchesPerCheckpoint {
			must(stager.Write(b.Context(), batch))
		}
		prepared, err := stager.Prepare(b.Context(), 1)
		must(err)
		stored, err := transactions.Append(nil, &prepared)
		must(err)
		must(os.WriteFile(file, stored, 0o600))
		must(transactions.Decode(stored, &prepared))
		must(s.Commit(b.Context(), prepared))
	}
	records := float64(b.N * batchesPerCheckpoint * len(batch))
	b.ReportMetric(float64(cpuTime(b)-began)/records, "cpu-ns/record")
	b.ReportMetric(records/b.Elapsed().Seconds(), "records/s")
}
