package statetext

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/store"
)

// partCheck checks that parts fit their windows. In the order of a Sorter, a key's windows come before its parts.
type partCheck struct {
	state *declaredState
	key   []byte
	// numbers are the subkeys of the key's windows, in order.
	numbers []int64
	// encoded is the value of the key's last window, and line is where that was, or 0 if it has none.
	encoded []byte
	line    uint64

	// The rest is set at the key's first part.
	hasParts bool
	// spans are those of the sessions.
	spans []span
	// records is how many a count window has in its own line and in its parts so far, and count how many it claims.
	records, count int64
	sides          [2]sideOrder
}

// sideOrder follows one side of an interval join.
type sideOrder struct {
	// last is the time of the last record in the parts so far, and line is where that was.
	last int64
	line uint64
	// limit is the time of the first record in the key's own line.
	limit int64
}

func (c *partCheck) next(s *declaredState, e *savepoint.Sorted) error {
	key, sub := s.split(e.Key)
	if s != c.state || !bytes.Equal(key, c.key) {
		*c = partCheck{state: s, key: append(c.key[:0], key...), numbers: c.numbers[:0], encoded: c.encoded[:0]}
	}
	var number int64
	if s.Sub != nil {
		number = store.NumberOf(sub)
	}
	if e.Part == 0 {
		c.numbers = append(c.numbers, number)
		c.encoded = append(c.encoded[:0], e.Value...)
		c.line = e.Line
		return nil
	}
	if _, found := slices.BinarySearch(c.numbers, number); !found {
		return errors.New(`its window has no line without "part"; restore that line, or leave out the window's parts too`)
	}
	if !c.hasParts {
		if err := c.readWindow(); err != nil {
			return err
		}
	}
	part, err := s.valueJSON.Raw(e.Value)
	if err != nil {
		return err
	}
	switch s.windows.kind {
	case countWindows:
		return c.checkCount(part)
	case sessionWindows:
		return c.checkSession(part)
	case intervalJoin:
		return c.checkJoin(part, e.Line)
	}
	return nil
}

func (c *partCheck) readWindow() error {
	window, err := c.state.valueJSON.Raw(c.encoded)
	c.hasParts = true
	c.spans = spansOf(window.Elements())
	c.records = int64(window.Field("Acc").Len())
	c.count = window.Field("Count").Int64()
	for side, name := range joinSides {
		c.sides[side] = sideOrder{last: math.MinInt64, limit: math.MaxInt64}
		if records := window.Field(name).Elements(); len(records) > 0 {
			c.sides[side].limit = timeOf(records[0])
		}
	}
	return err
}

func (c *partCheck) checkCount(part codec.Raw) error {
	c.records += int64(part.Field("Acc").Len())
	if c.records > c.count {
		return fmt.Errorf("with it the window has %d records, and its Count in line %d is %d; that must include the records of its parts", c.records, c.line, c.count)
	}
	return nil
}

func (c *partCheck) checkSession(part codec.Raw) error {
	spans := spansOf(part.Elements())
	if len(spans) != 1 {
		return fmt.Errorf("it has %d sessions, and a part must have one", len(spans))
	}
	if _, found := sessionAt(c.spans, spans[0].last); !found {
		return fmt.Errorf("its Last is %d, and no session in line %d includes that time; restore the session, or leave out its parts too", spans[0].last, c.line)
	}
	return nil
}

func (c *partCheck) checkJoin(part codec.Raw, line uint64) error {
	left, right := part.Field(joinSides[0]).Elements(), part.Field(joinSides[1]).Elements()
	if (len(left) == 0) == (len(right) == 0) {
		return errors.New("a part must have records in either Left or Right")
	}
	side := 0
	records := left
	if len(right) > 0 {
		side = 1
		records = right
	}
	const rule = `records must be in the order of time, from the first part to the last and then in the line without "part"`
	order := &c.sides[side]
	first := timeOf(records[0])
	last := timeOf(records[len(records)-1])
	if first < order.last {
		return fmt.Errorf("in %s the time %d follows %d of line %d; %s", joinSides[side], first, order.last, order.line, rule)
	}
	if last > order.limit {
		return fmt.Errorf("in %s the time %d comes before %d of line %d; %s", joinSides[side], last, order.limit, c.line, rule)
	}
	order.last = last
	order.line = line
	return nil
}
