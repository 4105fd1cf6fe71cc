package cli

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/node"
)

const asItIs = "as it is"

func (w Weir) upgradeCommand() *cli.Command {
	return &cli.Command{
		Name: "upgrade", Usage: "swap in new code or arguments, and roll back if they fail", ArgsUsage: "ID JOB [job arguments]",
		Description: "The plan is checked while the old code runs. Then the job takes a savepoint and runs the new code on probation,\n" +
			"with its output withheld. If that fails, or this command is interrupted, the old code goes on from the savepoint.\n" +
			"Job arguments override the old ones by name. A job that is not running is upgraded from its newest checkpoint.\n\n" +
			"weir upgrade --probation 1m totals ./myjob --rate 5000",
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "probation", Value: api.DefaultProbation.String(), Usage: "watch the new code for `DURATION`, and then for one checkpoint"},
			switchFlag("reset-args", "carry none of the job's old arguments over"),
			&cli.StringFlag{Name: "class", Aliases: []string{"c"}, Usage: "the plugin's entry function has this `NAME`", DefaultText: asItIs},
			addressFlag(),
		}, sizingFlags(false), restoreFlags()),
		Action: w.jobAction(2, math.MaxInt, (*invocation).upgrade),
	}
}

func (w Weir) rescaleCommand() *cli.Command {
	return &cli.Command{
		Name: "rescale", Usage: "change a job's parallelism, backend or key groups, through a savepoint", ArgsUsage: "ID",
		Description: "weir rescale -p 8 totals",
		Flags:       append(sizingFlags(false), dryRunFlag(), addressFlag()),
		Action: w.jobAction(1, 1, func(in *invocation) error {
			f := flagReader{Context: in.Context}
			request := node.UpgradeRequest{Sizing: f.sizing(), DryRun: in.Bool("dry-run")}
			if f.err == nil && request.Sizing == (node.Sizing{}) {
				f.err = errors.New("say what is to change: -p, --backend, --state-memory or --key-groups")
			}
			if f.err != nil {
				return fault.Usage.Wrap(f.err)
			}
			return in.change(request, "")
		}),
	}
}

func (in *invocation) upgrade() error {
	f := flagReader{Context: in.Context}
	request := node.UpgradeRequest{
		Entry: in.String("class"), Args: in.Args().Slice()[2:], ResetArgs: in.Bool("reset-args"),
		Sizing: f.sizing(), Restoration: f.restoration(), Probation: f.duration("probation"), DryRun: in.Bool("dry-run"),
	}
	if f.err != nil {
		return fault.Usage.Wrap(f.err)
	}
	if err := checkSendable(in.Args().Slice(), request.Consent.Drop, request.Skips); err != nil {
		return err
	}
	return in.explainMisplaced(in.change(request, in.Args().Get(1)))
}

// checkSendable refuses text that JSON would change.
func checkSendable(lists ...[]string) error {
	for _, text := range slices.Concat(lists...) {
		if !utf8.ValidString(text) {
			return usage("%q is not UTF-8, so it cannot be sent to the job's supervisor", text)
		}
	}
	return nil
}

// change carries out an upgrade to the job that is named, or with "" a rescale.
func (in *invocation) change(request node.UpgradeRequest, code string) error {
	ctx, stop := signal.NotifyContext(in.Context.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	job, err := in.site.find(ctx, in.Args().First())
	if err == nil && code != "" {
		request.Job, request.Plugin, err = in.findJob(ctx, code)
	}
	if err != nil {
		return err
	}
	changed := showStart("changing the job", false)
	result, err := in.site.upgrade(ctx, job, request)
	switch changed(); {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("interrupted; unless the new version had passed, the job goes back to the old one, as \"weir history %s\" will show", job.ID)
	case errors.Is(err, api.ErrUnreachable):
		return fmt.Errorf("%w\n\"weir history %s\" says which version the job has", err, job.ID)
	case err != nil:
		return err
	case request.DryRun:
		return in.reportPlan(result.Plan, fmt.Sprintf("the plan for version %d of job %s:", result.Version, job.ID))
	}
	return report(in, result, result.Path)
}
