package kafka

import (
	"context"
	"errors"
)

// The broker refuses to commit a transaction whose id has a newer epoch, and does not say whether that transaction had
// already been committed. Two things answer that. Both are stored in the broker, so every restore sees them, whichever
// snapshot or copy of a snapshot it starts from:
//
//   - Before a subtask reuses an id, it advances its commit counter. That is a transactional id whose epoch serves as
//     the count. The subtask does so only when everything it has prepared is committed. So a transaction is committed
//     if the counter has advanced since it was prepared.
//   - Otherwise the id has had no later transaction, and the broker can say how its last one ended.

// outcome is how a transaction has ended.
type outcome int

const (
	// outcomeUnknown says that the broker no longer knows.
	outcomeUnknown outcome = iota
	outcomeCommitted
	outcomeAborted
)

// counterStep is how far the counter's epoch must rise to count as an advance. So one stray initialisation, by a
// delayed request or by an administrator who fences producers, proves nothing.
const counterStep = 2

// advanceCounter records that all of a subtask's prepared transactions are committed. It never leaves the counter at
// epoch 0, which is what a counter has after the broker has given it a new producer id.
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

// resolve commits a transaction if that is still possible, and returns how it has ended.
func (c coordinator) resolve(ctx context.Context, t transaction) (outcome, error) {
	if done, err := c.commit(ctx, t.ID, t.generation()); done || err != nil {
		return outcomeCommitted, err
	}
	// Read the id before the counter. If the counter has still not advanced, the epoch read here cannot be a later
	// transaction's.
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

// lastOutcome finds out how an id's last transaction ended, by trying both an abort and a commit. The broker accepts
// only the one that matches.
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
