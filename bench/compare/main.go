// Command compare runs weir and its peers in turn, and prints each figure beside
// its target. "make bench" runs it, and docs/performance.md explains it.
//
//	compare [flags] [CONTEST...]
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

func main() {
	var s session
	flag.IntVar(&s.rounds, "rounds", 3, "run each command `N` times")
	weir := flag.String("weir", "./weir", "the weir `executable`")
	flink := flag.String("flink", "bench/flink/run", "the `script` that runs Flink")
	tools := flag.String("tools", ".tools/bench", "the `folder` that has the programs totals, plain and kafka, and keeps their input")
	both := flag.String("flags", "", "more `flags` for both weir and Flink")
	flag.StringVar(&s.file, "runs", "", "keep the runs in this `file`, and repeat none that it has of this weir")
	chart := flag.String("chart", "", "draw the ratios to peers in this SVG `file`")
	flag.Parse()
	s.log = os.Stderr
	s.programs = map[string]program{
		"weir":   {[]string{*weir, "bench"}, strings.Fields(*both)},
		"flink":  {[]string{*flink}, strings.Fields(*both)},
		"totals": {[]string{filepath.Join(*tools, "totals"), "-input", *tools, "-engine", "weir", "-executable", *weir}, nil},
		"plain":  {[]string{filepath.Join(*tools, "totals"), "-input", *tools, "-engine", "plain", "-executable", filepath.Join(*tools, "plain")}, nil},
		"kafka":  {[]string{filepath.Join(*tools, "kafka"), "-executable", *weir}, nil},
	}
	chosen, err := choose(flag.Args())
	if err == nil {
		s.build, err = buildOf(*weir)
	}
	if s.rounds < 1 {
		err = errors.New("-rounds must be positive")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	results, err := s.runAll(ctx, chosen)
	stop()
	results = withMean(results, everyday, "everyday jobs, geometric mean", everydayMeanTarget)
	if err = errors.Join(err, printTable(os.Stdout, results)); err == nil && *chart != "" {
		err = os.WriteFile(*chart, drawChart(results), 0o666)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func buildOf(executable string) (string, error) {
	content, err := os.ReadFile(executable)
	return fmt.Sprintf("%.6x", sha256.Sum256(content)), err
}
