package cli

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/fault"
)

func (w Weir) initCommand() *cli.Command {
	return &cli.Command{
		Name: "init", Usage: "write a new job, as a Go module with a test", ArgsUsage: "DIR", Description: "weir init myjob",
		Action: w.action(1, 1, func(in *invocation) error {
			dir, err := filepath.Abs(in.Args().First())
			if err == nil {
				err = in.plugins().Init(in.Args().First())
			}
			if err != nil {
				return err
			}
			return acknowledge(in, api.Saved{Path: dir}, fmt.Sprintf("wrote a job in %s; give that folder to \"weir run\" to build and run it", dir))
		}),
	}
}

func (w Weir) buildCommand() *cli.Command {
	return &cli.Command{
		Name: "build", Usage: "build a job's folder into a plugin that this weir loads", ArgsUsage: "DIR", Description: "weir build -o myjob.so ./myjob",
		Flags: []cli.Flag{&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write the plugin to `FILE`", DefaultText: "the folder's name, with .so"}},
		Action: w.action(1, 1, func(in *invocation) error {
			dir, err := filepath.Abs(in.Args().First())
			if err != nil {
				return err
			}
			out := in.String("output")
			if out == "" {
				out = filepath.Base(dir) + ".so"
			}
			if out, err = filepath.Abs(out); err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(in.Context.Context, os.Interrupt, syscall.SIGTERM)
			defer stop()
			built := showBusy("building " + in.Args().First())
			err = in.plugins().Build(ctx, in.Args().First(), out, stderr)
			built()
			if err != nil {
				return fault.BuildFailed.Wrap(err)
			}
			return report(in, api.Saved{Path: out}, out)
		}),
	}
}
