package cli

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/node"
)

func (w Weir) listCommand() *cli.Command {
	return &cli.Command{
		Name: "list", Usage: "list running jobs", Description: "weir list -a --json",
		Flags:  []cli.Flag{switchFlag("all", "list ended jobs too", "a")},
		Action: w.action(0, 0, (*invocation).list),
	}
}

func (in *invocation) list() error {
	recorded, err := in.home.Jobs()
	if err != nil {
		fmt.Fprintln(os.Stderr, "warning:", printable(err.Error()))
	}
	listed := []node.Status{}
	for _, job := range recorded {
		if !in.Bool("all") && job.State.Ended() {
			continue
		}
		if job = in.current(job); in.Bool("all") || !job.State.Ended() {
			listed = append(listed, job)
		}
	}
	if in.Bool("json") {
		return printJSON(listed)
	}
	if len(listed) == 0 {
		fmt.Fprintln(os.Stderr, "no jobs")
		return nil
	}
	rows := [][]string{{"ID", "NAME", "STATE", "PARALLELISM", "RECORDS IN", "RESTARTS", "LAST CHECKPOINT", "NOTE"}}
	for _, job := range listed {
		last := "none"
		if job.LastCheckpoint != nil {
			last = humanize.Time(job.LastCheckpoint.Time)
		}
		rows = append(rows, []string{
			job.ID, job.Name, string(job.State), strconv.Itoa(job.Parallelism), strconv.FormatUint(job.RecordsIn, 10),
			strconv.Itoa(job.Restarts), last, trouble(job),
		})
	}
	return printTable(rows)
}

// A supervisor has settleLimit to answer or to prove dead, and is asked every settlePause.
const (
	settleLimit = 2 * time.Second
	settlePause = 10 * time.Millisecond
)

// current asks a live job's supervisor for its status, until that answers or the record says that
// the job has ended. One look at each is too few: a killed process loses its socket before its lock.
func (in *invocation) current(job node.Status) node.Status {
	asking, cancel := context.WithTimeout(context.Background(), settleLimit)
	defer cancel()
	for !job.State.Ended() && asking.Err() == nil {
		if live, err := in.client(job).Status(asking); err == nil {
			return live
		}
		reread, err := in.home.Find(job.ID)
		if err != nil {
			break // it has been removed
		}
		if job = reread; !job.State.Ended() {
			time.Sleep(settlePause)
		}
	}
	looking, cancel := context.WithTimeout(context.Background(), settleLimit)
	defer cancel()
	job.FindCheckpoint(looking)
	return job
}

func (in *invocation) client(job node.Status) *api.Client {
	return api.NewClient(in.home.Socket(job.ID), job.ID)
}

func trouble(job node.Status) string {
	note := job.Error
	switch {
	case job.Probation:
		note = fmt.Sprintf("version %d is on probation", job.Version)
	case job.State == node.Running && job.CheckpointError != "":
		note = "checkpoints are failing: " + job.CheckpointError
	case job.State == node.Running && note != "":
		note = "last restart: " + note
	case note == "" && job.RecordsSkipped > 0:
		note = fmt.Sprintf("%d records skipped", job.RecordsSkipped)
	}
	headline, _, _ := strings.Cut(note, "\n")
	return headline
}
