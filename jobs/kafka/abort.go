package kafka

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/weir-io/weir/jobs"
)

// Abort aborts the transactions that abandoned attempts left open. It lists them repeatedly until it finds no new one,
// because a worker that has outlived its attempt may have begun its next transaction before its last was fenced.
//
// It cannot abort a transaction that the snapshot has pending. Commit has run against this cluster first, and has
// either ended such a transaction, found that it is not open here, or failed the attempt.
func (s *sink[T]) Abort(ctx context.Context, start jobs.Start) error {
	return s.cluster.use(func(c coordinator) error {
		var f fencer
		for {
			listed, err := c.listOpen(ctx)
			if err != nil {
				return fmt.Errorf("cannot list the transactions that earlier attempts left open: %w", err)
			}
			var all errgroup.Group
			all.SetLimit(16)
			for _, id := range leftovers(listed, start) {
				all.Go(func() error { return f.fence(ctx, c, id) })
			}
			if err := all.Wait(); err != nil || !f.foundNew.Swap(false) {
				return err
			}
		}
	})
}

// fencer fences the producers of transactional ids.
type fencer struct {
	fenced   sync.Map // for each id, the generation that fencing it gave
	foundNew atomic.Bool
}

// fence fences an id's producer, unless nobody has initialised the id since this fencer last did.
func (f *fencer) fence(ctx context.Context, c coordinator, id string) error {
	if given, fenced := f.fenced.Load(id); fenced {
		now, err := c.describe(ctx, id)
		if err != nil || now.generation == given {
			return err
		}
	}
	given, err := c.initialise(ctx, id)
	if err != nil {
		return err
	}
	f.fenced.Store(id, given)
	f.foundNew.Store(true)
	return nil
}

// leftovers returns the ids to fence: the open transactions of abandoned attempts, and their open copies. It adds the
// unused ids of the last attempt that opened the sink, since a surviving worker could still write to those. That
// attempt has already fenced the ones before it.
func leftovers(states map[string]string, start jobs.Start) []string {
	var chosen []string
	unused := map[string]jobs.Task{}
	lastOpened := map[string]uint64{}
	for id, state := range states {
		original, _, isCopy := strings.Cut(id, copySeparator)
		task, slot, ok := parseID(original)
		last, abandoned := start.Abandoned[task.JobID]
		if !ok || !abandoned || task.Attempt > last || task.UID != start.UID {
			continue
		}
		lastOpened[task.JobID] = max(lastOpened[task.JobID], task.Attempt)
		if state == stateOngoing {
			chosen = append(chosen, id)
		} else if !isCopy && slot != counterSlot {
			unused[id] = task
		}
	}
	for id, task := range unused {
		if task.Attempt == lastOpened[task.JobID] {
			chosen = append(chosen, id)
		}
	}
	return chosen
}
