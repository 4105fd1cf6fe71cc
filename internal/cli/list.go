package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/node"
)

func (w Weir) listCommand() *cli.Command {
	return &cli.Command{
		Name: "list", Usage: "list running jobs", Description: "weir list -a --json",
		Flags:  []cli.Flag{switchFlag("all", "list ended jobs too", "a"), addressFlag()},
		Action: w.jobAction(0, 0, (*invocation).list),
	}
}

func (in *invocation) list() error {
	ended := map[node.State]int{}
	listed, err := in.site.list(in.Context.Context, func(job node.Status) bool {
		if in.Bool("all") || active(job) {
			return true
		}
		ended[job.State]++
		return false
	})
	if err != nil {
		return err
	}
	if in.Bool("json") {
		return printJSON(append([]node.Status{}, listed...))
	}
	if len(listed) == 0 {
		tell(noJobs(ended))
		return nil
	}
	rows := [][]string{{"ID", "NAME", "STATE", "PARALLELISM", "NODES", "RECORDS IN", "RESTARTS", "LAST CHECKPOINT", "NOTE"}}
	for _, job := range listed {
		last := "none"
		if job.LastCheckpoint != nil {
			last = humanize.Time(job.LastCheckpoint.Time)
		}
		rows = append(rows, []string{
			job.ID, job.Name, string(job.State), strconv.Itoa(job.Parallelism), strconv.Itoa(len(job.Nodes)), strconv.FormatUint(job.RecordsIn, 10),
			strconv.Itoa(job.Restarts), last, trouble(job),
		})
	}
	if !slices.ContainsFunc(listed, func(job node.Status) bool { return len(job.Nodes) > 0 }) {
		column := slices.Index(rows[0], "NODES")
		for i, row := range rows {
			rows[i] = slices.Delete(row, column, column+1)
		}
	}
	return printTable(rows)
}

// noJobs keeps a job that has failed from looking like one that never was.
func noJobs(ended map[node.State]int) string {
	var counts []string
	for _, state := range slices.Sorted(maps.Keys(ended)) {
		counts = append(counts, fmt.Sprintf("%d %s", ended[state], state))
	}
	if counts == nil {
		return "no jobs"
	}
	return "no jobs are running; -a lists those that have ended: " + strings.Join(counts, ", ")
}

// active jobs are those that are running or are meant to.
func active(job node.Status) bool { return !job.State.Ended() || job.State == node.Suspended }

func trouble(job node.Status) string {
	note := job.Error
	switch {
	case job.Probation:
		note = fmt.Sprintf("version %d is on probation", job.Version)
	case job.State == node.Running && job.CheckpointError != "":
		note = "checkpoints are failing: " + job.CheckpointError
	case job.State == node.Restarting && note != "":
		note = "waiting for this to pass: " + note
	case job.State == node.Running && note != "":
		note = "last restart: " + note
	case note == "" && job.RecordsSkipped > 0:
		note = fmt.Sprintf("%d records skipped", job.RecordsSkipped)
	}
	return headline(note)
}
