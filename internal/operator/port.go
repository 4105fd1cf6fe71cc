package operator

import (
	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
)

// Port is where an operator puts its records, with their type hidden.
type Port interface{ port() }

// emit is the Port for records of type T. Whoever receives a record owns it.
type emit[T any] func(T)

func (emit[T]) port() {}

// fanOut returns one function that feeds every consumer. All but the last get a
// copy of a record with references.
func fanOut[T any](c *Chain, id Identity, records *codec.Codec[T], consumers []Port) func(T) {
	if len(consumers) == 0 {
		return func(T) {}
	}
	last := consumers[len(consumers)-1].(emit[T])
	if len(consumers) == 1 {
		return last
	}
	others := detached(c, id, records, fanOut(c, id, records, consumers[:len(consumers)-1]))
	return func(record T) {
		others(record)
		last(record)
	}
}

// detached returns next, behind a deep copy if records of this type have references.
func detached[T any](c *Chain, id Identity, records *codec.Codec[T], next func(T)) func(T) {
	if records.Plain() {
		return next
	}
	var scratch, none T
	return func(record T) {
		scratch = record
		err := records.Detach(&scratch)
		record, scratch = scratch, none
		if err != nil {
			c.fail(id, fault.Permanent(err))
			return
		}
		next(record)
	}
}
