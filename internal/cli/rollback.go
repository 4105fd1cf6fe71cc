package cli

import (
	"math"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/job"
)

func (w Weir) rollbackCommand() *cli.Command {
	return &cli.Command{
		Name: "rollback", Usage: "go back to the code and arguments of an earlier version", ArgsUsage: "ID [-- job arguments]",
		Description: "It is an upgrade to the job's own copy of that code, so it makes a new version, and a second rollback undoes the first.\n" +
			"The state stays as it is, unless --rewind or -s takes it back too. Job arguments override that version's by name.\n\n" +
			"weir rollback --rewind totals -- --output mended/",
		Flags: slices.Concat([]cli.Flag{
			&cli.IntFlag{Name: "to", Usage: "go back to version `N` of \"weir history\"", DefaultText: "the last with other code or arguments"},
			switchFlag("rewind", "also go back to the savepoint with which that version ended, and read all records since again"),
			probationFlag("watch the new code"), addressFlag(),
		}, restoreFlags()),
		Action: w.jobAction(1, math.MaxInt, (*invocation).rollback),
	}
}

func (in *invocation) rollback() error {
	request, err := in.upgradeRequest(job.ByRollback, in.Args().Tail())
	switch {
	case err != nil:
		return err
	case len(request.Args) > 0 && !strings.HasPrefix(request.Args[0], "-"):
		return usage("rollback takes one job, and no code; choose a version with --to N, or give code to \"weir upgrade\"")
	case in.IsSet("to") && request.To == 0:
		return usage("--to must be a version's number, and those begin at 1")
	}
	return in.change(request, "", api.Endpoint{})
}
