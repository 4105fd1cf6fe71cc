package jobs

import (
	"context"
	"fmt"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/operator"
)

// The types here hide the type of a source's positions from the engine.

type encodingEnumerator[T, P any] struct {
	Source[T, P]
	topical   Topical[P]
	positions *codec.Codec[P]
}

func (s encodingEnumerator[T, P]) StartPositions(ctx context.Context, splits []string) (map[string][]byte, error) {
	starts, err := s.topical.Begin(ctx, splits)
	if err != nil {
		return nil, err
	}
	return s.encode(starts)
}

func (s encodingEnumerator[T, P]) encode(positions map[string]P) (encoded map[string][]byte, err error) {
	encoded = map[string][]byte{}
	for id, position := range positions {
		if encoded[id], err = s.positions.Append([]byte{}, &position); err != nil {
			return nil, Permanent(err)
		}
	}
	return encoded, nil
}

type encodingReader[T, P any] struct {
	Reader[T, P]
	positions *codec.Codec[P]
	batch     Batch[T, P]
}

func decodePosition[P any](c *codec.Codec[P], split string, encoded []byte) (position P, err error) {
	if err := c.Decode(encoded, &position); err != nil {
		return position, Permanent(fmt.Errorf("position of split %q: %w", split, err))
	}
	return position, nil
}

func decodePositions[P any](c *codec.Codec[P], splits []operator.Item) (positions map[string]P, err error) {
	positions = make(map[string]P, len(splits))
	for _, split := range splits {
		if positions[split.ID], err = decodePosition(c, split.ID, split.Value); err != nil {
			return nil, err
		}
	}
	return positions, nil
}

func (r *encodingReader[T, P]) Add(ctx context.Context, id string, position []byte) (err error) {
	split := Split[P]{ID: id, Restored: position != nil}
	if split.Restored {
		if split.Position, err = decodePosition(r.positions, id, position); err != nil {
			return err
		}
	}
	return r.Reader.Add(ctx, split)
}

func (r *encodingReader[T, P]) Read(ctx context.Context, limit int, b *operator.SourceBatch[T]) error {
	r.batch = Batch[T, P]{Limit: limit, Records: b.Records, Offsets: b.Offsets}
	read := &r.batch
	if err := r.Reader.Read(ctx, read); err != nil {
		return err
	}
	if n := len(read.Offsets); n > 0 && n != len(read.Records) {
		return Permanent(fmt.Errorf("its reader returned %d records and %d offsets", len(read.Records), n))
	}
	position, err := r.positions.Append([]byte{}, &read.Position)
	*b = operator.SourceBatch[T]{
		Split: read.Split, Records: read.Records, Offsets: read.Offsets, Position: position,
		Finished: read.Finished || read.Forget, Forget: read.Forget, Backlog: read.Backlog, More: read.More, Checkpoint: read.Checkpoint,
	}
	for _, rejected := range read.Rejected {
		b.Rejected = append(b.Rejected, operator.Rejected(rejected))
	}
	return Permanent(err)
}

func (r *encodingReader[T, P]) Listener() operator.Listener {
	listener, ok := r.Reader.(CheckpointListener[P])
	if !ok {
		return nil
	}
	return func(ctx context.Context, splits []operator.Item) error {
		positions, err := decodePositions(r.positions, splits)
		if err != nil {
			return err
		}
		return listener.Checkpointed(ctx, positions)
	}
}

func (r *encodingReader[T, P]) Pauser() operator.Pauser {
	pauser, _ := r.Reader.(Pauser)
	return pauser
}

func (r *encodingReader[T, P]) Lag() (behind int64, unit int, known bool) {
	reporter, ok := r.Reader.(LagReporter)
	if !ok {
		return 0, 0, false
	}
	behind, in := reporter.Lag()
	return behind, int(in), true
}
