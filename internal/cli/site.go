package cli

import (
	"context"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/node"
	"github.com/weir-io/weir/savepoint/objstorage"
	"github.com/weir-io/weir/savepoint/plan"
)

// site is where a command's jobs are: in this user's home, or at an address.
type site interface {
	list(ctx context.Context, wanted func(node.Status) bool) ([]node.Status, error)
	// find takes an id, a prefix or a name, and returns the job as it is now.
	find(ctx context.Context, reference string) (node.Status, error)
	// client reaches a job that has not ended.
	client(id string) *api.Client
	// detail takes what find returned.
	detail(ctx context.Context, job node.Status) (node.Detail, error)
	log(ctx context.Context, id, after string) (node.LogPage, error)
	history(ctx context.Context, id string) (node.History, error)
	remove(ctx context.Context, id string) error

	// plugin has a file judged by the weir that is to load it, and returns what to call it there.
	plugin(ctx context.Context, file string) (string, error)
	dryRun(ctx context.Context, spec node.Spec) (_ *plan.Plan, from string, _ error)
	// detach and attach return once the job is running.
	detach(ctx context.Context, spec node.Spec, listen api.Endpoint) (id string, _ error)
	attach(ctx context.Context, spec node.Spec, listen api.Endpoint) (attended, error)
	upgrade(ctx context.Context, job node.Status, request node.UpgradeRequest, listen api.Endpoint) (node.Upgraded, error)

	inspect(ctx context.Context, at objstorage.Location, verify bool) (api.Inspection, error)
	dispose(ctx context.Context, at objstorage.Location) error
}

const addressVariable = "WEIR_ADDRESS"

func addressFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "address", Aliases: []string{"m", "jobmanager"}, DefaultText: "$" + addressVariable,
		Usage: "act on the cluster at `ADDR`: HOST:PORT, or https://HOST:PORT",
	}
}

func (in *invocation) address() string {
	if in.IsSet("address") {
		return in.String("address")
	}
	return os.Getenv(addressVariable)
}

// jobAction makes the action of a command that has the addressFlag.
func (w Weir) jobAction(least, most int, do func(*invocation) error) cli.ActionFunc {
	return w.action(least, most, func(in *invocation) error {
		if in.site = w.local(in.home); in.IsSet("address") || in.address() != "" { // -m "$UNSET" must not mean this machine
			server, err := api.Dial(in.address(), in.home)
			if err != nil {
				return err
			}
			in.site = remote{server}
		}
		return do(in)
	})
}

// namedJob returns the job that the first argument names.
func (in *invocation) namedJob() (node.Status, error) {
	return in.site.find(in.Context.Context, in.Args().First())
}
