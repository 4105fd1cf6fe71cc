package actors

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/store"
)

// acknowledge makes a subtask's snapshot durable, and reports it. It runs beside
// the actor, and reads only those fields of the subtask that never change.
func (s *subtask) acknowledge(ctx context.Context, checkpoint uint64, frozen operator.Snapshot, alignment time.Duration) {
	ack := &wire.Acknowledged{Checkpoint: checkpoint, Subtask: uint32(s.number), AlignmentNanos: int64(alignment)}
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
			part, err := s.writeKeyed(ctx, checkpoint, frozen.Keyed)
			addKeySamples(part, frozen.Samples)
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

func (s *subtask) writeKeyed(ctx context.Context, checkpoint uint64, keyed *store.Snapshot) (*wire.Operator, error) {
	part := &wire.Operator{Uid: s.vertex.Head.UID}
	for i, name := range keyed.Names() {
		state := &wire.State{Name: name}
		for _, count := range keyed.Counts(i) {
			state.Entries = append(state.Entries, uint64(count))
		}
		part.States = append(part.States, state)
	}
	run, err := s.writeRun(ctx, checkpoint, keyed)
	part.Runs = []*wire.Run{run}
	return part, err
}

func addKeySamples(part *wire.Operator, samples []operator.StateSamples) {
	stored := func(s operator.KeySample) *wire.KeySample {
		if s.Records == 0 {
			return nil
		}
		return &wire.KeySample{Records: s.Records, Keys: s.Keys, Found: s.Found}
	}
	for _, sampled := range samples {
		state := part.State(sampled.State)
		state.UsualKeys, state.FirstKeys, state.EarlyKeys = stored(sampled.Usual), stored(sampled.First), stored(sampled.Early)
	}
}

func (s *subtask) writeRun(ctx context.Context, checkpoint uint64, keyed *store.Snapshot) (*wire.Run, error) {
	groups := s.chain.Groups.Owned(s.index, s.vertex.Parallelism)
	extent, err := keyed.Extent()
	if err != nil || extent == store.Nothing {
		return savepoint.Unchanged(groups), err
	}
	name := savepoint.RunName(s.attempt.deploy.Attempt, checkpoint, fmt.Sprint("s", s.number))
	run, err := savepoint.CreateRun(ctx, s.attempt.checkpoints, name, groups, keyed.Names(), extent == store.Changes)
	if err != nil {
		return nil, err
	}
	defer run.Discard()
	if err := keyed.ScanPacked(run.Add, run.AddPacked); err != nil {
		return nil, err
	}
	return run.Finish()
}
