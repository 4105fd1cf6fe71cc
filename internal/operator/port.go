package operator

import (
	"reflect"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
)

// Port is the input of an operator, to which its producer passes records. The interface hides their type.
type Port interface{ port() }

// emit is the Port for records of type T. Whoever receives a record owns it.
type emit[T any] func(T)

func (emit[T]) port() {}

// Side identifies a side output.
type Side struct {
	Name string
	Type reflect.Type
}

// The names of the side outputs that the engine feeds. They cannot clash with a job's own, whose names may not be empty
// or contain a slash.
const (
	LateSide     = "/late"
	RejectedSide = "/rejected"
)

// Consumers is the ports that an operator feeds, by output. The main one is the zero Side.
type Consumers map[Side][]Port

// output returns the function that feeds one of an operator's outputs, or nil if nothing consumes it.
func output[T any](c *Chain, id Identity, consumers Consumers, side Side, records *codec.Codec[T]) func(T) {
	if len(consumers[side]) == 0 {
		return nil
	}
	return detached(c, id, records, fanOut(c, id, records, consumers[side]))
}

// mainOutput is like output for the main output, but never returns nil.
func mainOutput[T any](c *Chain, id Identity, consumers Consumers, records *codec.Codec[T]) func(T) {
	return detached(c, id, records, fanOut(c, id, records, consumers[Side{}]))
}

// fanOut returns one function that feeds every consumer. If records have references, each consumer except the last gets
// a deep copy.
func fanOut[T any](c *Chain, id Identity, records *codec.Codec[T], consumers []Port) func(T) {
	if len(consumers) == 0 {
		return func(T) {}
	}
	last, ok := consumers[len(consumers)-1].(emit[T])
	if !ok {
		last = consumers[len(consumers)-1].(microBatchPort[T]).one
	}
	if len(consumers) == 1 {
		return last
	}
	others := detached(c, id, records, fanOut(c, id, records, consumers[:len(consumers)-1]))
	return func(record T) {
		others(record)
		last(record)
	}
}

// detached returns a function that passes a deep copy of its record to next. If the type has no references, it returns
// next itself.
func detached[T any](c *Chain, id Identity, records *codec.Codec[T], next func(T)) func(T) {
	if records.Plain() {
		return next
	}
	var scratch, none T
	return func(record T) {
		scratch = record
		err := records.Detach(&scratch)
		record = scratch
		scratch = none
		if err != nil {
			c.fail(id, fault.Permanent(err))
			return
		}
		next(record)
	}
}
