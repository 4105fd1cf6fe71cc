package main

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/weir-io/weir/bench"
)

func printing(t *testing.T, r bench.Report) []string {
	t.Helper()
	line, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	return []string{"echo", string(line)}
}

func TestOnlyTheSameWorkIsCompared(t *testing.T) {
	weir := printing(t, bench.Report{Engine: "weir", Checksum: 1 << 63})
	runs, err := alternate(t.Context(), 2, io.Discard, [2][]string{weir, printing(t, bench.Report{Engine: "flink", Checksum: 1 << 63})})
	if err != nil || len(runs[0]) != 2 || len(runs[1]) != 2 {
		t.Fatalf("got %v, %v; want two runs of each", runs, err)
	}
	for says, flink := range map[string][]string{
		"checksum 9223372036854775809": printing(t, bench.Report{Checksum: 1<<63 + 1}),
		"parallelism 4":                printing(t, bench.Report{Checksum: 1 << 63, Parallelism: 4}),
		"exit status 1":                {"false"},
	} {
		if _, err := alternate(t.Context(), 1, io.Discard, [2][]string{weir, flink}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error that says %q", err, says)
		}
	}
}

func TestTheSummaryGivesMediansRangesAndTheRatio(t *testing.T) {
	runs := func(checkpoints int, millions ...int64) (reports []bench.Report) {
		for _, m := range millions {
			reports = append(reports, bench.Report{EventsPerSecond: m * 1e6, CheckpointsCompleted: checkpoints})
		}
		return reports
	}
	for checkpoints := range 2 {
		var out strings.Builder
		if err := summarize(&out, runs(checkpoints, 40, 10, 12), runs(1, 5, 2, 4, 2)); err != nil {
			t.Fatal(err)
		}
		for text, want := range map[string]bool{
			"12.00 (10.00 to 40.00)": true, "3.00 (2.00 to 5.00)": true, "4.00 times Flink's throughput (2.00 to 20.00": true,
			"before it completed a checkpoint": checkpoints == 0,
		} {
			if strings.Contains(out.String(), text) != want {
				t.Errorf("want %q to be there: %t, in\n%s", text, want, &out)
			}
		}
	}
}
