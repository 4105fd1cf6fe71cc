package logs

import (
	"fmt"
	"strings"
)

// Restoring is how far a restore has come. It travels with the log, which is all that
// whoever starts a job hears of it until it runs, but it is not kept in the log's file.
type Restoring struct {
	Entries uint64 `json:"entries"`
	Of      uint64 `json:"of"`
}

// Entry returns the entry that carries it.
func (r Restoring) Entry() Entry {
	e := Said(Info, r.String())
	e.Restoring = &r
	return e
}

const restoringFormat = "restored %d of %d entries"

func (r Restoring) String() string { return fmt.Sprintf(restoringFormat, r.Entries, r.Of) }

// ParseRestoring reads what String wrote, for a command that hears the log as lines of text.
func ParseRestoring(line string) (r Restoring, ok bool) {
	if !strings.HasPrefix(line, "restored ") {
		return r, false
	}
	_, err := fmt.Sscanf(line, restoringFormat, &r.Entries, &r.Of)
	return r, err == nil && r.String() == line
}
