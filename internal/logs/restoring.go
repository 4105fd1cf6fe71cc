package logs

import (
	"fmt"
)

// Restoring is how far a restore has come. It travels with the log, which is all that
// whoever starts a job hears of it until it runs, but it is not kept in the log's file.
type Restoring struct {
	Entries uint64 `json:"entries"`
	Of      uint64 `json:"of"`
}

// Entry returns the entry that carries it.
func (r Restoring) Entry() Entry {
	e := Said(Info, fmt.Sprintf("restored %d of %d entries", r.Entries, r.Of))
	e.Restoring = &r
	return e
}
