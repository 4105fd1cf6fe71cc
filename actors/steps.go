package actors

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/barrier"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
)

// carryOut takes one step of a checkpoint, and returns those that follow at once.
func (c *Coordinator) carryOut(a barrier.Action) []barrier.Action {
	id, r := a.Barrier.ID, c.requests[a.Token]
	switch a.Step {
	case barrier.Prepare:
		id, err := c.config.Ledger.Begin()
		return c.machine.Prepared(id, err)
	case barrier.Trigger:
		c.trigger(a.Barrier)
	case barrier.Complete:
		return c.complete(a.Barrier, r)
	case barrier.Commit:
		c.setDeadline(a.Barrier, commitOverdue(id))
		c.config.Send(&wire.Command{Command: &wire.Command_Commit{Commit: &wire.Commit{Checkpoint: id, Sources: c.current.sources}}})
	case barrier.Seal:
		c.config.Observer.Committed(id)
		return c.machine.Sealed(id, r.seal())
	case barrier.Release:
		c.config.Send(&wire.Command{Command: &wire.Command_Release{Release: id}})
	case barrier.Answer:
		c.answer(a, r)
	case barrier.End, barrier.Fail:
		c.end(a.Err)
	}
	return nil
}

func (c *Coordinator) trigger(b barrier.Barrier) {
	c.current = inFlight{id: b.ID, began: time.Now()}
	c.setDeadline(b, timedOut(b.ID))
	c.config.Send(&wire.Command{Command: &wire.Command_Trigger{Trigger: &wire.Trigger{Checkpoint: b.ID, Kind: uint32(b.Kind)}}})
}

// setDeadline replaces the checkpoint's deadline. A drain has none: it runs the
// end-of-input hooks, which take as long as they take.
func (c *Coordinator) setDeadline(b barrier.Barrier, message any) {
	if c.current.deadline != nil {
		c.current.deadline.Stop()
	}
	if b.Kind != barrier.Drain && c.config.Timeout > 0 {
		c.current.deadline = time.AfterFunc(c.config.Timeout, func() { c.system.Root.Send(c.pid, message) })
	}
}

// complete makes the checkpoint the job's newest, and only then a savepoint of it.
// The savepoint's data goes first, since a drain that is complete cannot be undone.
func (c *Coordinator) complete(b barrier.Barrier, r *request) []barrier.Action {
	m := proto.CloneOf(c.config.Job)
	m.Checkpoint, m.TimeMillis, m.Drained = b.ID, c.current.began.UnixMilli(), b.Kind == barrier.Drain
	var err error
	if m.Operators, err = savepoint.Assemble(m.Operators, c.current.parts, int(m.KeyGroups)); err == nil && r != nil {
		err = r.export.Copy(&savepoint.Snapshot{Metadata: m, Folder: savepoint.CheckpointFolder(c.config.Ledger.Folder(), b.ID)})
	}
	if err != nil {
		return c.machine.Completed(b.ID, err)
	}
	checkpoint, err := c.config.Ledger.Complete(m)
	if errors.Is(err, savepoint.ErrUnknownOutcome) {
		c.end(fmt.Errorf("completing checkpoint %d: %w", b.ID, err))
		return nil
	}
	if err == nil {
		c.config.Observer.Completed(checkpoint)
		for _, uid := range c.config.Listeners {
			c.current.sources = append(c.current.sources, checkpoint.Operator(uid))
		}
		if r != nil {
			r.err = r.export.Write(checkpoint)
			if r.written = r.err == nil; r.written {
				c.config.Observer.Saved(r.export.Folder)
			}
		}
	}
	return c.machine.Completed(b.ID, err)
}

func (r *request) seal() error {
	switch {
	case r == nil:
		return nil
	case r.err != nil:
		return r.err
	}
	return r.export.Seal()
}

func (c *Coordinator) answer(a barrier.Action, r *request) {
	if c.current.deadline != nil {
		c.current.deadline.Stop()
	}
	c.current = inFlight{}
	if a.Err != nil && !errors.Is(a.Err, barrier.ErrEnded) {
		c.config.Observer.CheckpointFailed(a.Err)
	}
	// A snapshot that was given up may still be writing. The next sweep gets what this one leaves.
	_ = c.config.Ledger.Sweep()
	if r != nil {
		delete(c.requests, a.Token)
		r.outcome <- a.Err
	}
}
