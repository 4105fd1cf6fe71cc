// Command compare runs one workload on weir and on Flink in turn, and prints
// their medians and the ratio. "make bench" runs it.
//
//	compare [flags] WORKLOAD [flags for both engines]
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/weir-io/weir/bench"
)

func main() {
	rounds := flag.Int("rounds", 3, "run each engine `N` times")
	weir := flag.String("weir", "./weir", "the weir `executable`")
	flink := flag.String("flink", "bench/flink/run", "the `script` that runs Flink")
	weirFlags := flag.String("weir-flags", "", "`flags` for weir alone")
	flinkFlags := flag.String("flink-flags", "", "`flags` for Flink alone")
	if flag.Parse(); flag.NArg() == 0 || *rounds < 1 {
		fmt.Fprintln(os.Stderr, "usage: compare [flags] WORKLOAD [flags for both engines], with at least one round")
		flag.PrintDefaults()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	runs, err := alternate(ctx, *rounds, os.Stderr, [2][]string{
		slices.Concat([]string{*weir, "bench"}, flag.Args(), strings.Fields(*weirFlags)),
		slices.Concat([]string{*flink}, flag.Args(), strings.Fields(*flinkFlags)),
	})
	if stop(); err == nil {
		err = summarize(os.Stdout, runs[0], runs[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

// alternate runs two commands in turn, so that a machine whose speed drifts favours neither.
func alternate(ctx context.Context, rounds int, log io.Writer, commands [2][]string) (runs [2][]bench.Report, err error) {
	for round := range rounds {
		for i, command := range commands {
			fmt.Fprintf(log, "round %d of %d: %s\n", round+1, rounds, strings.Join(command, " "))
			r, err := measure(ctx, command, log)
			if err != nil {
				return runs, err
			}
			runs[i] = append(runs[i], r)
			if first := runs[0][0]; work(r) != work(first) {
				return runs, fmt.Errorf("the runs did not do the same work:\n%s: %s\n%s: %s", first.Engine, work(first), r.Engine, work(r))
			}
		}
	}
	return runs, nil
}

// work is what every run must agree on.
func work(r bench.Report) string {
	return fmt.Sprintf("%s, %d events, %d keys, parallelism %d, checksum %d", r.Workload, r.Events, r.Keys, r.Parallelism, r.Checksum)
}

func measure(ctx context.Context, command []string, log io.Writer) (r bench.Report, err error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stderr = log
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // both engines then clean up
	out, err := cmd.Output()
	if err == nil {
		_, _ = log.Write(out)
		err = json.Unmarshal(out, &r)
	}
	if err != nil {
		return r, fmt.Errorf("%s: %w", command[0], err)
	}
	return r, nil
}
