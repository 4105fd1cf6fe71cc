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
	b, chain := offered.(*batch[In]), h.local.chain
	for ; from < to && len(h.calls) < h.limit; from++ {
		c, record := &call[Out]{time: StartOfTime, origin: b.origins[from], progress: h.input}, b.rows[from]
		if len(b.times) > 0 {
			c.time = b.times[from]
		}
		h.calls = append(h.calls, c)
		go func() {
			c.result, c.err = h.persist(chain.Context, record)
			c.done.Store(true)
			chain.Wake()
		}()
	}
	return from
}

// persist makes a call and its retries, with a pause between them that doubles.
func (a *Async[In, Out]) persist(ctx context.Context, record In) (result Out, err error) {
	for try := 0; ; try++ {
		if result, err = a.try(ctx, record); err == nil || fault.IsPermanent(err) {
			return result, err
		}
		if try == a.Retries {
			return result, fmt.Errorf("record %s, after %d tries: %w", printKey(record), try+1, err)
		}
		select {
		case <-time.After(a.Pause << min(try, 6)):
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
}

// try gives up at the timeout even if the call does not heed its context, so each gets a record of its own.
func (a *Async[In, Out]) try(ctx context.Context, record In) (none Out, err error) {
	if err := a.Input.Detach(&record); err != nil {
		return none, fault.Permanent(err)
	}
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	var result Out
	returned := make(chan error, 1)
	go func() {
		returned <- Guard(func() (err error) {
			result, err = a.Call(ctx, record)
			return err
		})
	}()
	select {
	case err = <-returned:
		if err == nil {
			return result, nil
		}
	case <-ctx.Done():
		err = ctx.Err()
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within %s: %w", a.Timeout, err)
	}
	return none, err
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
		chain.time, chain.origin = c.time, c.origin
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
