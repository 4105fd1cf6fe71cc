package cli

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/job"
)

func (w Weir) resumeCommand() *cli.Command {
	return &cli.Command{
		Name: "resume", Usage: "start a job that has ended or keeps restarting again, from its newest checkpoint", ArgsUsage: "ID",
		Description: "The job keeps its id, code, arguments and settings, and runs in the background. --listen and --allow-duplicates must be given again.\n" +
			"This returns after its first checkpoint. If it fails before that, it stays as it was.\n\n" +
			"weir resume --skip events:a.csv:4 totals",
		Flags:  slices.Concat(restoreFlags(), []cli.Flag{addressFlag()}, jobListenFlags()),
		Action: w.jobAction(1, 1, (*invocation).resume),
	}
}

func (in *invocation) resume() error {
	request, err := in.upgradeRequest(job.ByResume, nil)
	if err != nil {
		return err
	}
	listen, err := in.jobEndpoint()
	if err != nil {
		return err
	}
	return in.change(request, "", listen)
}
