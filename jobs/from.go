package jobs

import (
	"context"
	"fmt"

	"github.com/weir-io/weir/internal/codec"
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

// Rate limits a source to so many records a second, over all its subtasks. 0 is no limit.
func Rate(perSecond int) SourceOption {
	return SourceOption{func(o *sourceOptions) { o.rate = perSecond }}
}

// SkipMalformed has a source count the records that it cannot use, and go on.
// Otherwise the first one fails the job, unless the job consumes its Rejects.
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
	return outputOf[T](j.add(&graph.Node{
		Identity: id, Role: graph.Source, Stateful: true, Sides: []operator.Side{sideOfType[Rejected](operator.RejectedSide)},
		States: []operator.Stored{{Name: operator.SplitsState, Kind: operator.SplitsKind, Value: positions.Schema()}},
		Spec: &operator.Source[T, Rejected]{
			Splitter: source, Output: codecFor[T](j, id, "records"), Pace: operator.Pace{PerSecond: o.rate},
			Skip: o.skip, AsRejected: func(r operator.Rejected) Rejected { return Rejected(r) },
			Open: func(env *operator.Env) (operator.Reader[T], error) {
				reader, err := source.Open(env.Context, taskOf(env, uid))
				return &encodingReader[T, P]{Reader: reader, positions: positions}, err
			},
		},
	}))
}

// encodingReader hides the type of a reader's positions from the engine.
type encodingReader[T, P any] struct {
	Reader[T, P]
	positions *codec.Codec[P]
	batch     Batch[T, P]
}

func (r *encodingReader[T, P]) Add(ctx context.Context, id string, position []byte) error {
	split := Split[P]{ID: id, Restored: position != nil}
	if split.Restored {
		if err := r.positions.Decode(position, &split.Position); err != nil {
			return Permanent(fmt.Errorf("position of split %q: %w", id, err))
		}
	}
	return r.Reader.Add(ctx, split)
}

func (r *encodingReader[T, P]) Read(ctx context.Context, limit int, b *operator.SourceBatch[T]) error {
	r.batch = Batch[T, P]{Limit: limit, Records: b.Records}
	if err := r.Reader.Read(ctx, &r.batch); err != nil {
		return err
	}
	position, err := r.positions.Append([]byte{}, &r.batch.Position)
	*b = operator.SourceBatch[T]{Split: r.batch.Split, Records: r.batch.Records, Position: position, Finished: r.batch.Finished, Backlog: r.batch.Backlog}
	for _, rejected := range r.batch.Rejected {
		b.Rejected = append(b.Rejected, operator.Rejected(rejected))
	}
	return Permanent(err)
}
