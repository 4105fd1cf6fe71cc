package jobs

import (
	"fmt"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
)

// SourceOption changes how a source is read.
type SourceOption struct {
	apply func(*sourceOptions)
}

type sourceOptions struct {
	rate int
	skip bool
}

// Rate limits a source to a number of records a second, across all its subtasks. 0 means no limit.
func Rate(perSecond int) SourceOption {
	return SourceOption{func(o *sourceOptions) { o.rate = perSecond }}
}

// SkipMalformed makes a source count and skip the records that it cannot use. Otherwise the first one fails the job,
// unless the job consumes its Rejects.
func SkipMalformed(on bool) SourceOption {
	return SourceOption{func(o *sourceOptions) { o.skip = on }}
}

// From reads a source. The positions of its splits are saved under uid.
func From[T, P any](j *Job, uid string, source Source[T, P], options ...SourceOption) Stream[T] {
	id := operator.Identity{UID: uid, Name: uid}
	var o sourceOptions
	for _, option := range options {
		option.apply(&o)
	}
	if o.rate < 0 {
		j.Refuse(fmt.Errorf("%s: the rate, %d, is negative", id, o.rate))
	}
	positions := codecFor[P](j, id, "positions")
	state := operator.Stored{Name: operator.SplitsState, Kind: operator.SplitsKind, Value: positions.Schema()}
	enumerator := encodingEnumerator[T, P]{Source: source, positions: positions}
	if topical, ok := source.(Topical[P]); ok {
		state.Topics = topical.Topics()
		enumerator.topical = topical
	}
	var watermarks operator.Watermarks
	if clocked, ok := source.(Clocked); ok {
		watermarks.MaxAhead = j.millis("the limit on times ahead of the clock", clocked.MaxAhead(), true)
	}
	return outputOf[T](j.add(&graph.Node{
		Identity: id, Role: graph.Source, Stateful: true, States: []operator.Stored{state},
		Sides: []operator.Side{sideOfType[Rejected](operator.RejectedSide)},
		Spec: &operator.Source[T, Rejected]{
			SplitEnumerator: enumerator, Output: codecFor[T](j, id, "records"), Rate: operator.RateLimiter{PerSecond: o.rate},
			Watermarks: watermarks, Skip: o.skip, AsRejected: func(r operator.Rejected) Rejected { return Rejected(r) },
			Open: func(env *operator.Env) (operator.Reader[T], error) {
				task := taskOf(env, uid)
				task.source = env
				task.Aligned = env.IsAligned()
				reader, err := source.Open(env.Context, task)
				return &encodingReader[T, P]{Reader: reader, positions: positions}, err
			},
		},
	}))
}
