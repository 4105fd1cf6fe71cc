// Package operator implements a job's operators as synchronous steps: take a batch, advance time, fire timers,
// snapshot, commit. It knows nothing of actors or mailboxes. It is internal to the engine, and not an API for other
// programs.
//
// # Terms
//
//   - A [Chain] is the operators of one subtask, fused so that a record passes from one to the next by a function call.
//   - The head is a chain's first operator, which takes its input batches.
//   - A [Feed] is the half of a source subtask that calls the reader, on a goroutine of its own.
//   - An [Inlet] is one input channel of a chain. An [Outlet] is its channels to all subtasks of one following chain.
//   - The progress of a split or a channel is its watermark, together with whether it is idle or has ended.
//
// # Use
//
// The caller builds a chain from [Spec] values, and calls [Chain.Restore] if it has a snapshot, and then [Chain.Open].
// For each batch it calls [Chain.Offer], and then [Chain.Work] until that reports ready. For a barrier it calls
// [Chain.ExpectBarrier], [Chain.Work] until ready, and [Chain.Snapshot]. It calls [Chain.Commit] when the checkpoint
// has completed.
//
// # Invariants
//
//   - A chain belongs to one goroutine.
//   - A chain's first failure is final. No later step succeeds, so a failed chain is never snapshotted.
//   - Watermarks keep their places among the records, so batching does not affect which records are late.
//   - An operator owns each record that it receives. A record with references is copied for each further consumer.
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
	// BatchBytes is the size of a full batch between two chains, and ReadBytes that of a full batch from a source.
	BatchBytes, ReadBytes int
	// BatchLimit, if set, returns the most records that the next batch for a receiver of one of the chain's outlets may have.
	BatchLimit func(outlet, receiver int) int
	// Now reads the clock, in milliseconds since the epoch.
	Now func() int64
	// Backlogged reports whether the chain should stop for now, because its output is blocked or its subtask has
	// something more urgent to do.
	Backlogged func() bool
	// Wake asks the chain's goroutine to call Work soon. Any goroutine may call it.
	Wake func()
	// WantCheckpoint asks for a checkpoint soon, and Warn, which may be nil, writes to the job's log.
	WantCheckpoint func()
	Warn           func(string)
	Origins        *Origins
	// Skips are the arguments of --skip.
	Skips []string
	// Checked, if set, is the Start against which the sinks were checked before the attempt could open. Its UID is not
	// set.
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
	// Build adds the operator to a chain. Chains are built from back to front, so its consumers already exist. It
	// returns the port that feeds the operator, or nil if the operator can only be a chain's head.
	Build(c *Chain, id Identity, consumers Consumers) Port
}

// Counts holds a chain's counters for this attempt. Any goroutine may read them.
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
	time   int64    // the event time of the current record or timer
	origin origin   // the source record from which the current record stems
	out    progress // the progress to send to the following chains
	err    error
	// running is the operator to name if there is a panic: the head, or the operator that it has called.
	running *Identity
	// microBatchSource is set while a source processes micro-batches. It does not update origin for each record then,
	// so a failure has to ask it.
	microBatchSource interface{ currentOrigin() origin }

	Env
	Counts Counts
	head   head
	source *Feed
	keyed  *keyedCore
	inputState

	// Operators append to these lists as they are built, so consumers come before their producers.
	openers, starters, flushers, finishers []func()
	closers                                []func() error
	sinks                                  []sinkState
	writeLimits                            []*writeLimit
	operatorStates                         []operatorState
	_                                      cacheLinePad
}

// cacheLinePad ends a struct that is written for every record, to prevent false sharing with another subtask.
type cacheLinePad [64]byte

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
		inputState: inputState{inlets: inlets, needsFlush: true, input: idleProgress, watermark: StartOfTime},
	}
}

// fail fails the chain with an operator's error. It adds the current record or key, and how to skip the record.
func (c *Chain) fail(id Identity, err error) {
	if c.err != nil {
		return
	}
	if c.microBatchSource != nil {
		c.origin = c.microBatchSource.currentOrigin()
	}
	if p, ok := errors.AsType[*Panic](err); ok {
		p.AtRecord = c.origin != noOrigin
	}
	if !errors.Is(err, store.ErrBroken) {
		err = c.Origins.addSkipHint(c.origin, err)
	}
	if place := c.head.describeCurrent(); place != "" {
		c.err = fmt.Errorf("%s, %s: %w", id, place, err)
	}
	c.failWithoutRecord(id, err)
}

// failWithoutRecord fails the chain with an error for which no single record is to blame.
func (c *Chain) failWithoutRecord(id Identity, err error) {
	if c.err == nil {
		c.err = fmt.Errorf("%s: %w", id, err)
	}
}

// recoverPanic turns a panic into the chain's failure. An operator defers it when it runs job code outside of a record.
func (c *Chain) recoverPanic(id Identity) {
	if cause := recover(); cause != nil {
		c.failWithoutRecord(id, panicError(cause))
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

// Open opens the operators, consumers first. Any Restore must come before it.
func (c *Chain) Open() error {
	return c.step(func() {
		c.openInputs()
		for _, open := range c.openers {
			open()
			if c.err != nil {
				return
			}
		}
		c.forwardProgress(c.out) // again, since the operators' hooks affect it and are only now known
	})
}

// Flush sends the partly filled batches, and the watermark.
func (c *Chain) Flush() error { return c.step(c.flush) }

func (c *Chain) flush() {
	c.needsFlush = false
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
