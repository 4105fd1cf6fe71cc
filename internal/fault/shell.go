package fault

import (
	"regexp"
	"strings"
)

var bareWord = regexp.MustCompile(`^[\pL\pN_./:=@%+,-]+$`)

// ShellWord quotes users' text, if need be, for a command that an error suggests.
func ShellWord(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	return ShellQuoted(text)
}

// ShellQuoted is ShellWord with quotes around any text.
func ShellQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// DropFlag returns the --drop flag for a part of an operator's state.
func DropFlag(uid, part string) string { return "--drop " + ShellWord(uid+"/"+part) }
