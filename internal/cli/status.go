package cli

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/node"
)

const failuresShown = 5

func (w Weir) statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "show how a job is doing: its checkpoints, its restarts and the load on each operator", ArgsUsage: "ID",
		Description: "weir status totals",
		Flags:       []cli.Flag{addressFlag()},
		Action:      w.jobAction(1, 1, (*invocation).status),
	}
}

func (in *invocation) status() error {
	found, err := in.namedJob()
	if err != nil {
		return err
	}
	job, err := in.site.detail(in.Context.Context, found)
	if err != nil {
		return err
	}
	if in.Bool("json") {
		return printJSON(job)
	}
	err = printTable(statusRows(job))
	for _, rows := range [][][]string{vertexRows(job), metricRows(job.Metrics), failureRows(job.Failures)} {
		if len(rows) > 1 && err == nil {
			fmt.Println()
			err = printTable(rows)
		}
	}
	return err
}

func statusRows(job node.Detail) (rows [][]string) {
	add := func(name, value string) {
		for line := range strings.Lines(value) {
			rows, name = append(rows, []string{name, strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")}), ""
		}
	}
	state, version := string(job.State), strconv.Itoa(int(job.Version))
	if since, known := job.Entered[job.State]; known {
		state += " since " + moment(since)
	}
	if job.Probation {
		version += ", on probation"
	}
	add("job", fmt.Sprintf("%s (%s)", job.ID, escape(job.Name, "")))
	add("state", state)
	if job.State != node.Running {
		add("cause", job.Error)
	}
	add("version", version)
	add("parallelism", fmt.Sprintf("%d, with %d key groups on the %s backend", job.Parallelism, job.KeyGroups, job.Backend))
	add("nodes", strings.Join(job.Nodes, ", "))
	add("records", fmt.Sprintf("%d read, %d late, %d skipped", job.RecordsIn, job.RecordsLate, job.RecordsSkipped))
	for _, v := range job.Vertices {
		if v.WatermarkHeldBy != nil {
			add("event time", v.WatermarkHeldBy.Message)
		}
	}
	add("restarts", strconv.Itoa(job.Restarts))
	add("checkpoints", fmt.Sprintf("%d completed, %d failed", job.CheckpointsCompleted, job.CheckpointsFailed))
	add("failing with", job.CheckpointError)
	if last := job.LastCheckpoint; last != nil {
		add("last checkpoint", escape(last.Path, "")+"\n"+moment(last.Time)+checkpointCost(job.Snapshots))
	}
	add("last savepoint", escape(job.Savepoint, ""))
	if job.Restored != nil {
		add("restored from", escape(job.Restored.Path, ""))
	}
	return rows
}

func moment(t time.Time) string {
	return fmt.Sprintf("%s (%s)", t.UTC().Format(time.RFC3339), humanize.Time(t))
}

// checkpointCost describes the last snapshot that was completed.
func checkpointCost(snapshots []node.Snapshot) string {
	for _, s := range slices.Backward(snapshots) {
		if !s.Ended.IsZero() && s.Error == "" {
			return fmt.Sprintf(", took %s, wrote %s of %s", s.Ended.Sub(s.Began).Round(time.Millisecond), humanize.IBytes(s.NewBytes), humanize.IBytes(s.Bytes))
		}
	}
	return ""
}

func vertexRows(job node.Detail) [][]string {
	share := func(part float64) string {
		if job.State != node.Running {
			return "-"
		}
		return fmt.Sprintf("%.0f%%", 100*part)
	}
	rows := [][]string{{"OPERATORS", "PARALLELISM", "IN", "OUT", "BUSY", "BACKPRESSURE", "WATERMARK", "LAG"}}
	for _, v := range job.Vertices {
		watermark := "-"
		if v.WatermarkMs != nil && *v.WatermarkMs == math.MaxInt64 {
			watermark = "end of time"
		} else if v.WatermarkMs != nil {
			watermark = time.UnixMilli(*v.WatermarkMs).UTC().Format(millisLayout)
		}
		rows = append(rows, []string{
			strings.Join(v.Operators, " > "), strconv.Itoa(v.Parallelism), strconv.FormatUint(v.RecordsIn, 10), strconv.FormatUint(v.RecordsOut, 10),
			share(v.Busy), share(v.Backpressure), watermark, lagText(v.Lag),
		})
	}
	return rows
}

func lagText(lag map[string]float64) string {
	if len(lag) == 0 {
		return "-"
	}
	var parts []string
	for _, unit := range slices.Sorted(maps.Keys(lag)) {
		if unit == "bytes" {
			parts = append(parts, humanize.IBytes(uint64(lag[unit])))
		} else {
			parts = append(parts, humanize.FtoaWithDigits(lag[unit], 1)+" "+unit)
		}
	}
	return strings.Join(parts, ", ")
}

func metricRows(metrics []node.Metric) [][]string {
	rows := [][]string{{"METRIC", "KIND", "VALUE"}}
	for _, m := range metrics {
		rows = append(rows, []string{m.Name, m.Kind, strconv.FormatFloat(m.Value, 'f', -1, 64)})
	}
	return rows
}

func failureRows(failures []node.Failure) [][]string {
	rows := [][]string{{"FAILED AT", "CAUSE"}}
	for _, f := range failures[max(len(failures)-failuresShown, 0):] {
		rows = append(rows, []string{f.Time.UTC().Format(time.RFC3339), headline(f.Cause)})
	}
	return rows
}
