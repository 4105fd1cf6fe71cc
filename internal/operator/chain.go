// Package operator holds a job's operators as synchronous steps: take a batch,
// move time, fire timers, snapshot, commit. It is part of the engine and offered to no
// other program.
//
// A Chain is the operators of one subtask, fused so that a record passes from
// one to the next by a function call. It belongs to one goroutine. Its first
// failure is final: no later step succeeds, so a failed chain is never snapshotted.
package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store"
)

// Env is what a chain is given by the worker that runs it.
type Env struct {
	Context              context.Context
	JobID, JobName       string
	Attempt              uint64
	Subtask, Parallelism int
	Groups               keygroups.Space
	// NewBacking and Budget are nil for the memory backend.
	NewBacking func() store.Backing
	Budget     *store.Budget
	// BatchBytes is the size at which a batch is full, and ReadBytes that of a source's.
	BatchBytes, ReadBytes int
	// BatchLimit, if set, returns the most records that the next batch for a receiver of one of the chain's outlets may have.
	BatchLimit func(outlet, receiver int) int
	// Now reads the clock, in milliseconds since the epoch.
	Now func() int64
	// Backlogged reports that the chain should stop for now: its output is waiting, or its subtask has something more urgent to do.
	Backlogged func() bool
	// Wake has Work called soon. Any goroutine may call it.
	Wake func()
	// WantCheckpoint asks for a checkpoint soon, and Warn, which may be nil, writes to the job's log.
	WantCheckpoint func()
	Warn           func(string)
	Origins        *Origins
	// Skips are the arguments of --skip.
	Skips []string
	// Checked is the start, less its UID, that the sinks must have passed for the attempt to open, or nil.
	Checked *Start
	aligned bool
}

// Identity names an operator. UID is empty if it has no state.
type Identity struct{ UID, Name string }

func (id Identity) String() string {
	if id.UID != "" {
		return fmt.Sprintf("operator %q", id.UID)
	}
	return fmt.Sprintf("operator %q", id.Name)
}

// Spec is an operator as a job declares it, with its types hidden.
type Spec interface {
	// Build adds the operator to a chain that already has its consumers. It
	// returns the port that feeds it, or nil if it can only be a chain's head.
	Build(c *Chain, id Identity, consumers Consumers) Port
}

// Counts is what a chain has met in this attempt. Any goroutine may read them.
type Counts struct {
	// Read and Rejected count a source's good and bad records.
	Read, Rejected atomic.Uint64
	// Late counts the records that came too late for a window or a join.
	Late atomic.Uint64
	// ByGroup estimates the records that have reached each key group that the chain owns, if it is keyed.
	ByGroup []atomic.Uint64
}

// Chain is the operators of one subtask.
type Chain struct {
	time   int64    // of the record or timer in hand
	origin origin   // of the record in hand
	out    progress // what the next chains may be told
	err    error
	// running is the operator that a panic is laid to: the head, or the step that it has called.
	running *Identity
	// inRun is set while a source passes on runs, which leave origin behind.
	inRun interface{ inHand() origin }

	Env
	Counts Counts
	head   head
	source *Feed
	keyed  *keyedCore
	intake

	// Operators add to these as they are built: consumers first.
	openers, starters, flushers, finishers []func()
	closers                                []func() error
	sinks                                  []sinkState
	writeLimits                            []*writeLimit
	holders                                []holder
	_                                      apart
}

// apart ends a struct that is written for every record, so that it shares no cache line with another subtask's.
type apart [64]byte

// NewChain returns a chain with no operators yet. It has an inlet for each input channel.
func NewChain(env Env, inlets []Inlet) *Chain {
	if env.Warn == nil {
		env.Warn = func(string) {}
	}
	if env.Wake == nil {
		env.Wake = func() {}
	}
	return &Chain{
		Env: env, running: new(Identity), time: StartOfTime, out: noProgress,
		intake: intake{inlets: inlets, stirred: true, input: resting, watermark: StartOfTime},
	}
}

// fail notes an error of an operator on the current record or key.
func (c *Chain) fail(id Identity, err error) {
	if c.err != nil {
		return
	}
	if c.inRun != nil {
		c.origin = c.inRun.inHand()
	}
	if p, ok := errors.AsType[*Panic](err); ok {
		p.AtRecord = c.origin != noOrigin
	}
	if !errors.Is(err, store.ErrBroken) {
		err = c.Origins.blame(c.origin, err)
	}
	if place := c.head.place(); place != "" {
		c.err = fmt.Errorf("%s, %s: %w", id, place, err)
	}
	c.failAnywhere(id, err)
}

func (c *Chain) failAnywhere(id Identity, err error) {
	if c.err == nil {
		c.err = fmt.Errorf("%s: %w", id, err)
	}
}

// catch is deferred by an operator that runs its code for no one record.
func (c *Chain) catch(id Identity) {
	if cause := recover(); cause != nil {
		c.failAnywhere(id, panicError(cause))
	}
}

// step runs operator code, and turns a panic into the chain's failure.
func (c *Chain) step(run func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil && c.err == nil {
			c.fail(*c.running, panicError(cause))
		}
		err = c.err
	}()
	if c.err == nil {
		run()
	}
	return c.err
}

// Open opens the operators, consumers first. State must have been restored.
func (c *Chain) Open() error {
	return c.step(func() {
		c.openIntake()
		for _, open := range c.openers {
			open()
			if c.err != nil {
				return
			}
		}
		c.pass(c.out) // only now are its hooks known
	})
}

// Flush sends on the records that wait in part-filled batches, and the watermark.
func (c *Chain) Flush() error { return c.step(c.flush) }

func (c *Chain) flush() {
	c.stirred = false
	for _, flush := range slices.Backward(c.flushers) {
		if c.err == nil {
			flush()
		}
	}
}

// Close releases what the operators hold, even after a failure.
func (c *Chain) Close() error {
	var errs []error
	for _, closeOne := range slices.Backward(c.closers) {
		errs = append(errs, Guard(closeOne))
	}
	return errors.Join(errs...)
}

func (c *Chain) onClose(id Identity, closeOne func() error) {
	if closeOne == nil {
		return
	}
	c.closers = append(c.closers, func() error {
		if err := closeOne(); err != nil {
			return fmt.Errorf("closing %s: %w", id, err)
		}
		return nil
	})
}
