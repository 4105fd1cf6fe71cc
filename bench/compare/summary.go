package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/weir-io/weir/bench"
)

// figure is one row of the table.
type figure struct {
	name     string
	decimals int
	of       func(bench.Report) float64
}

var (
	throughput  = figure{"million events/s", 2, func(r bench.Report) float64 { return float64(r.EventsPerSecond) / 1e6 }}
	checkpoints = figure{"checkpoints completed", 0, func(r bench.Report) float64 { return float64(r.CheckpointsCompleted) }}
	figures     = []figure{
		throughput,
		{"  in the second half", 2, func(r bench.Report) float64 { return float64(r.SecondHalfEventsPerSecond) / 1e6 }},
		{"seconds", 2, func(r bench.Report) float64 { return r.Seconds }},
		checkpoints,
		{"peak resident MiB", 0, func(r bench.Report) float64 { return float64(r.PeakRSSMB) }},
		{"seconds to first event", 3, func(r bench.Report) float64 { return r.StartupSeconds }},
	}
)

type spread struct {
	least, median, most float64
}

func (f figure) over(runs []bench.Report) spread {
	var values []float64
	for _, r := range runs {
		values = append(values, f.of(r))
	}
	slices.Sort(values)
	n := len(values)
	return spread{values[0], (values[(n-1)/2] + values[n/2]) / 2, values[n-1]}
}

func (f figure) cell(runs []bench.Report) string {
	s := f.over(runs)
	return fmt.Sprintf("%.*f (%.*f to %.*f)", f.decimals, s.median, f.decimals, s.least, f.decimals, s.most)
}

func summarize(out io.Writer, weir, flink []bench.Report) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\n%s\n\n", work(weir[0]))
	fmt.Fprintf(table, "median (range) of %d\t%s, %s\t%s, %s\n", len(weir), weir[0].Engine, weir[0].Backend, flink[0].Engine, flink[0].Backend)
	for _, f := range figures {
		fmt.Fprintf(table, "%s\t%s\t%s\n", f.name, f.cell(weir), f.cell(flink))
	}
	w, f := throughput.over(weir), throughput.over(flink)
	fmt.Fprintf(table, "\nweir has %.2f times Flink's throughput (%.2f to %.2f between any two runs).\n", w.median/f.median, w.least/f.most, w.most/f.least)
	if checkpoints.over(slices.Concat(weir, flink)).least == 0 {
		fmt.Fprintln(table, `A run ended before it completed a checkpoint. "make bench-long" runs ten times the default events.`)
	}
	return table.Flush()
}
