package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/store"
)

// acknowledge makes a subtask's snapshot durable, and reports it. It runs beside
// the actor, and reads only those fields of the subtask that never change.
func (s *subtask) acknowledge(ctx context.Context, checkpoint uint64, frozen operator.Snapshot) {
	ack := &wire.Acknowledged{Checkpoint: checkpoint, Subtask: uint32(s.number)}
	for _, items := range frozen.Items {
		ack.Operators = append(ack.Operators, storedItems(items))
	}
	var err error
	if frozen.Keyed != nil {
		ack.Operators = append(ack.Operators, &wire.Operator{Uid: s.vertex.Head.UID, Watermark: storedWatermark(frozen.Watermark)})
		err = operator.Guard(func() error { // a state's marshaler is job code
			defer frozen.Keyed.Close()
			if len(frozen.Keyed.Names()) == 0 {
				return nil
			}
			part, err := s.writeRun(ctx, checkpoint, frozen.Keyed)
			ack.Operators = append(ack.Operators, part)
			return err
		})
	}
	switch {
	case err == nil:
		s.attempt.report(&wire.Event{Event: &wire.Event_Acknowledged{Acknowledged: ack}})
	case errors.Is(err, store.ErrBroken):
		s.attempt.fail(fmt.Errorf("%s: %w", s.vertex.Head.Identity, err))
	default:
		cause := fmt.Sprintf("%s: %v", s.vertex.Head.Identity, err)
		s.attempt.report(&wire.Event{Event: &wire.Event_Declined{Declined: &wire.Declined{Checkpoint: checkpoint, Cause: cause}}})
	}
}

func (s *subtask) writeRun(ctx context.Context, checkpoint uint64, keyed *store.Snapshot) (*wire.Operator, error) {
	name := fmt.Sprintf("state-%d-%d%s", slices.Index(s.attempt.layout.Vertices, s.vertex), s.index, savepoint.RunSuffix)
	run, err := savepoint.CreateRun(savepoint.CheckpointFolder(s.attempt.checkpoints, checkpoint), name, s.chain.Groups.Owned(s.index, s.vertex.Parallelism), keyed.Names())
	if err != nil {
		return nil, err
	}
	defer run.Discard()
	entries := 0
	err = keyed.Scan(func(e *store.Entry) error {
		if entries++; entries%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		return run.Add(e.Group, e.State, e.Key, e.Value)
	})
	if err != nil {
		return nil, err
	}
	return run.Finish(s.vertex.Head.UID)
}
