package operator

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
)

// Async is a map operator whose calls run concurrently. It is always the head of its chain, so that it can hold the
// watermark back behind the records whose results it has not emitted yet. It has no state, because a barrier waits
// until all its calls have finished.
type Async[In, Out any] struct {
	Input  *codec.Codec[In]
	Output *codec.Codec[Out]
	Call   func(context.Context, In) (Out, error)
	// Concurrency limits the records that a subtask has taken and not yet emitted, even if their calls have returned.
	Concurrency, Retries int
	Timeout, Pause       time.Duration
}

type asyncHead[In, Out any] struct {
	*Async[In, Out]
	local *Local
	next  func(Out)
	calls []*call[Out] // in the order of their records
	input progress

	// limit is Concurrency, or less if the operators after this one would take too long to process that many results.
	limit int
	// How many results have been emitted since the head last had none ready, and when the first of them was.
	emitted       int
	emittingSince time.Time
}

type call[Out any] struct {
	time     int64
	origin   origin
	progress progress // the input's progress just before the record
	done     atomic.Bool
	result   Out
	err      error
}

// Build implements Spec.
func (a *Async[In, Out]) Build(c *Chain, id Identity, consumers Consumers) Port {
	c.head = &asyncHead[In, Out]{
		Async: a, local: newLocal(c, id, consumers, nil, nil), next: mainOutput(c, id, consumers, a.Output), input: noProgress, limit: a.Concurrency,
	}
	return nil
}

func (h *asyncHead[In, Out]) take(_ *Inlet, offered Batch, from, to int) int {
	b := offered.(*batch[In])
	for ; from < to && len(h.calls) < h.limit; from++ {
		c := &call[Out]{time: StartOfTime, origin: b.origins[from], progress: h.input}
		record := b.rows[from]
		if len(b.times) > 0 {
			c.time = b.times[from]
		}
		h.calls = append(h.calls, c)
		go h.try(c, record, 0)
	}
	return from
}

// try makes one attempt at a call. It gives up at the timeout even if job code ignores its context. An abandoned
// attempt may therefore still be running, so each attempt gets its own copy of the record.
func (h *asyncHead[In, Out]) try(c *call[Out], record In, retries int) {
	var result Out
	ctx, cancel := context.WithTimeout(h.local.chain.Context, h.Timeout)
	defer cancel()
	stopWatching := context.AfterFunc(ctx, func() { h.tryFailed(c, record, retries, h.abandonCause(ctx)) })
	err := Guard(func() (err error) {
		own := record
		if err = h.Input.Detach(&own); err != nil {
			return fault.Permanent(err)
		}
		result, err = h.Call(ctx, own)
		return err
	})
	if ctx.Err() != nil || !stopWatching() {
		return // the AfterFunc above handles this attempt
	}
	if err != nil {
		h.tryFailed(c, record, retries, err)
		return
	}
	h.finish(c, result, nil)
}

// abandonCause returns the error of an attempt whose context ended before its call returned.
func (h *asyncHead[In, Out]) abandonCause(try context.Context) error {
	switch {
	case errors.Is(try.Err(), context.DeadlineExceeded):
		return fmt.Errorf("no answer within %s: %w", h.Timeout, try.Err())
	case h.local.chain.Context.Err() == nil:
		return errors.New("the call ended with runtime.Goexit")
	}
	return try.Err()
}

// tryFailed retries the call with exponential backoff, or ends it with an error.
func (h *asyncHead[In, Out]) tryFailed(c *call[Out], record In, retries int, err error) {
	var none Out
	attempt := h.local.chain.Context
	switch {
	case fault.IsPermanent(err):
		h.finish(c, none, err)
	case retries == h.Retries:
		h.finish(c, none, fmt.Errorf("record %s, after %d tries: %w", printKey(record), retries+1, err))
	default:
		select {
		case <-time.After(h.Pause << min(retries, 6)):
			go h.try(c, record, retries+1)
		case <-attempt.Done():
			h.finish(c, none, attempt.Err())
		}
	}
}

func (h *asyncHead[In, Out]) finish(c *call[Out], result Out, err error) {
	c.result = result
	c.err = err
	c.done.Store(true)
	h.local.chain.Wake()
}

func (h *asyncHead[In, Out]) advance(input progress) (more bool) {
	chain := h.local.chain
	h.input = input
	for n := 0; n < stepSize && len(h.calls) > 0 && h.calls[0].done.Load() && chain.err == nil; n++ {
		c := h.calls[0]
		h.calls[0] = nil
		h.calls = h.calls[1:]
		more = true
		if h.emitted == 0 {
			h.emittingSince = time.Now()
		}
		h.emitted++
		h.publish(c.progress)
		chain.time = c.time
		chain.origin = c.origin
		if c.err != nil {
			h.local.fail(c.err)
		} else {
			h.next(c.result)
		}
	}
	chain.origin = noOrigin
	if len(h.calls) > 0 {
		input = progress{watermark: h.calls[0].progress.watermark}
	}
	h.publish(input)
	if !more && h.emitted > 0 {
		h.adjustLimit()
	}
	return more
}

// adjustLimit limits the outstanding calls to what the following operators can process in about a second, since a
// barrier has to wait for all of them.
func (h *asyncHead[In, Out]) adjustLimit() {
	fitting := recordsWithin(time.Second+h.local.chain.WriteOverhead(), h.emitted, time.Since(h.emittingSince))
	h.limit = min(fitting, h.limit+h.emitted, h.Concurrency)
	h.emitted = 0
}

func (h *asyncHead[In, Out]) publish(p progress) {
	if chain := h.local.chain; !chain.ending {
		chain.forwardProgress(p)
		chain.watermark = p.watermark
	}
}

func (h *asyncHead[In, Out]) hasPendingOutput() bool { return len(h.calls) > 0 }
func (*asyncHead[In, Out]) describeCurrent() string  { return "" }
