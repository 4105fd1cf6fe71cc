package statetext

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/store"
)

// This file checks the rules that the operators rely on, and that a schema cannot express.

// checkEngineTypes refuses a schema that differs in a part that no job chooses.
func (s *state) checkEngineTypes() error {
	is := func(schema *wire.Schema, kind codec.Kind) bool { return schema.Kind == uint32(kind) }
	switch {
	case s.Sub != nil && s.Kind != wire.State_MAP && s.Kind != wire.State_WRITE_TIMES && !is(s.Sub, codec.Int64):
		return errors.New(`its subkey_schema must be "int64"`)
	case s.Kind == wire.State_WRITE_TIMES && !is(s.Value, codec.Int64):
		return errors.New(`its value_schema must be "int64"`)
	case s.Kind == wire.State_TIMERS && (!is(s.Value, codec.Struct) || len(s.Value.Fields) > 0):
		return errors.New("its value_schema must be a struct with no fields")
	}
	return nil
}

// A valueCheck is given a value that fits its schema.
type valueCheck func(codec.Literal) error

// valueCheck returns nil if every value that fits the schema is valid.
func (s *state) valueCheck() valueCheck {
	switch s.windows.kind {
	case countWindows:
		return func(window codec.Literal) error {
			if count := numberIn(window, "Count"); count < 1 || count >= s.windows.size {
				return fmt.Errorf("its Count is %d, and an open window has from 1 to %d records", count, s.windows.size-1)
			}
			return nil
		}
	case sessionWindows:
		return checkSessions
	case intervalJoin:
		return checkJoinBuffers
	}
	return nil
}

// numberIn gives 0 if the schema has no such field, in which case a restore refuses the state.
func numberIn(object codec.Literal, name string) int64 {
	n, _ := object.Member(name).Integer(codec.Int64)
	return int64(n)
}

func checkSessions(sessions codec.Literal) error {
	var count int
	var previous int64
	for session := range sessions.Elements() {
		first, last := numberIn(session, "First"), numberIn(session, "Last")
		if last < first {
			return fmt.Errorf("session %d ends at %d, before it begins", count, last)
		} else if count > 0 && first <= previous {
			return fmt.Errorf("session %d begins at %d, and the one before it ends at %d; sessions must be in order, and apart", count, first, previous)
		}
		count++
		previous = last
	}
	if count == 0 {
		return errors.New("it has no session; leave the line out")
	}
	return nil
}

func checkJoinBuffers(waiting codec.Literal) error {
	for _, side := range joinSides {
		previous := int64(math.MinInt64)
		for record := range waiting.Member(side).Elements() {
			time := numberIn(record, "Time")
			if time < previous {
				return fmt.Errorf("in %s the time %d follows %d; records must be in the order of time", side, time, previous)
			}
			previous = time
		}
	}
	return nil
}

func (im *Import) stateAt(e *savepoint.Sorted) *declaredState {
	return im.operators[im.metadata.Operators[e.Operator].Uid].listed[e.State]
}

// checkEntries looks at the entries in their order, for what no single line shows.
func (im *Import) checkEntries(ctx context.Context) error {
	var s, timed *declaredState
	var list listCheck
	var parts partCheck
	err := im.entries.Each(ctx, func(e *savepoint.Sorted) error {
		if s == nil || s.operator.number != e.Operator || s.number != e.State {
			s = im.stateAt(e)
			timed = s.needsWriteTimes()
			list.begun = false
		}
		var err error
		switch s.Kind {
		case wire.State_LIST:
			err = list.next(e)
		case wire.State_WINDOWS:
			err = parts.next(s, e)
		}
		if err != nil {
			return atLine(e.Line, fmt.Errorf("%s: %s: %w", s, s.describe(&e.Entry), err))
		}
		if timed != nil {
			return im.addTimedKey(s, timed, e)
		}
		return nil
	})
	if repeated, ok := errors.AsType[savepoint.RepeatedKeyError](err); ok {
		s := im.stateAt(&repeated.Sorted)
		return atLine(repeated.Line, fmt.Errorf("%s: %s is in line %d already", s, s.describe(&repeated.Entry), repeated.FirstLine))
	}
	return err
}

// listCheck follows the elements of one state's lists, whose numbers may have no gaps.
type listCheck struct {
	begun  bool
	key    []byte
	number int64
	line   uint64
}

func (c *listCheck) next(e *savepoint.Sorted) error {
	const highest = 1 << 62 // which leaves room for appends
	key, sub := store.SplitKey(e.Key)
	number := store.NumberOf(sub)
	if number < 0 || number > highest {
		return fmt.Errorf("the elements of a list are numbered from 0 to %d", highest)
	}
	if c.begun && bytes.Equal(key, c.key) && number != c.number+1 {
		return fmt.Errorf("the element before it, in line %d, has the subkey %d; number a list's elements without gaps", c.line, c.number)
	}
	*c = listCheck{true, append(c.key[:0], key...), number, e.Line}
	return nil
}

// needsWriteTimes takes a state with a time to live, or the state that holds its write times. It returns the
// former if each of its entries must have a write time, and otherwise nil. An entry without one counts its time
// to live from the restore. If event time has not begun, that entry would expire at the first watermark.
func (s *declaredState) needsWriteTimes() *declaredState {
	if s.Kind == wire.State_WRITE_TIMES {
		s = s.operator.states[strings.TrimSuffix(s.Name, operator.WriteTimesSuffix)]
	}
	if s == nil || s.operator.Watermark != nil {
		return nil
	}
	if times := s.operator.states[writeTimesOf(s.Name)]; times == nil || times.Setting != operator.EventTime.String() {
		return nil
	}
	return s
}

// These are the last byte of a key in timedKeys, so that a write time comes just before its entry.
const (
	isWriteTime = iota
	isEntry
)

// addTimedKey stores an entry whose subkey is | size of the subkey | subkey | mark |.
func (im *Import) addTimedKey(s, timed *declaredState, e *savepoint.Sorted) error {
	key, sub := s.split(e.Key)
	mark := byte(isWriteTime)
	if s == timed {
		mark = isEntry
	}
	im.key = store.JoinKey(store.JoinKey(im.key[:0], key, nil), sub, []byte{mark})
	return im.timedKeys.Add(&savepoint.Sorted{Entry: store.Entry{State: timed.number, Key: im.key}, Operator: e.Operator, Line: e.Line}, store.EntryShape{Nested: true})
}

func (im *Import) checkWriteTimes(ctx context.Context) error {
	var last savepoint.Sorted
	return im.timedKeys.Each(ctx, func(e *savepoint.Sorted) error {
		subject, mark := e.Key[:len(e.Key)-1], e.Key[len(e.Key)-1]
		if mark == isEntry && (last.Operator != e.Operator || last.State != e.State || !bytes.Equal(last.Key, subject)) {
			return atLine(e.Line, fmt.Errorf("%s has a time to live in event time, and there is no watermark to count this entry's from; "+
				`add a line of the type "written" for it, or give the operator a watermark`, im.stateAt(e)))
		}
		last.Operator = e.Operator
		last.State = e.State
		last.Key = append(last.Key[:0], subject...)
		return nil
	})
}
