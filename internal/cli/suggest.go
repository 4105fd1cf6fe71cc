package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"
)

// suggestion returns a further line for an error, with the name that a word most likely was, or "" if none is near.
func suggestion(word string, names []string) string {
	const longestWord = 100
	bare := func(text string) string { return strings.ToLower(strings.TrimLeft(text, "-")) }
	typed := bare(word)
	if len(typed) < 2 || len(typed) > longestWord {
		return ""
	}
	best, least := "", min(len(typed)/2, 2)+1
	for _, name := range names {
		edits := smetrics.WagnerFischer(typed, bare(name), 1, 1, 1)
		if len(typed) >= 3 && strings.HasPrefix(bare(name), typed) {
			edits = min(edits, 1)
		}
		if edits < least && len(bare(name)) > 1 {
			best, least = name, edits
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("\nDid you mean %q?", best)
}

func commandNames(commands []*cli.Command) (names []string) {
	for _, command := range commands {
		names = append(names, command.Name)
	}
	return names
}

func flagNames(command *cli.Command) (names []string) {
	for _, flag := range command.Flags {
		for _, name := range flag.Names() {
			names = append(names, dashed(name))
		}
	}
	return names
}

// flagSuggestion takes an error of package flag.
func flagSuggestion(command *cli.Command, err error) string {
	if name, undefined := strings.CutPrefix(err.Error(), undefinedFlag); undefined {
		return suggestion(name, flagNames(command))
	}
	return ""
}
