package jobs

import (
	"context"
	"errors"

	"github.com/weir-io/weir/internal/operator"
)

// Tracked is a Source whose splits move, as a file does when it is renamed, so that an id
// alone does not say where a split is. weir calls Track in place of Splits. The source's
// readers must be Locators.
type Tracked[P any] interface {
	// Track is called in the first worker when an attempt starts. saved has the positions that
	// the attempt restores, under the source's uid. ctx ends with the attempt.
	Track(ctx context.Context, uid string, saved map[string]P) (Tracker[P], error)
}

// Tracker follows the splits of a Tracked source through one attempt.
type Tracker[P any] interface {
	// Changes says what has happened since the last call. The first call gives the address of
	// every split, the saved ones too. It is called again for as long as it reports More: several times
	// a second, or once a second if nothing has changed for a while. forgotten has the splits that
	// readers have given up with Batch.Forget.
	Changes(ctx context.Context, forgotten []string) (Changes[P], error)
}

// Changes is what a Tracker has found.
type Changes[P any] struct {
	// Addresses says where splits are now, by id, in any form that the source's readers
	// understand. An id that the job does not have is a new split.
	Addresses map[string][]byte
	// Starts may give new splits a position, in the first call only. weir takes a checkpoint of them at once.
	Starts map[string]P
	// More says that there may be further changes.
	More bool
}

// Locator is a Reader of a Tracked source.
type Locator interface {
	// Locate gives a split's address. It is called before Add, and again when the address has changed. A busy reader
	// gets only the newest.
	Locate(id string, address []byte) error
}

func (s encodingEnumerator[T, P]) Track(ctx context.Context, uid string, saved []operator.Item) (operator.Tracker, error) {
	tracked, ok := s.Source.(Tracked[P])
	if !ok {
		return nil, nil
	}
	positions, err := decodePositions(s.positions, saved)
	if err != nil {
		return nil, err
	}
	tracker, err := tracked.Track(ctx, uid, positions)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, forgotten []string) (operator.SplitChanges, error) {
		changes, err := tracker.Changes(ctx, forgotten)
		if err != nil {
			return operator.SplitChanges{}, err
		}
		starts, err := s.encode(changes.Starts)
		return operator.SplitChanges{Addresses: changes.Addresses, Starts: starts, More: changes.More}, err
	}, nil
}

func (r *encodingReader[T, P]) Locate(id string, address []byte) error {
	locator, ok := r.Reader.(Locator)
	if !ok {
		return Permanent(errors.New("the source has a Track method, so its reader needs a Locate method"))
	}
	return locator.Locate(id, address)
}
