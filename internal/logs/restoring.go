package logs

import (
	"fmt"
	"io"
	"strings"
)

// Restoring is how far a restore has come. It travels with the log, which is all that
// whoever starts a job hears of it until it runs, but it is no entry and is not kept.
type Restoring struct{ Entries, Of uint64 }

const restoringFormat = "restored %d of %d entries"

func (r Restoring) String() string { return fmt.Sprintf(restoringFormat, r.Entries, r.Of) }

// ParseRestoring reads what String wrote.
func ParseRestoring(line string) (r Restoring, ok bool) {
	if !strings.HasPrefix(line, "restored ") {
		return r, false
	}
	_, err := fmt.Sscanf(line, restoringFormat, &r.Entries, &r.Of)
	return r, err == nil && r.String() == line
}

// WriteRestoring tells a worker's supervisor of the entries that it has read since it last told.
func WriteRestoring(stderr io.Writer, more Restoring) { fmt.Fprint(stderr, mark, more, "\n") }

// CutRestoring finds what WriteRestoring wrote at the end of a line, and returns what was before it.
func CutRestoring(line string) (before string, more Restoring, found bool) {
	if at := strings.LastIndex(line, mark); at >= 0 {
		if more, found = ParseRestoring(strings.TrimSuffix(line[at+len(mark):], "\n")); found {
			return line[:at], more, true
		}
	}
	return line, more, false
}
