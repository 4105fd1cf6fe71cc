package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/weir-io/weir/bench"
)

// program is what goes before and after the arguments of a contest's command.
type program struct{ before, after []string }

// session runs contests.
type session struct {
	rounds   int
	programs map[string]program
	log      io.Writer
	build    string                    // of weir
	file     string                    // that keeps the runs, or ""
	runs     map[string][]bench.Report // by build, contest and command
}

// runAll runs contests. It returns the results of those that it finished, even with an error.
func (s *session) runAll(ctx context.Context, contests []contest) (results []result, err error) {
	s.runs = map[string][]bench.Report{}
	if kept, err := os.ReadFile(s.file); err == nil {
		if err := json.Unmarshal(kept, &s.runs); err != nil {
			return nil, fmt.Errorf("%s: %w", s.file, err)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, c := range contests {
		runs, err := s.alternate(ctx, c)
		if err == nil && c.proof != "" {
			err = s.prove(ctx, c, runs)
		}
		if err != nil {
			return results, err
		}
		for _, r := range c.rows {
			results = append(results, r.judge(runs))
		}
	}
	return results, nil
}

// alternate runs a contest's commands in turn, so that a machine whose speed drifts favours none.
func (s *session) alternate(ctx context.Context, c contest) (map[string][]bench.Report, error) {
	runs := map[string][]bench.Report{}
	commands := c.commands()
	for round := range s.rounds {
		for _, command := range commands {
			r, err := s.measure(ctx, c.name, command, round)
			if err != nil {
				return nil, err
			}
			runs[command] = append(runs[command], r)
			first := runs[command][0]
			if c.sameWork {
				first = runs[commands[0]][0]
			}
			if err := checkSameWork(first, r); err != nil {
				return nil, err
			}
		}
	}
	return runs, nil
}

// prove runs weir at the size of the contest's rivals, and compares their checksums.
func (s *session) prove(ctx context.Context, c contest, runs map[string][]bench.Report) error {
	proof, err := s.measure(ctx, c.name, c.proof, 0)
	if err != nil {
		return err
	}
	for _, r := range c.rows {
		for _, rival := range r.against {
			if err := checkSameWork(proof, runs[rival][0]); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkSameWork(a, b bench.Report) error {
	if work(a) != work(b) {
		return fmt.Errorf("the runs did not do the same work:\n%s: %s\n%s: %s", a.Engine, work(a), b.Engine, work(b))
	}
	return nil
}

func work(r bench.Report) string {
	return fmt.Sprintf("%s, %d events, %d keys, checksum %d", r.Workload, r.Events, r.Keys, r.Checksum)
}

func (s *session) measure(ctx context.Context, contest, command string, round int) (r bench.Report, err error) {
	words := strings.Fields(command)
	p := s.programs[words[0]]
	name := s.build + " " + contest + ": " + strings.Join(slices.Concat(words, p.after), " ")
	if round < len(s.runs[name]) {
		return s.runs[name][round], nil
	}
	fmt.Fprintf(s.log, "round %d of %d, %s\n", round+1, s.rounds, name)
	args := slices.Concat(p.before, words[1:], p.after)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stderr = s.log
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // every engine then cleans up
	out, err := cmd.Output()
	if err == nil {
		_, _ = s.log.Write(out)
		err = json.Unmarshal(out, &r)
	}
	if err != nil {
		return r, fmt.Errorf("%s: %w", name, err)
	}
	s.runs[name] = append(s.runs[name], r)
	if s.file == "" {
		return r, nil
	}
	all, err := json.Marshal(s.runs)
	return r, errors.Join(err, os.WriteFile(s.file, all, 0o666))
}
