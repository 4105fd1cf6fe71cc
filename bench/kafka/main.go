// Command kafka times the job user-totals from one topic to another, exactly once,
// and prints a bench.Report. The broker is kfake, in this process.
//
//	kafka -executable PATH [-events N -keys K -checkpoint-interval D]
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/weir-io/weir/bench"
)

const parallelism = 2

type config struct {
	executable         string
	events, keys       uint64
	checkpointInterval time.Duration
}

func main() {
	var c config
	flag.StringVar(&c.executable, "executable", "", "the weir `program`")
	flag.Uint64Var(&c.events, "events", 10_000_000, "events in the input topic")
	flag.Uint64Var(&c.keys, "keys", 100_000, "users to draw from")
	flag.DurationVar(&c.checkpointInterval, "checkpoint-interval", 5*time.Second, "the time between checkpoints")
	flag.Parse()
	if flag.NArg() > 0 || c.executable == "" || c.events == 0 || c.keys == 0 {
		fmt.Fprintln(os.Stderr, "usage: kafka -executable PATH [flags], with positive -events and -keys")
		flag.PrintDefaults()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	report, err := c.measure(ctx)
	stop()
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(report)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "kafka:", err)
		os.Exit(1)
	}
}

func (c config) measure(ctx context.Context) (r bench.Report, err error) {
	b, err := newBroker()
	if err != nil {
		return r, err
	}
	defer b.Close()
	want, err := writeInput(ctx, b.address(), c.events, c.keys)
	if err != nil {
		return r, err
	}
	b.startClock()
	if err := c.runJob(ctx, b.address()); err != nil {
		return r, fmt.Errorf("%s: %w", c.executable, err)
	}
	took, commits := b.readClock()
	got, err := readOutput(ctx, b.address())
	if err != nil {
		return r, err
	}
	if got != want {
		return r, fmt.Errorf("the run does not count: it committed %d results with checksum %d, and not %d with %d", got.results, got.sum, want.results, want.sum)
	}
	return bench.Report{
		Engine: "weir", Workload: "user-totals", Backend: "badger",
		Events: c.events, Keys: c.keys, Parallelism: parallelism, Checksum: got.sum, CheckpointsCompleted: commits / parallelism,
		Seconds: took.Round(time.Millisecond).Seconds(), EventsPerSecond: int64(math.Round(float64(c.events) / took.Seconds())),
	}, nil
}

func (c config) runJob(ctx context.Context, address string) (err error) {
	home, err := os.MkdirTemp("", "weir-kafka-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(home)) }()
	url := "kafka://" + address + "/"
	cmd := exec.CommandContext(ctx, c.executable, "run", "--restarts", "0", "-p", strconv.Itoa(parallelism),
		"--checkpoint-interval", c.checkpointInterval.String(), "user-totals", "--input", url+inputTopic, "--output", url+outputTopic)
	cmd.Env = append(os.Environ(), "WEIR_HOME="+home, "WEIR_ADDRESS=")
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd.Run()
}
