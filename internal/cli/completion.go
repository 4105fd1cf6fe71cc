package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/jobstore"
)

// completeCommand is the argument with which the scripts ask for candidates: weir _complete LINE [WORD].
// LINE ends at the cursor. Bash also gives the WORD that it will replace, and gets the candidates quoted.
const completeCommand = "_complete"

// completePatience is how long a key press waits for a cluster.
const completePatience = 3 * time.Second

// completionScripts expand nothing that weir prints, and fall back on file names.
var completionScripts = map[string]string{
	"bash": `_weir() {
	local candidate
	COMPREPLY=()
	while IFS= read -r candidate; do
		COMPREPLY+=("$candidate")
	done < <("${1/#\~\//$HOME/}" _complete "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)
}
complete -o default -F _weir weir
`,
	"zsh": `#compdef weir
_weir() {
	local -a candidates
	candidates=(${(f)"$("${${(Q)words[1]}/#\~\//$HOME/}" _complete "${(j: :)words[1,CURRENT-1]} ${(q)${(Q)PREFIX}}" 2>/dev/null)"})
	compadd -a candidates || _files
}
if [[ $funcstack[1] == _weir ]]; then _weir "$@"; else compdef _weir weir; fi
`,
	"fish": `function __weir_complete
	set -l words (commandline -opc)
	set -l weir (string replace -r '^~/' $HOME/ -- $words[1])
	set -l candidates ($weir _complete (commandline -cp | string collect) 2>/dev/null)
	if set -q candidates[1]
		printf '%s\n' $candidates
	else
		__fish_complete_path (commandline -ct)
	end
end
complete -c weir -f -a '(__weir_complete)'
`,
}

func (w Weir) completionCommand() *cli.Command {
	return &cli.Command{
		Name: "completion", Usage: "print a script that completes commands, flags and jobs in a shell", ArgsUsage: "bash|zsh|fish",
		Description: "To have it in every shell, put `source <(weir completion bash)` in ~/.bashrc, or the same for zsh in ~/.zshrc, after compinit.\n\n" +
			"weir completion fish > ~/.config/fish/completions/weir.fish",
		Action: w.homelessAction(1, 1, func(in *invocation) error {
			script, known := completionScripts[in.Args().First()]
			if !known {
				return usage("there is no completion for %q; choose bash, zsh or fish", in.Args().First())
			}
			_, err := fmt.Print(script)
			return err
		}),
	}
}

// complete prints a candidate on each line.
func (w Weir) complete(line string, bashWord ...string) {
	words, quote := shellWords(line)
	current := words[len(words)-1]
	for _, candidate := range w.candidates(words[min(1, len(words)-1):len(words)-1], current) {
		if !strings.HasPrefix(candidate, current) || escape(candidate, "") != candidate {
			continue
		}
		if len(bashWord) > 0 { // it breaks words at : and = too, and at an open quote
			kept, _ := shellWords(strings.TrimSuffix(line, bashWord[0]))
			candidate = quoteForBash(strings.TrimPrefix(candidate, kept[len(kept)-1]), quote)
		}
		fmt.Println(candidate)
	}
}

// candidates returns what may follow some words, of which the first is the command.
func (w Weir) candidates(words []string, current string) []string {
	app := w.app()
	if len(words) == 0 || len(words) == 1 && words[0] == "help" {
		return commandNames(app.Commands)
	}
	command := app.Command(words[0])
	if command == nil {
		return nil
	}
	var positional []string
	address := os.Getenv(addressVariable)
	for rest := words[1:]; len(rest) > 0 && !jobBegins(command, len(positional)-1); rest = rest[1:] {
		name, value, joined := strings.Cut(strings.TrimLeft(rest[0], "-"), "=")
		switch {
		case len(positional) == 0 && command.Command(rest[0]) != nil:
			command = command.Command(rest[0])
		case !strings.HasPrefix(rest[0], "-") || rest[0] == "-":
			positional = append(positional, rest[0])
		case !joined && takesValue(command, name):
			if rest = rest[1:]; len(rest) == 0 {
				return flagChoices(command, name)
			}
			value = rest[0]
			fallthrough
		default:
			if slices.Contains(addressFlag().Names(), name) {
				address = value
			}
		}
	}
	switch name, _, joined := strings.Cut(current, "="); {
	case jobBegins(command, len(positional)-1):
		return nil
	case strings.HasPrefix(current, "-") && joined:
		choices := flagChoices(command, strings.TrimLeft(name, "-"))
		for i := range choices {
			choices[i] = name + "=" + choices[i]
		}
		return choices
	case strings.HasPrefix(current, "-"):
		return append(flagNames(command), "--help")
	case jobBegins(command, len(positional)):
		return strings.Split(w.jobNames(), ", ")
	case len(positional) > 0:
		return nil
	case strings.HasPrefix(strings.TrimPrefix(command.ArgsUsage, "["), "ID"):
		return jobReferences(address, command.Name)
	case command.Name == "completion":
		return slices.Sorted(maps.Keys(completionScripts))
	case command.Name == "bench":
		return strings.Split(workloadNames(), ", ")
	case command.Name == "nodes":
		return []string{"remove"}
	}
	return commandNames(command.Subcommands)
}

// choicesInUsage finds a placeholder such as `badger|memory`.
var choicesInUsage = regexp.MustCompile("`([a-z]+(?:\\|[a-z]+)+)`")

func flagChoices(command *cli.Command, name string) []string {
	for _, flag := range command.Flags {
		if text, is := flag.(*cli.StringFlag); is && slices.Contains(flag.Names(), name) {
			if found := choicesInUsage.FindStringSubmatch(text.Usage); found != nil {
				return strings.Split(found[1], "|")
			}
		}
	}
	return nil
}

// jobReferences returns the ids and names of the jobs that a command can act on.
func jobReferences(address, command string) (references []string) {
	home, err := jobstore.FindHome()
	if err != nil {
		return nil
	}
	var jobs []job.Status
	if address == "" {
		records, _ := home.List(context.Background())
		for _, r := range records {
			jobs = append(jobs, r.Status)
		}
	} else if server, err := api.Dial(address, home); err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), completePatience)
		defer cancel()
		jobs, _ = server.Jobs(ctx)
	}
	needsActive := slices.Contains([]string{"savepoint", "stop", "cancel", "ui"}, command)
	for _, j := range jobs {
		if active(j) && command != "rm" && command != "resume" || !active(j) && !needsActive {
			references = append(references, j.Name, j.ID)
		}
	}
	slices.Sort(references)
	return slices.Compact(references)
}
