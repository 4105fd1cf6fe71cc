package operator

import "context"

// Tracker is a jobs.Tracker, with positions encoded.
type Tracker func(ctx context.Context, forgotten []string) (SplitChanges, error)

// SplitChanges is a jobs.Changes, with positions encoded.
type SplitChanges struct {
	Addresses, Starts map[string][]byte
	More              bool
}

// Locator is a Reader that can be told where a split is.
type Locator interface {
	Locate(split string, address []byte) error
}
