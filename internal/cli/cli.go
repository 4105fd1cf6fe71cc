// Package cli is weir's command line. It is part of the engine and offered to no other program.
//
// Results go to stdout, and progress and errors to stderr. The exit status is 0
// for success, 1 for a failure or refusal, and 2 for wrong usage.
package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/node"
	"github.com/weir-io/weir/internal/plugin"
	"github.com/weir-io/weir/internal/worker"
	"github.com/weir-io/weir/jobs"
	_ "github.com/weir-io/weir/jobs/avro" // plans and exports read its schemas without job code
)

// Weir is what a weir executable is made of, besides the engine.
type Weir struct {
	// Source is what plugins are compiled against.
	Source fs.FS
	// Jobs are the built-in jobs, by name.
	Jobs map[string]func(*jobs.Job)
}

// invocation is one command being carried out.
type invocation struct {
	Weir
	*cli.Context
	home node.Home
	// site is set for the commands that take -m.
	site site
}

// errReported ends a command with status 1 when it has printed all that there is to say.
var errReported = errors.New("the result says why")

// Main runs a command line, and returns its exit status.
func (w Weir) Main(args []string) int {
	switch {
	case len(args) == 2 && args[1] == node.WorkerCommand:
		worker.StartLog()
		worker.Run(w.Jobs)
		return 0
	case len(args) == 2 && args[1] == superviseCommand:
		return w.superviseDetached()
	case len(args) > 2 && args[1] == completeCommand:
		w.complete(args[2], args[3:]...)
		return 0
	}
	app := w.app()
	args, own := hoistFlags(app, args)
	var noSuchTopic error
	app.CommandNotFound = func(_ *cli.Context, name string) { noSuchTopic = notACommand(app, name) }
	err := app.Run(args)
	switch err = cmp.Or(err, noSuchTopic); {
	case err == nil:
		return 0
	case errors.Is(err, node.ErrHelp):
		fmt.Println(err)
		return 0
	case errors.Is(err, errReported):
		return 1
	}
	if complain(err); slices.ContainsFunc(own, isSwitch("json")) {
		_ = printJSON(api.FailureOf(err))
	}
	if fault.CodeOf(err) == fault.Usage {
		return 2
	}
	return 1
}

func (w Weir) app() *cli.App {
	app := &cli.App{
		Name:  "weir",
		Usage: "a stateful stream processor with savepoints that you can trust",
		Commands: []*cli.Command{
			w.runCommand(), w.listCommand(), w.statusCommand(), w.logsCommand(), w.uiCommand(),
			w.savepointCommand(), w.stopCommand(), w.upgradeCommand(), w.rescaleCommand(), w.historyCommand(),
			w.cancelCommand(), w.rmCommand(), w.nodeCommand(), w.nodesCommand(), w.inspectCommand(), w.stateCommand(), w.initCommand(), w.buildCommand(), w.benchCommand(),
			w.completionCommand(),
		},
		Action: func(c *cli.Context) error {
			if !c.Args().Present() {
				_ = cli.ShowAppHelp(c)
				return usage("no command was given")
			}
			return notACommand(c.App, c.Args().First())
		},
		OnUsageError: func(_ *cli.Context, err error, _ bool) error {
			return usage("%s; flags go after the command, and \"weir help\" lists the commands", flagProblem(err))
		},
		ExitErrHandler:            func(*cli.Context, error) {},
		DisableSliceFlagSeparator: true,
	}
	for _, command := range app.Commands {
		equip(command, "weir help "+command.Name)
		for _, sub := range command.Subcommands {
			equip(sub, "weir "+command.Name+" "+sub.Name+" --help")
		}
	}
	return app
}

// equip gives a command what they all have. Help is the command line that describes it.
func equip(command *cli.Command, help string) {
	command.HideHelpCommand = true // a job may be called "help"
	command.Flags = append(command.Flags, &cli.BoolFlag{Name: "json", Usage: "print the result, or the error, as JSON", DisableDefaultText: true})
	command.OnUsageError = func(_ *cli.Context, err error, _ bool) error {
		return usage("%s; see %q%s", flagProblem(err), help, flagSuggestion(command, err))
	}
}

// action makes the action of a command that takes from least to most arguments.
func (w Weir) action(least, most int, do func(*invocation) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if c.NArg() < least || c.NArg() > most {
			name := c.Command.Name
			if parent := c.Lineage()[1].Command; c.App.Command(parent.Name) == parent {
				name = parent.Name + " " + name
			}
			return usage("usage: weir %s %s", name, strings.TrimSpace("[flags] "+c.Command.ArgsUsage))
		}
		home, err := node.FindHome()
		if err != nil {
			return err
		}
		return do(&invocation{Weir: w, Context: c, home: home})
	}
}

func (in *invocation) plugins() *plugin.Host { return in.local(in.home).plugins }

func usage(format string, args ...any) error { return fault.Usage.Wrap(fmt.Errorf(format, args...)) }

func notACommand(app *cli.App, name string) error {
	return usage("%q is not a command; \"weir help\" lists them%s", name, suggestion(name, commandNames(app.Commands)))
}

// flagProblem spells an unknown flag as the help would.
func flagProblem(err error) string {
	if name, undefined := strings.CutPrefix(err.Error(), undefinedFlag); undefined {
		return "there is no flag " + dashed(name)
	}
	return err.Error()
}

// undefinedFlag is how package flag begins its error.
const undefinedFlag = "flag provided but not defined: -"

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

// isSwitch returns a test of whether an argument turns on a switch of one of these names.
func isSwitch(names ...string) func(arg string) bool {
	return func(arg string) bool {
		return strings.HasPrefix(arg, "-") && slices.Contains(names, strings.TrimSuffix(strings.TrimLeft(arg, "-"), "=true"))
	}
}

// hoistFlags moves a command's flags ahead of its arguments, where urfave/cli
// looks for them. It also returns those flags. For run and upgrade, all that follows the job is the job's.
func hoistFlags(app *cli.App, args []string) (hoisted, flags []string) {
	if len(args) < 2 || app.Command(args[1]) == nil {
		return args, args
	}
	command := app.Command(args[1])
	var positional []string
	// named returns the words that name the command, and takes a subcommand's out of the arguments.
	named := func() []string {
		if len(positional) == 0 || command.Command(positional[0]) == nil {
			return args[:2:2]
		}
		sub := positional[0]
		positional = positional[1:]
		return []string{args[0], args[1], sub}
	}
	for rest := args[2:]; len(rest) > 0; rest = rest[1:] {
		switch arg := rest[0]; {
		case arg == "--":
			positional, rest = append(positional, rest[1:]...), rest[:1]
		case len(arg) > 1 && arg[0] == '-':
			if isSwitch("h", "help")(arg) {
				return append(named(), arg), nil // urfave/cli would take the arguments for a topic
			}
			if flags = append(flags, arg); takesValue(command, strings.TrimLeft(arg, "-")) {
				if rest = rest[1:]; len(rest) == 0 {
					return append(named(), flags...), flags // so that the missing value is reported
				}
				flags = append(flags, rest[0])
			}
		case jobBegins(command, len(positional)):
			positional, rest = append(positional, rest...), rest[:1]
		default:
			positional = append(positional, arg)
		}
	}
	words := named()
	return slices.Concat(words, flags, []string{"--"}, positional), flags
}

// jobBegins reports whether a command's argument, counted from 0, is a JOB.
func jobBegins(command *cli.Command, argument int) bool {
	return command.Name == "run" && argument == 0 || command.Name == "upgrade" && argument == 1
}

func takesValue(command *cli.Command, name string) bool {
	return slices.ContainsFunc(command.Flags, func(f cli.Flag) bool {
		_, isBool := f.(*cli.BoolFlag)
		return !isBool && slices.Contains(f.Names(), name)
	}) || slices.ContainsFunc(command.Subcommands, func(sub *cli.Command) bool { return takesValue(sub, name) })
}

func printJSON[T any](result T) error {
	out := json.NewEncoder(os.Stdout)
	out.SetEscapeHTML(false)
	return out.Encode(result)
}

// report prints a result as JSON if that was asked for, and otherwise as a line.
func report[T any](in *invocation, result T, line string) error {
	if in.Bool("json") {
		return printJSON(result)
	}
	_, err := fmt.Println(line)
	return err
}
