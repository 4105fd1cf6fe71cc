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

// Async is a map whose calls run side by side. It is always the head of its
// chain, so that it can hold the watermark behind the records that it still owes.
// It has no state: a barrier waits for its calls.
type Async[In, Out any] struct {
	Input  *codec.Codec[In]
	Output *codec.Codec[Out]
	Call   func(context.Context, In) (Out, error)
	// Concurrency bounds a subtask's records in hand, whether or not their calls have returned.
	Concurrency, Retries int
	Timeout, Pause       time.Duration
}

type asyncHead[In, Out any] struct {
	*Async[In, Out]
	local *Local
	next  func(Out)
	calls []*call[Out] // in the order of their records
	input progress

	// limit is Concurrency, or less if the steps after this one would take too long over so many results.
	limit int
	// The results that have left since the head last had none ready.
	emitted       int
	emittingSince time.Time
}

type call[Out any] struct {
	time     int64
	origin   origin
	progress progress // that held before its record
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

// try makes one try of a call. It gives up at the timeout even if job code does not heed its context, so each try gets a copy of the record.
func (h *asyncHead[In, Out]) try(c *call[Out], record In, retries int) {
	var result Out
	ctx, cancel := context.WithTimeout(h.local.chain.Context, h.Timeout)
	defer cancel()
	stopWatching := context.AfterFunc(ctx, func() { h.tryFailed(c, record, retries, h.whyGivenUp(ctx)) })
	err := Guard(func() (err error) {
		own := record
		if err = h.Input.Detach(&own); err != nil {
			return fault.Permanent(err)
		}
		result, err = h.Call(ctx, own)
		return err
	})
	if ctx.Err() != nil || !stopWatching() {
		return // it has been given up, or is about to be
	}
	if err != nil {
		h.tryFailed(c, record, retries, err)
		return
	}
	h.finish(c, result, nil)
}

// whyGivenUp explains a try whose context ended before its call returned.
func (h *asyncHead[In, Out]) whyGivenUp(try context.Context) error {
	switch {
	case errors.Is(try.Err(), context.DeadlineExceeded):
		return fmt.Errorf("no answer within %s: %w", h.Timeout, try.Err())
	case h.local.chain.Context.Err() == nil:
		return errors.New("the call ended with runtime.Goexit")
	}
	return try.Err()
}

// tryFailed begins the next try after a pause that doubles, or else ends the call.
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
	for n := 0; n < stride && len(h.calls) > 0 && h.calls[0].done.Load() && chain.err == nil; n++ {
		c := h.calls[0]
		h.calls[0], h.calls, more = nil, h.calls[1:], true
		if h.emitted == 0 {
			h.emittingSince = time.Now()
		}
		h.emitted++
		h.show(c.progress)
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
	h.show(input)
	if !more && h.emitted > 0 {
		h.adjustLimit()
	}
	return more
}

// adjustLimit keeps the calls in hand to what the next steps get through in about a second, since a barrier waits for that.
func (h *asyncHead[In, Out]) adjustLimit() {
	fitting := recordsWithin(time.Second+h.local.chain.WriteOverhead(), h.emitted, time.Since(h.emittingSince))
	h.limit = min(fitting, h.limit+h.emitted, h.Concurrency)
	h.emitted = 0
}

func (h *asyncHead[In, Out]) show(p progress) {
	if chain := h.local.chain; !chain.ending {
		chain.pass(p)
		chain.watermark = p.watermark
	}
}

func (h *asyncHead[In, Out]) waiting() bool { return len(h.calls) > 0 }
func (*asyncHead[In, Out]) place() string   { return "" }
