package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

// results is the folder where one job leaves what it computed, and when, as JSON.
//
//	clock-SUBTASK            readings
//	sum-CHECKPOINT-SUBTASK   committed sums
type results string

const (
	clockPrefix = "clock-"
	sumPrefix   = "sum-"
)

type committedSum struct {
	partialSum
	Committed time.Time
}

func (r results) file(name string) string { return filepath.Join(string(r), name) }

func (r results) write(name string, readings []reading) error {
	content, err := json.Marshal(readings)
	if err != nil {
		return err
	}
	return os.WriteFile(r.file(name), content, 0o666)
}

// commit may be repeated: a job never reuses a checkpoint's number, so the file is replaced by the same sum.
func (r results) commit(sum partialSum) error {
	content, err := json.Marshal(committedSum{sum, time.Now()})
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s%d-%d", sumPrefix, sum.Checkpoint, sum.Subtask)
	return renameio.WriteFile(r.file(name), content, 0o666, renameio.WithTempDir(string(r)))
}

// outcome is what a finished job's results add up to.
type outcome struct {
	first, half mark
	lastResult  time.Time
	checksum    uint64
	// checkpoints counts those that a sink heard were complete before the last result.
	checkpoints int
}

func (r results) read(events uint64) (o outcome, err error) {
	clocks, err := readAll[[]reading](r, clockPrefix)
	if err != nil {
		return o, err
	}
	if o.first, o.half, err = marksOf(slices.Concat(clocks...), events); err != nil {
		return o, err
	}
	sums, err := r.sums()
	if err != nil {
		return o, err
	}
	for _, sum := range sums {
		if o.checksum += sum.Sum; sum.LastResult.After(o.lastResult) {
			o.lastResult = sum.LastResult
		}
	}
	early := map[uint64]bool{}
	for _, sum := range sums {
		if sum.Committed.Before(o.lastResult) {
			early[sum.Checkpoint] = true
		}
	}
	o.checkpoints = len(early)
	return o, nil
}

func (r results) sums() ([]committedSum, error) { return readAll[committedSum](r, sumPrefix) }

func readAll[T any](r results, prefix string) (values []T, err error) {
	entries, err := os.ReadDir(string(r))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			value, err := readJSON[T](r.file(entry.Name()))
			if err != nil {
				return nil, err
			}
			values = append(values, value)
		}
	}
	return values, err
}

func readJSON[T any](file string) (value T, err error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(content, &value); err != nil {
		return value, fmt.Errorf("%s: %w", file, err)
	}
	return value, nil
}
