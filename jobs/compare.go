package jobs

import (
	"context"

	"github.com/weir-io/weir/internal/operator"
)

// ComparisonListener is a Reader that must hear how far its source has come, even in a comparison of two versions. A
// comparison takes no checkpoint and never calls a CheckpointListener, so that it acknowledges nothing in the job's place.
type ComparisonListener[P any] interface {
	// Compared receives the positions up to which a comparison has processed the source's splits. The first call comes
	// before any Add, and later ones may come during Add or Read. It must change nothing outside the reader.
	Compared(positions map[string]P)
}

func (r *encodingReader[T, P]) ComparisonListener() operator.Listener {
	listener, ok := r.Reader.(ComparisonListener[P])
	if !ok {
		return nil
	}
	return func(_ context.Context, splits []operator.Item) error {
		positions, err := decodePositions(r.positions, splits)
		if err == nil {
			listener.Compared(positions)
		}
		return err
	}
}
