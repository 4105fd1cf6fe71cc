package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

var benchedWeir = flag.String("benched-weir", "", "the `executable` that BenchmarkKafkaSink runs, so that two builds can be compared")

// BenchmarkKafkaSink runs user-totals from a file into a topic, exactly once. Its CPU time
// is that of the supervisor and the worker, checkpoints included, and not the broker's.
func BenchmarkKafkaSink(b *testing.B) {
	const records = 3_000_000
	u := newUser(b)
	u.weir = cmp.Or(*benchedWeir, u.weir)
	var events strings.Builder
	random := rand.New(rand.NewPCG(1, 2))
	for range records {
		fmt.Fprintf(&events, `{"user":"user-%d","amount":%d}`+"\n", random.IntN(10_000), random.IntN(1000))
	}
	u.write("events.jsonl", events.String())
	broker := u.newBroker(1)
	var cpu time.Duration
	for b.Loop() {
		cmd := u.command(b.Context(), argv("run -p 1 --checkpoint-interval 2s user-totals --input events.jsonl --output ?", broker.url("out"))...)
		if said, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, said)
		}
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	b.ReportMetric(float64(cpu)/float64(b.N*records), "cpu-ns/record")
	b.ReportMetric(float64(b.N*records)/b.Elapsed().Seconds(), "records/s")
}
