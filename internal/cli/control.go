package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/savepoint/objstorage"
)

func formatFlag() cli.Flag {
	return &cli.StringFlag{Name: "format", Aliases: []string{"type"}, Value: "canonical", Usage: "write a `canonical|native` savepoint; a native one links to the job's files where it can"}
}

func (w Weir) savepointCommand() *cli.Command {
	return &cli.Command{
		Name: "savepoint", Usage: "take a savepoint while the job runs on, or delete one", ArgsUsage: "ID [DIR] | --dispose PATH",
		Description: "weir savepoint user-totals savepoints/",
		Flags:       []cli.Flag{formatFlag(), switchFlag("dispose", "delete the savepoint at PATH, and nothing else", "d"), addressFlag()},
		Action: w.jobAction(1, 2, func(in *invocation) error {
			if in.Bool("dispose") {
				return in.dispose()
			}
			return in.savepoint(in.Args().Get(1), in.NArg() == 2, false)
		}),
	}
}

func (w Weir) stopCommand() *cli.Command {
	return &cli.Command{
		Name: "stop", Usage: "take a savepoint, commit the output, and end the job", ArgsUsage: "ID",
		Description: "If the savepoint fails, the job runs on.\n\nweir stop --savepointPath savepoints/ user-totals",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "savepointPath", Aliases: []string{"p"}, Usage: "make the savepoint in `DIR`", DefaultText: "the job's --savepoint-dir"},
			switchFlag("drain", "first end the input, so that every window and timer fires; restoring then needs --allow-drained", "d"),
			formatFlag(), addressFlag(),
		},
		Action: w.jobAction(1, 1, func(in *invocation) error {
			return in.savepoint(in.String("savepointPath"), in.IsSet("savepointPath"), true)
		}),
	}
}

func (in *invocation) savepoint(folder string, folderGiven, stop bool) error {
	format := strings.ToLower(in.String("format"))
	if format != "canonical" && format != "native" {
		return usage("--format must be canonical or native")
	}
	request := job.SavepointRequest{Native: format == "native", Stop: stop, Drain: stop && in.Bool("drain")}
	if folderGiven {
		location, err := objstorage.Parse(folder)
		if err != nil {
			return fault.Usage.Wrap(err)
		}
		request.Folder = location.String()
	}
	j, err := in.namedJob()
	if err != nil {
		return err
	}
	if !j.State.Ended() {
		var saved api.Saved
		client := in.site.client(j.ID)
		taken := showSavepoint(client.Detail)
		saved, err = client.Savepoint(in.Context.Context, request)
		taken()
		if err == nil {
			return report(in, saved, saved.Path)
		}
		var unknown error
		if j, unknown = in.site.find(in.Context.Context, j.ID); unknown != nil {
			return err
		}
	}
	return whyNoSavepoint(j, err)
}

// whyNoSavepoint adds to the error, which is nil if the job had ended before, how the job now is.
func whyNoSavepoint(j job.Status, err error) error {
	switch {
	case j.State.Ended() && j.LastCheckpoint != nil:
		return fault.WrongState.Wrap(errors.Join(err, fmt.Errorf("job %s is %s; its last checkpoint is %s", j.ID, j.State, j.LastCheckpoint.Path)))
	case j.State.Ended():
		return fault.WrongState.Wrap(errors.Join(err, fmt.Errorf("job %s is %s, and completed no checkpoint", j.ID, j.State)))
	case j.Phase == job.Recovering && j.Error != "":
		return fmt.Errorf("%w\nIt is restarting because of this: %s\n\"weir cancel %s\" ends it, and keeps its checkpoints", err, headline(j.Error), j.ID)
	}
	return fmt.Errorf("%w\nThe job is %s", err, j.State)
}

func (in *invocation) dispose() error {
	if in.NArg() != 1 {
		return usage("usage: weir savepoint --dispose PATH")
	}
	location, err := objstorage.Parse(in.Args().First())
	if err != nil {
		return fault.Usage.Wrap(err)
	}
	if err := in.site.dispose(in.Context.Context, location); err != nil {
		return err
	}
	return acknowledge(in, api.Saved{Path: location.String()}, "deleted "+location.String())
}

func (w Weir) cancelCommand() *cli.Command {
	return &cli.Command{
		Name: "cancel", Usage: "end a job with no savepoint; its checkpoints are kept", ArgsUsage: "ID", Description: "weir cancel 3fa8",
		Flags: []cli.Flag{addressFlag()},
		Action: w.jobAction(1, 1, func(in *invocation) error {
			j, err := in.namedJob()
			if err != nil {
				return err
			}
			if err := in.cancel(j); err != nil {
				return err
			}
			return acknowledge(in, api.Identified{ID: j.ID}, "cancelled "+j.ID)
		}),
	}
}

// cancel lets the job's end count for more than an answer that was lost.
func (in *invocation) cancel(j job.Status) error {
	if !active(j) {
		return api.CheckCancelled(j)
	}
	err := in.site.client(j.ID).Cancel(in.Context.Context)
	if err != nil {
		if j, unknown := in.site.find(in.Context.Context, j.ID); unknown == nil && !active(j) {
			return api.CheckCancelled(j)
		}
	}
	return err
}

func (w Weir) rmCommand() *cli.Command {
	return &cli.Command{
		Name: "rm", Usage: "delete an ended job's record, log and checkpoints, but no savepoint", ArgsUsage: "ID", Description: "weir rm 3fa8",
		Flags: []cli.Flag{addressFlag()},
		Action: w.jobAction(1, 1, func(in *invocation) error {
			j, err := in.namedJob()
			if err == nil {
				err = in.site.remove(in.Context.Context, j.ID)
			}
			if err != nil {
				return err
			}
			return acknowledge(in, api.Identified{ID: j.ID}, "removed "+j.ID)
		}),
	}
}

// acknowledge ends a command that has no result but that it was done.
func acknowledge[T any](in *invocation, subject T, line string) error {
	if in.Bool("json") {
		return printJSON(subject)
	}
	tell(line)
	return nil
}
