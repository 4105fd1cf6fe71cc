package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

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
// looks for them. It also returns those flags. For run, upgrade and compare, all that follows the job is the job's.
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
			positional = append(positional, rest[1:]...)
			rest = rest[:1]
		case len(arg) > 1 && arg[0] == '-':
			if isSwitch("h", "help")(arg) {
				return append(named(), arg), nil // urfave/cli would take the arguments for a topic
			}
			flags = append(flags, arg)
			if takesValue(command, strings.TrimLeft(arg, "-")) {
				if rest = rest[1:]; len(rest) == 0 {
					return append(named(), flags...), flags // so that the missing value is reported
				}
				flags = append(flags, rest[0])
			}
		case jobBegins(command, len(positional)):
			positional = append(positional, rest...)
			rest = rest[:1]
		default:
			positional = append(positional, arg)
		}
	}
	words := named()
	return slices.Concat(words, flags, []string{"--"}, positional), flags
}

// jobBegins reports whether a command's argument, counted from 0, is a JOB.
func jobBegins(command *cli.Command, argument int) bool {
	return command.Name == "run" && argument == 0 || (command.Name == "upgrade" || command.Name == "compare") && argument == 1
}

func takesValue(command *cli.Command, name string) bool {
	return slices.ContainsFunc(command.Flags, func(f cli.Flag) bool {
		_, isBool := f.(*cli.BoolFlag)
		return !isBool && slices.Contains(f.Names(), name)
	}) || slices.ContainsFunc(command.Subcommands, func(sub *cli.Command) bool { return takesValue(sub, name) })
}
