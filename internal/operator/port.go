package operator

import (
	"reflect"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
)

// Port is where an operator puts its records, with their type hidden.
type Port interface{ port() }

// emit is the Port for records of type T. Whoever receives a record owns it.
type emit[T any] func(T)

func (emit[T]) port() {}

// Side identifies a side output.
type Side struct {
	Name string
	Type reflect.Type
}

// The names of the side outputs that the engine feeds. A job's own may not be empty or have a slash.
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

// mainOutput is output for the main one, and is never nil.
func mainOutput[T any](c *Chain, id Identity, consumers Consumers, records *codec.Codec[T]) func(T) {
	return detached(c, id, records, fanOut(c, id, records, consumers[Side{}]))
}

// fanOut returns one function that feeds every consumer. All but the last get a
// copy of a record with references.
func fanOut[T any](c *Chain, id Identity, records *codec.Codec[T], consumers []Port) func(T) {
	if len(consumers) == 0 {
		return func(T) {}
	}
	last, ok := consumers[len(consumers)-1].(emit[T])
	if !ok {
		last = consumers[len(consumers)-1].(runPort[T]).one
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

// detached returns next, behind a deep copy if records of this type have references.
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
