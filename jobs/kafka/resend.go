package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/weir-io/weir/jobs"
)

// If the broker has aborted a checkpoint's transaction, its records are sent again in a new transaction, called a copy.
// Any number of processes may try that, concurrently or after crashes, and at most one copy is ever committed:
//
//   - Copies are numbered from 1, and their ids derive from the transaction's, so every restore finds them.
//   - Only the process that created a copy's id, and so got epoch 0, writes to it.
//   - When the copy is complete, that process creates its ready mark. Anyone may commit a copy with a mark, and nobody
//     commits one without.
//   - The next copy is begun only when the last can never be committed: either it was fenced before it had a mark, or
//     the broker says that it was aborted.

// publish commits a transaction that another process prepared, and reports whether a copy took its place.
func (s *sink[T]) publish(ctx context.Context, c coordinator, t transaction) (copied bool, err error) {
	original, err := c.resolve(ctx, t)
	forgotten := errors.Is(err, errIDUnknown)
	if err != nil && !forgotten || original == outcomeCommitted {
		return false, err
	}
	last, err := c.lastCopy(ctx, t)
	if err != nil {
		return false, err
	}
	result := original
	if last > 0 {
		if result, err = c.resolveCopy(ctx, t.copyID(last)); err != nil {
			return false, err
		}
	}
	switch {
	case result == outcomeCommitted:
		return true, nil
	case result == outcomeAborted && len(t.Records) > 0:
		return true, s.sendCopy(ctx, c, t, t.copyID(last+1))
	case result == outcomeAborted:
		return false, t.lost(c, errors.New("was aborted, most likely at the transaction timeout, and the weir that took this snapshot did not keep its records"))
	case forgotten && last == 0:
		return false, t.lost(c, errIDUnknown)
	}
	return false, t.lost(c, errors.New("has ended, and the broker has forgotten how, because its id was initialised again"))
}

func (t transaction) lost(c coordinator, fate error) error {
	return refuse("%w: transaction %s, to topic %q of %s, %w", jobs.ErrCommitLost, t.ID, t.Topic, c.cluster.name(), fate)
}

// lastCopy returns the number of a transaction's newest copy, or 0.
func (c coordinator) lastCopy(ctx context.Context, t transaction) (int, error) {
	for last := 0; ; last++ {
		next, err := c.describe(ctx, t.copyID(last+1))
		if err != nil || !next.exists {
			return last, err
		}
	}
}

// resolveCopy commits a copy that has its ready mark, and otherwise makes sure that nobody ever will.
func (c coordinator) resolveCopy(ctx context.Context, id string) (outcome, error) {
	for {
		// Read the copy before its mark. If there is still no mark, there was none at the epoch read here.
		now, err := c.describe(ctx, id)
		if err != nil || !now.exists {
			return outcomeUnknown, err
		}
		mark, err := c.describe(ctx, readyMarkID(id))
		switch {
		case err != nil:
			return outcomeUnknown, err
		case now.state == stateCommitted: // its mark may have expired a little before it
			return outcomeCommitted, nil
		case mark.exists:
			result, err := c.resolve(ctx, transaction{ID: id, ProducerID: now.ProducerID})
			if errors.Is(err, errIDUnknown) {
				return outcomeUnknown, nil
			}
			return result, err
		case now.Epoch > 0:
			return outcomeAborted, nil
		}
		if _, err := c.initialise(ctx, id); err != nil {
			return outcomeUnknown, err
		}
	}
}

// sendCopy writes a transaction's records under a new id, and commits them.
func (s *sink[T]) sendCopy(ctx context.Context, c coordinator, t transaction, id string) error {
	slog.Warn(fmt.Sprintf("transaction %s, to topic %q, was aborted before its commit, so its records are sent again from the checkpoint", t.ID, t.Topic))
	if _, err := c.requireTopics(ctx, []string{t.Topic}); err != nil {
		return err
	}
	destination := s.output
	destination.cluster = c.cluster
	destination.topic = t.Topic
	destination.maxBytes = max(s.maxBytes, t.MaxBytes)
	p, g, err := destination.beginTransaction(ctx, c, id)
	if err != nil {
		return err
	}
	defer p.Close()
	if g.Epoch > 0 {
		return fmt.Errorf("transaction %s was begun twice, so it is given up; the next start sends its records", id)
	}
	if err := p.writeKept(ctx, t.Records); err != nil {
		return err
	}
	// Make the broker forget that the original was aborted. If it remembered that for longer than it remembers the
	// copy, a later restore would send the records again.
	if _, err := c.initialise(ctx, t.ID); err != nil {
		return err
	}
	if _, err := c.initialise(ctx, readyMarkID(id)); err != nil {
		return err
	}
	committed, err := c.commit(ctx, id, g)
	if err == nil && !committed {
		return fmt.Errorf("transaction %s was aborted too; if writing it took longer than %s, raise the transaction timeout", id, s.timeout)
	}
	return err
}

func (p *producer[T]) writeKept(ctx context.Context, blocks [][]byte) error {
	for _, block := range blocks {
		records, err := readKept(block)
		if err != nil {
			return err
		}
		stopWatching := p.startWatchdog()
		for _, record := range records {
			p.produce(ctx, record)
		}
		p.send(ctx)
		stopWatching()
		if err := p.err(); err != nil {
			return err
		}
	}
	return p.Flush(ctx)
}
