package kinesis

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir-io/weir/jobs"
)

type source[T any] struct {
	settings
	stream *stream
	decode func(Record) (T, error)
}

var (
	_ jobs.Topical[Position] = (*source[Record])(nil)
	_ jobs.Clocked           = (*source[Record])(nil)
)

func newSource[T any](name string, decode func(Record) (T, error), options []ReadOption) *source[T] {
	s := &source[T]{stream: newStream(name), decode: decode}
	for _, option := range options {
		option(&s.settings)
	}
	return s
}

func (s *source[T]) Topics() []string { return []string{s.stream.name} }

func (s *source[T]) MaxAhead() time.Duration { return time.Hour }

// Splits lists children together with their parents, so that they hold back the watermark while they wait.
func (s *source[T]) Splits(ctx context.Context) (ids []string, more bool, err error) {
	v, err := s.stream.refresh(ctx, listEvery)
	if err != nil {
		return nil, false, err
	}
	return slices.Sorted(maps.Keys(v.shards)), s.follow, nil
}

// Begin returns the start positions. It turns Latest into a timestamp, because a LATEST iterator would start later
// after each restart.
func (s *source[T]) Begin(ctx context.Context, splits []string) (map[string]Position, error) {
	v, err := s.stream.refresh(ctx, 0)
	if err != nil {
		return nil, err
	}
	start := v.earliest()
	from := s.start.from
	if from > v.now.Add(time.Second) {
		return nil, refuse("%s: the start, %s, is in the future; give a past time, or start at the latest record", s.stream, formatTime(from))
	}
	if s.start.latest || from > v.now {
		from = v.now
	}
	if from > v.horizon() {
		start.From = from
		start.Owed = max(start.Owed, from)
	}
	starts := make(map[string]Position, len(splits))
	for _, id := range splits {
		starts[id] = start
	}
	return starts, nil
}

func (s *source[T]) Open(ctx context.Context, task jobs.Task) (jobs.Reader[T, Position], error) {
	v, err := s.stream.refresh(ctx, listEvery)
	if err != nil {
		return nil, err
	}
	return newReader(startFetcherGroup(ctx, s.settings, s.stream, task, v), s.decode), nil
}

func formatTime(t jobs.Time) string { return t.UTC().Format(time.RFC3339) }
