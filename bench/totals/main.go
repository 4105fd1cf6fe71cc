// Command totals times the job user-totals from JSON Lines files to files, on weir
// or on the program in bench/plain, and prints a bench.Report.
//
//	totals -engine weir|plain -executable PATH -input DIR [-events N -keys K -files F]
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/cespare/xxhash/v2"

	"github.com/weir-io/weir/bench"
)

func main() {
	var s size
	engine := flag.String("engine", "weir", "`weir` or plain")
	executable := flag.String("executable", "", "the engine's `program`")
	inputs := flag.String("input", "", "the `folder` that keeps an input of each size, generated on first use")
	flag.Uint64Var(&s.events, "events", 3_000_000, "events in all")
	flag.Uint64Var(&s.keys, "keys", 100_000, "users to draw from")
	flag.Uint64Var(&s.files, "files", 8, "input files")
	flag.Parse()
	if flag.NArg() > 0 || *executable == "" || *inputs == "" {
		fmt.Fprintln(os.Stderr, "usage: totals -engine weir|plain -executable PATH -input DIR [flags]")
		flag.PrintDefaults()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	report, err := measure(ctx, *engine, *executable, *inputs, s)
	stop()
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(report)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "totals:", err)
		os.Exit(1)
	}
}

func measure(ctx context.Context, engine, executable, inputs string, s size) (r bench.Report, err error) {
	if engine != "weir" && engine != "plain" {
		return r, fmt.Errorf("there is no engine %q; choose weir or plain", engine)
	}
	input, err := s.within(inputs)
	if err != nil {
		return r, err
	}
	dir, err := os.MkdirTemp("", "weir-totals-")
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	output := filepath.Join(dir, "output")
	if err := os.Mkdir(output, 0o777); err != nil {
		return r, err
	}
	r = bench.Report{Engine: engine, Workload: "user-totals", Backend: "map", Events: s.events, Keys: s.keys, Parallelism: 1}
	args := []string{input, filepath.Join(output, "part-0.jsonl")}
	if engine == "weir" {
		r.Backend = "badger"
		r.Parallelism = 2
		args = []string{"run", "--restarts", "0", "-p", "2", "--checkpoint-interval", "5s", "user-totals", "--input", input, "--output", output}
	}
	cmd := exec.CommandContext(ctx, executable, args...)
	cmd.Env = append(os.Environ(), "WEIR_HOME="+filepath.Join(dir, "home"), "WEIR_ADDRESS=")
	cmd.Stderr = os.Stderr
	syscall.Sync() // or a new input would share the disk with the run
	if err := r.Time(cmd); err != nil {
		return r, fmt.Errorf("%s: %w", executable, err)
	}
	var results uint64
	if r.Checksum, results, err = checksum(output); err == nil && results != s.events {
		err = fmt.Errorf("the run does not count: it wrote %d results for %d events", results, s.events)
	}
	return r, err
}

// checksum adds up a hash of every published line, so their order does not matter.
func checksum(output string) (sum, count uint64, err error) {
	parts, err := filepath.Glob(filepath.Join(output, "part-*"))
	if err != nil {
		return 0, 0, err
	}
	for _, part := range parts {
		file, err := os.Open(part)
		if err != nil {
			return 0, 0, err
		}
		lines := bufio.NewScanner(file)
		for ; lines.Scan(); count++ {
			sum += xxhash.Sum64(lines.Bytes())
		}
		if err := errors.Join(lines.Err(), file.Close()); err != nil {
			return 0, 0, err
		}
	}
	return sum, count, nil
}
