package barrier

import (
	"errors"
	"fmt"
)

// ErrEnded answers a request that the attempt did not live to serve.
var ErrEnded = errors.New("the job ended before the savepoint could begin")

// Request asks for a checkpoint. Token is handed back with each action for it;
// it is 0 when nobody waits for the answer.
type Request struct {
	Token uint64
	Kind  Kind
}

// Step is something that the driver of a Coordinator must do.
type Step uint8

// A checkpoint that succeeds takes the first five steps in order, then Answer.
const (
	// Prepare allocates a number and makes room for the files. Call Prepared.
	Prepare Step = iota + 1
	// Trigger sends the barrier to the sources. Call Acknowledged for every subtask.
	Trigger
	// Complete writes the metadata and names it in the manifest. Call Completed.
	Complete
	// Commit has the sinks publish. Call Committed for every subtask.
	Commit
	// RecordCommit notes in the manifest, and in a savepoint, that the sinks have published. Call CommitRecorded.
	RecordCommit
	// Release tells every subtask that the checkpoint is over and the job goes on.
	Release
	// Answer reports the outcome of a request.
	Answer
	// End ends the attempt, whose last checkpoint is complete and committed.
	End
	// Fail fails the attempt.
	Fail
)

// Action is a step, with the request and checkpoint that it is for.
type Action struct {
	Step    Step
	Token   uint64
	Barrier Barrier
	Err     error // for Answer and Fail
}

// Coordinator runs checkpoints one at a time, in the order they were asked for.
// An event that is out of date returns no action.
type Coordinator struct {
	waiting []Request
	token   uint64
	barrier Barrier
	step    Step // what is awaited, or 0 when idle
	replied []bool
	missing int
	over    bool
}

// NewCoordinator returns an idle coordinator of subtasks 0 to subtasks-1.
func NewCoordinator(subtasks int) *Coordinator {
	return &Coordinator{replied: make([]bool, subtasks)}
}

// Tick asks for a periodic checkpoint, unless one is under way.
func (c *Coordinator) Tick() []Action {
	if c.step != 0 || c.over {
		return nil
	}
	return c.Request(Request{})
}

// Want asks for a checkpoint that begins after now. Any that is waiting will do.
func (c *Coordinator) Want() []Action {
	if len(c.waiting) > 0 || c.over {
		return nil
	}
	return c.Request(Request{})
}

// Request asks for a checkpoint as soon as those before it are over.
func (c *Coordinator) Request(r Request) []Action {
	c.waiting = append(c.waiting, r)
	if c.step != 0 {
		return nil
	}
	return c.next()
}

// Prepared reports the checkpoint's number, or why there is none.
func (c *Coordinator) Prepared(id uint64, err error) []Action {
	if c.step != Prepare {
		return nil
	}
	if err != nil {
		return c.abort(err)
	}
	c.barrier.ID = id
	return c.enter(Trigger)
}

// Acknowledged reports that a subtask's snapshot is durable.
func (c *Coordinator) Acknowledged(id uint64, subtask int) []Action {
	if !c.awaits(Trigger, id) {
		return nil
	}
	return c.enterAfterLastReply(subtask, Complete)
}

// Declined reports that a snapshot failed or took too long.
func (c *Coordinator) Declined(id uint64, cause error) []Action {
	if !c.awaits(Trigger, id) {
		return nil
	}
	return c.abort(cause)
}

// Completed reports that the manifest names the checkpoint or, with an error,
// that it certainly does not. A driver that cannot tell must fail the attempt.
func (c *Coordinator) Completed(id uint64, err error) []Action {
	if !c.awaits(Complete, id) {
		return nil
	}
	if err != nil {
		return c.abort(err)
	}
	return c.enter(Commit)
}

// Committed reports that a subtask has published all that the checkpoint covers.
func (c *Coordinator) Committed(id uint64, subtask int) []Action {
	if !c.awaits(Commit, id) {
		return nil
	}
	return c.enterAfterLastReply(subtask, RecordCommit)
}

// CommitOverdue gives up waiting for the commits. The checkpoint stands, and each
// subtask publishes its part when it can, but a savepoint made from it has failed.
func (c *Coordinator) CommitOverdue(id uint64, cause error) []Action {
	if !c.awaits(Commit, id) {
		return nil
	}
	return c.abort(cause)
}

// CommitRecorded reports the last step. An error means that the checkpoint stands but
// the savepoint made from it does not, so a job that was to stop runs on.
func (c *Coordinator) CommitRecorded(id uint64, err error) []Action {
	if !c.awaits(RecordCommit, id) {
		return nil
	}
	actions := []Action{c.action(Answer, err)}
	switch {
	case c.barrier.Kind == Drain, c.barrier.Kind == Stop && err == nil:
		c.over = true
		last := c.action(End, nil)
		return append(append(actions, c.next()...), last)
	case c.barrier.Kind == Stop:
		actions = append(actions, c.action(Release, nil))
	}
	return append(actions, c.next()...)
}

func (c *Coordinator) abort(cause error) []Action {
	actions := []Action{c.action(Answer, cause)}
	if c.barrier.Kind == Drain {
		c.over = true
		// The cause is not wrapped. Even one that is permanent for this checkpoint lets the job restart from the one before.
		last := c.action(Fail, fmt.Errorf("the last checkpoint failed: %s", cause.Error()))
		return append(append(actions, c.next()...), last)
	}
	if c.barrier.ID != 0 {
		actions = append(actions, c.action(Release, nil))
	}
	return append(actions, c.next()...)
}

// next leaves the current checkpoint and turns to the waiting requests.
func (c *Coordinator) next() []Action {
	c.step = 0
	var actions []Action
	for len(c.waiting) > 0 {
		r := c.waiting[0]
		c.waiting = c.waiting[1:]
		c.token = r.Token
		c.barrier = Barrier{Kind: r.Kind}
		if !c.over {
			return c.enter(Prepare)
		}
		if r.Token != 0 {
			actions = append(actions, c.action(Answer, ErrEnded))
		}
	}
	return actions
}

func (c *Coordinator) enter(step Step) []Action {
	c.step = step
	c.missing = len(c.replied)
	clear(c.replied)
	return []Action{c.action(step, nil)}
}

func (c *Coordinator) action(step Step, err error) Action {
	return Action{Step: step, Token: c.token, Barrier: c.barrier, Err: err}
}

func (c *Coordinator) awaits(step Step, id uint64) bool {
	return c.step == step && c.barrier.ID == id
}

// enterAfterLastReply notes a subtask's reply, and enters the next step if no other is missing.
func (c *Coordinator) enterAfterLastReply(subtask int, next Step) []Action {
	if !c.replied[subtask] {
		c.replied[subtask] = true
		c.missing--
	}
	if c.missing > 0 {
		return nil
	}
	return c.enter(next)
}
