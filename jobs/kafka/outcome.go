package kafka

import (
	"context"
	"errors"
)

// The broker refuses to commit a transaction whose id has a newer epoch, and does not say
// whether it was committed before that. Two things tell, and both are in the broker, where
// every restore looks, whichever snapshot or copy of a snapshot it begins from:
//
//   - Before a subtask uses an id again, it advances its commit counter, which is a
//     transactional id whose epoch is the count. It does so only while all that it has prepared
//     is committed. So a transaction is committed if the counter has advanced since it was prepared.
//   - Otherwise the id has had no later transaction, and the broker says how its last one ended.

// outcome is how a transaction has ended.
type outcome int

const (
	// outcomeUnknown says that the broker no longer knows.
	outcomeUnknown outcome = iota
	outcomeCommitted
	outcomeAborted
)

// counterStep is how far the counter's epoch must rise to count. One stray initialisation,
// by a delayed request or by an administrator who fences producers, then proves nothing.
const counterStep = 2

// advanceCounter records that all of a subtask's prepared transactions are committed.
// It never stops at epoch 0, which a counter has once the broker has given it a new producer id.
func (c coordinator) advanceCounter(ctx context.Context, id string) (g generation, err error) {
	for steps := 0; err == nil && (steps < counterStep || g.Epoch == 0); steps++ {
		g, err = c.initialise(ctx, id)
	}
	return g, err
}

// counterHasAdvanced compares a subtask's commit counter with what it was when t was prepared.
func (c coordinator) counterHasAdvanced(ctx context.Context, t transaction) (bool, error) {
	now, err := c.describe(ctx, t.counterID())
	switch {
	case err != nil:
		return false, err
	case !now.exists || now.Epoch == 0:
		return false, errIDUnknown
	case now.ProducerID != t.Counter.ProducerID: // its epochs ran out, or it expired while the subtask was idle
		return true, nil
	}
	return int(now.Epoch)-int(t.Counter.Epoch) >= counterStep, nil
}

// errIDUnknown says that a cluster has never had a transactional id, or has forgotten it.
var errIDUnknown = errors.New("is unknown there: its id has expired, or the cluster has lost its data")

// settle commits a transaction if it still can, and returns how it has ended.
func (c coordinator) settle(ctx context.Context, t transaction) (outcome, error) {
	if done, err := c.commit(ctx, t.ID, t.generation()); done || err != nil {
		return outcomeCommitted, err
	}
	// The id is read first. If the counter has not advanced after that, this is no later transaction's epoch.
	now, err := c.describe(ctx, t.ID)
	if err != nil {
		return outcomeUnknown, err
	}
	if t.Counter != nil {
		advanced, err := c.counterHasAdvanced(ctx, t)
		if err != nil {
			return outcomeUnknown, err
		}
		if advanced {
			return outcomeCommitted, nil
		}
	}
	if !now.exists || now.ProducerID != t.ProducerID {
		return outcomeUnknown, errIDUnknown
	}
	return c.lastOutcome(ctx, t.ID, now)
}

// lastOutcome asks how the last transaction of an id ended, by ending it again in each way.
// The broker accepts only the way in which it did end.
func (c coordinator) lastOutcome(ctx context.Context, id string, now description) (outcome, error) {
	if now.state == stateOngoing {
		return outcomeUnknown, nil
	}
	if aborted, err := c.abort(ctx, id, now.generation); aborted || err != nil {
		return outcomeAborted, err
	}
	if committed, err := c.commit(ctx, id, now.generation); committed || err != nil {
		return outcomeCommitted, err
	}
	return outcomeUnknown, nil
}
