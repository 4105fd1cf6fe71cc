package main

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"math"
	"path/filepath"
	"strings"
	"testing"
)

func printing(t *testing.T, r report) program {
	t.Helper()
	line, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	return program{before: []string{"echo", string(line)}}
}

var duel = []contest{{name: "duel", sameWork: true, rows: []row{{figure: throughput, command: "weir", against: []string{"flink"}}}}}

func TestOnlyTheSameWorkIsCompared(t *testing.T) {
	for says, flink := range map[string]program{
		"checksum 9223372036854775809": printing(t, report{Checksum: 1<<63 + 1}),
		"4 events":                     printing(t, report{Checksum: 1 << 63, Events: 4}),
		"exit status 1":                {before: []string{"false"}},
	} {
		s := session{rounds: 1, log: io.Discard, programs: map[string]program{"weir": printing(t, report{Checksum: 1 << 63}), "flink": flink}}
		if _, err := s.runAll(t.Context(), duel); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error that says %q", err, says)
		}
	}
}

func TestKeptRunsAreNotRepeated(t *testing.T) {
	s := session{log: io.Discard, file: filepath.Join(t.TempDir(), "runs")}
	for round, want := range []spread{{1, 1, 1}, {1, 1.5, 2}} {
		s.rounds = round + 1
		s.programs = map[string]program{"weir": printing(t, report{EventsPerSecond: int64(round+1) * 1e6}), "flink": printing(t, report{})}
		if results, err := s.runAll(t.Context(), duel); err != nil || results[0].ours != want {
			t.Fatalf("got %+v, %v; want %v", results, err, want)
		}
	}
}

func TestTheTableGivesMediansRangesAndVerdicts(t *testing.T) {
	of := func(backend string, values ...float64) (reports []report) {
		for _, v := range values {
			reports = append(reports, report{Engine: "flink", Backend: backend, EventsPerSecond: int64(v * 1e6), Seconds: v, CheckpointsCompleted: int(v)})
		}
		return reports
	}
	runs := map[string][]report{"weir": of("", 40, 10, 12), "low": of("low", 5, 2, 4, 2), "high": of("high", 24)}
	took := seconds(func(r report) float64 { return r.Seconds })
	for want, r := range map[string]row{
		"| 12.0 (10.0–40.0) | flink, low | 3.00 (2.00–5.00) | 4.00 (2.00–20.0) | at least 4.00: met | 12 and 3 |": {figure: throughput, against: []string{"low"}, target: 4},
		"| flink, high | 24.0 (24.0–24.0) | 0.500 (0.417–1.67) | at least 1.00: missed |":                         {figure: throughput, against: []string{"low", "high"}, target: 1},
		"| flink, low | 3.00 (2.00–5.00) | 0.250 (0.050–0.500) | |":                                               {figure: took, against: []string{"low", "high"}},
		"| under 12.0: missed |": {figure: took, target: 12},
	} {
		r.command = "weir"
		r.label = "<a>"
		var out strings.Builder
		results := []result{r.judge(runs)}
		if err := printTable(&out, results); err != nil || !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
			t.Errorf("want %q in\n%s%v", want, &out, err)
		}
		var chart struct {
			Texts []string `xml:"text"`
		}
		if err := xml.Unmarshal(drawChart(results), &chart); err != nil || strings.Contains(strings.Join(chart.Texts, ""), "<a>") != results[0].isPeer {
			t.Errorf("the chart says %q, %v", chart.Texts, err)
		}
	}
}

func TestALongerRunOfWeirIsProvedAtItsRivalsSize(t *testing.T) {
	unequal := []contest{{name: "unequal", proof: "proof", rows: duel[0].rows}}
	for checksum, agrees := range map[uint64]bool{7: true, 8: false} {
		s := session{rounds: 1, log: io.Discard, programs: map[string]program{
			"weir":  printing(t, report{Events: 100, Checksum: 1}),
			"flink": printing(t, report{Events: 10, Checksum: 7}),
			"proof": printing(t, report{Events: 10, Checksum: checksum}),
		}}
		if _, err := s.runAll(t.Context(), unequal); (err == nil) != agrees {
			t.Errorf("with a proof of checksum %d against 7, got %v", checksum, err)
		}
	}
}

func TestAThroughputCountsOnlyWithFiveCheckpointsOfWeir(t *testing.T) {
	r := row{figure: throughput, command: "weir", against: []string{"flink"}, target: 1}
	for checkpoints, want := range map[int]string{4: "does not count: under 5 checkpoints", 5: "at least 1.00: met"} {
		runs := map[string][]report{
			"weir":  {{Engine: "weir", EventsPerSecond: 2, CheckpointsCompleted: 9}, {Engine: "weir", EventsPerSecond: 2, CheckpointsCompleted: checkpoints}},
			"flink": {{Engine: "flink", EventsPerSecond: 1}},
		}
		if got := r.judge(runs).verdict(); got != want {
			t.Errorf("with %d checkpoints got %q, want %q", checkpoints, got, want)
		}
	}
}

func TestTheMeanIsGeometricAndNeedsItsWholeGroup(t *testing.T) {
	group := everyday[:2]
	results := []result{{row: group[0].rows[0], ratio: spread{2, 2, 2}, tooShort: true}, {row: group[1].rows[0], ratio: spread{8, 8, 8}}}
	if got := withMean(results[:1], group, "mean", 6); len(got) != 1 {
		t.Errorf("half of a group has a mean: %+v", got)
	}
	if got := withMean(results, group, "mean", 6); len(got) != 3 || math.Abs(got[2].ratio.median-4) > 1e-9 || !got[2].tooShort {
		t.Errorf("got %+v, want a last ratio of 4 that does not count", got)
	}
}
