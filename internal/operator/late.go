package operator

import (
	"fmt"
	"reflect"
)

// LateOutput returns the function that handles a late record. It counts the record, logs the first few, and passes it
// to the consumers of the late output.
func LateOutput[T any](l *Local) func(T) {
	consume := SideOutput[T](l, Side{LateSide, reflect.TypeFor[T]()})
	return func(record T) {
		c := l.chain
		if note, ok := c.shouldLog(c.Counts.Late.Add(1)); ok {
			c.Warn(describeLate(l, consume != nil) + note)
		}
		if consume != nil {
			consume(record)
		}
	}
}

// describeLate says which record is late, why, and what becomes of it.
func describeLate(l *Local, consumed bool) string {
	c := l.chain
	record := c.Origins.name(c.origin)
	if record == "" {
		record = "a record from an earlier operator"
	}
	fate := "is dropped"
	if consumed {
		fate = "goes to the late output"
	}
	reason := "the watermark is " + TimeText(c.watermark)
	if c.watermark == EndOfTime {
		reason = "the operator's input had ended"
	}
	return fmt.Sprintf("%s: %s is late and %s: its time is %s, and %s", l.id, record, fate, TimeText(c.time), reason)
}
