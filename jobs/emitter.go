package jobs

import (
	"context"

	"github.com/weir-io/weir/internal/operator"
)

// Emitter is how a function emits records. It is valid only during the call that it is passed to.
type Emitter[T any] struct {
	emit  func(T)
	local *operator.Local
}

// Call is an *Emitter or a *Context of any type.
type Call interface {
	subtask() *operator.Local
}

func (e *Emitter[T]) subtask() *operator.Local { return e.local }

// Emit sends a record on. Its maps, slices and pointers are copied, so they may
// be reused, or be part of a state.
func (e *Emitter[T]) Emit(record T) { e.emit(record) }

// Context returns a context that ends with the job's current attempt.
func (e *Emitter[T]) Context() context.Context { return e.local.Env().Context }

// Time returns the event time of the current record or timer, or StartOfTime if there is none. A record that is emitted
// without a time is never late: the next keyed operator gives it the millisecond after its own watermark.
func (e *Emitter[T]) Time() Time { return Time(e.local.Time()) }

// Watermark returns the event time up to which the input is taken to be complete.
func (e *Emitter[T]) Watermark() Time { return Time(e.local.Watermark()) }

// Now returns the processing time. Use it instead of time.Now, so that tests can move it.
func (e *Emitter[T]) Now() Time { return Time(e.local.Now()) }
