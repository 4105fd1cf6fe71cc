package bench

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

// results is the folder where one job leaves what it computed, and when. Most of it is JSON.
//
//	clock-SUBTASK            readings
//	sum-CHECKPOINT-SUBTASK   committed sums
//	delays-SUBTASK           a histogram
//	arrivals-ATTEMPT-SUBTASK times, as little-endian nanoseconds
//	pass-N                   left by the harness, to let a paused source continue
type results string

const (
	clockPrefix    = "clock-"
	sumPrefix      = "sum-"
	delaysPrefix   = "delays-"
	arrivalsPrefix = "arrivals-"
	passPrefix     = "pass-"
)

type committedSum struct {
	partialSum
	Committed time.Time
}

func (r results) file(name string) string { return filepath.Join(string(r), name) }

func writeJSON[T any](file string, value T) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(file, content, 0o666)
}

func (r results) allowPass(n uint64) error {
	return os.WriteFile(r.file(fmt.Sprint(passPrefix, n)), nil, 0o666)
}

// allowsPass reports whether a paused source may start a pass, counted from 0.
func (r results) allowsPass(n uint64) bool {
	_, err := os.Stat(r.file(fmt.Sprint(passPrefix, n)))
	return err == nil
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

func (r results) marks(events uint64) (first, half mark, err error) {
	clocks, err := readAll[[]reading](r, clockPrefix)
	if err != nil {
		return first, half, err
	}
	return marksOf(slices.Concat(clocks...), events)
}

func (r results) read(events uint64) (o outcome, err error) {
	if o.first, o.half, err = r.marks(events); err != nil {
		return o, err
	}
	sums, err := r.sums()
	if err != nil {
		return o, err
	}
	for _, sum := range sums {
		o.checksum += sum.Sum
		if sum.LastResult.After(o.lastResult) {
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

// arrivals returns the times at which results have reached the sink, in order.
func (r results) arrivals() (times []time.Time, _ error) {
	const timeBytes = 8
	names, err := fs.Glob(os.DirFS(string(r)), arrivalsPrefix+"*")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		content, err := os.ReadFile(r.file(name))
		if err != nil {
			return nil, err
		}
		for ; len(content) >= timeBytes; content = content[timeBytes:] {
			times = append(times, time.Unix(0, int64(binary.LittleEndian.Uint64(content))))
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times, nil
}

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
