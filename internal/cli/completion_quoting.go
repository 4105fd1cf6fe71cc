package cli

import (
	"regexp"
	"strings"
)

// shellWords undoes a line's quoting and expands nothing. The last word may be "", or within an open quote.
func shellWords(line string) (words []string, quote rune) {
	var word strings.Builder
	var begun, escaped bool
	for _, r := range line {
		switch {
		case escaped:
			escaped = false
			if quote == '"' && !strings.ContainsRune("\"\\$`", r) {
				word.WriteByte('\\')
			}
			word.WriteRune(r)
		case r == '\\' && quote != '\'':
			begun = true
			escaped = true
		case r == quote:
			quote = 0
		case quote == 0 && (r == '\'' || r == '"'):
			begun = true
			quote = r
		case quote != 0 || r != ' ' && r != '\t' && r != '\n':
			begun = true
			word.WriteRune(r)
		case begun:
			words = append(words, word.String())
			begun = false
			word.Reset()
		}
	}
	return append(words, word.String()), quote
}

var specialToBash = regexp.MustCompile(`[^\w./:=@%+,\x{80}-\x{10ffff}-]`)

// quoteForBash makes text mean itself on a command line, where a quote may be open.
func quoteForBash(text string, quote rune) string {
	switch quote {
	case '\'':
		text = strings.ReplaceAll(text, `'`, `'\''`)
	case '"':
		text = strings.NewReplacer(`"`, `\"`, `\`, `\\`, `$`, `\$`, "`", "\\`", `!`, `"\!"`).Replace(text)
	default:
		return specialToBash.ReplaceAllString(text, `\$0`)
	}
	// Readline takes a quote at either end for the one that opens or closes the word.
	if strings.HasPrefix(text, string(quote)) {
		text = string(quote) + text
	}
	if strings.HasSuffix(text, string(quote)) {
		text += string(quote)
	}
	return text
}
