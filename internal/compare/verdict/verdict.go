// Package verdict finds what differs between the results and the states that the two sides of a comparison have left. It
// runs in the new side's worker, since it may call that job's migrations. It is part of the engine and offered to no other program.
//
// Its memory is bounded: it streams states, and sorts results on disk.
package verdict

import (
	"context"
	"slices"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// Case is two sides that have finished.
type Case struct {
	Old, New *wire.Outcome
	// Graph is the new side's.
	Graph *graph.Graph
	// Drop is what the user has given up of the old side's state.
	Drop     []string
	Resolver objstorage.Resolver
}

// The two sides, as indexes.
const (
	oldSide = 0
	newSide = 1
)

// judge is a Case whose folders are known.
type judge struct {
	Case
	ctx      context.Context
	outcomes [2]*wire.Outcome
	folders  [2]objstorage.Location
}

// Judge returns a comparison with its sinks, its states, and whether they are the same.
func Judge(ctx context.Context, c Case) (_ *job.Comparison, err error) {
	j := &judge{Case: c, ctx: ctx, outcomes: [2]*wire.Outcome{c.Old, c.New}}
	for side, outcome := range j.outcomes {
		if j.folders[side], err = c.Resolver.Parse(outcome.Folder); err != nil {
			return nil, err
		}
	}
	result := new(job.Comparison)
	if result.Sinks, err = j.compareSinks(); err != nil {
		return nil, err
	}
	if result.States, err = j.compareStates(); err != nil {
		return nil, err
	}
	if !j.inputHasEnded() {
		result.Notes = []string{"windows and timers that were still open are compared only as state, since the old code fails at the end of input: " + c.Old.EndError}
	}
	keysDiffer := func(s job.StateComparison) bool { return s.DifferingKeys > 0 }
	result.Same = !slices.ContainsFunc(result.Sinks, job.SinkComparison.Differs) && !slices.ContainsFunc(result.States, keysDiffer)
	return result, nil
}

// inputHasEnded reports whether the results of the end of input count. A job that is never meant to end may fail there.
func (j *judge) inputHasEnded() bool { return j.Old.EndError == "" }

func (j *judge) scratch() string { return j.New.Folder }
