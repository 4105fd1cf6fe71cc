package operator

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/weir-io/weir/store"
)

// Lifetime is how long an entry of a state lives after it was last written. The zero value is for ever.
type Lifetime struct {
	Millis int64
	Domain Domain
}

// WriteTimesSuffix ends the name of the state that holds when another's entries were written.
const WriteTimesSuffix = "/written"

func isWriteTimesName(state string) bool { return strings.HasSuffix(state, WriteTimesSuffix) }

// expiry removes a state's entries when their lives are over. The state keeps their write times, which never go back.
//
// By the clock, alarms ring before records are handled, so a read never has to look at an
// entry's age. In event time the watermark depends on how splits interleave, so it only frees
// the space. A record or timer sees an entry while its own time is before the write time plus
// the life. A read removes nothing, since the next record may have an earlier time.
type expiry struct {
	chain   *Chain
	life    Lifetime
	line    *timeline
	written *store.State
}

// expiring is a state with write times, open at a key.
type expiring interface {
	// writeTimes returns those of the oldest entry and, if asked, of the newest.
	writeTimes(withNewest bool) (oldest, newest int64, ok bool)
	// expire removes the entries for which isOver holds. Those are the oldest, or else the newest.
	expire(isOver func(written int64) bool)
	// loadWriteTime gives an entry that has been loaded its write time, if there is such an entry.
	loadWriteTime(sub []byte, written int64)
}

// expires adds what a state with a lifetime stores.
func (s *State) expires(life Lifetime) {
	if life.Millis == 0 || s.Err != nil {
		return
	}
	s.NeedsTimes = life.Domain == EventTime
	s.Stored[0].TTLMillis = life.Millis
	sub := s.Stored[0].Sub
	if sub == nil {
		sub = codecOf[struct{}]().Schema()
	}
	s.Stored = slices.Insert(s.Stored, 0, Stored{
		Name: s.Name + WriteTimesSuffix, Kind: WriteTimesKind, Sub: sub, Value: codecOf[int64]().Schema(), Setting: life.Domain.String(),
	})
}

// newExpiry returns nil for a state that lives for ever.
func newExpiry(l *Local, state *store.State, life Lifetime, entries expiring) *expiry {
	if life.Millis == 0 {
		return nil
	}
	e := &expiry{chain: l.chain, life: life, written: l.core.newState(state.Name+WriteTimesSuffix, true)}
	// In event time, entries are all over for the end-of-input hooks. They are kept for a job that goes on with more input.
	state.Timing, state.Auxiliary, e.written.Auxiliary = life.Millis, e.inEventTime(), true
	e.written.Load = func(sub []byte, _ bool, value []byte) error {
		written, size := binary.Varint(value)
		if size != len(value) {
			return errors.New("its write time is malformed")
		}
		entries.loadWriteTime(sub, written)
		e.wrote(written)
		return nil
	}
	var ringingAt int64
	isOver := func(written int64) bool { return e.end(written) <= ringingAt || written == EndOfTime }
	e.line = l.core.addAlarm(life.Domain, true, alarm{
		next: func(from int64) (int64, bool) {
			oldest, newest, ok := entries.writeTimes(e.chain.watermark == EndOfTime)
			if newest == EndOfTime {
				return from, ok
			}
			return e.due(oldest, from), ok
		},
		ring: func(time int64) {
			ringingAt = time
			entries.expire(isOver)
		},
	})
	return e
}

// stamps returns the state of the write times, or nil for a nil expiry.
func (e *expiry) stamps() *store.State {
	if e == nil {
		return nil
	}
	return e.written
}

// inEventTime reports whether reads must look at write times. It is false for a nil expiry.
func (e *expiry) inEventTime() bool { return e != nil && e.life.Domain == EventTime }

func (e *expiry) end(written int64) int64 { return AddTime(written, e.life.Millis) }

// now returns the time of a read or a write. Code that runs for no record and no event-time timer goes by the watermark.
func (e *expiry) now() int64 {
	switch {
	case e.life.Domain == ProcessingTime:
		return e.line.time.reached
	case e.chain.time == StartOfTime:
		return e.chain.watermark
	default:
		return e.chain.time
	}
}

// hides reports whether an entry with that write time must be read as absent. It is only for event time.
func (e *expiry) hides(written int64) bool {
	end := e.end(written)
	return end <= e.now() && end != EndOfTime
}

// due returns when to remove an entry, given that its key has been woken for all before from. What a record
// writes more than a life behind the watermark stays until the next multiple of the life, for the late records that follow.
func (e *expiry) due(written, from int64) int64 {
	end := e.end(written)
	if end >= from || !e.inEventTime() {
		return end
	}
	past := from % e.life.Millis
	if past > 0 {
		past -= e.life.Millis
	}
	return AddTime(from, -past)
}

// wrote must follow each change of a write time. What is written at the end of time is removed at once, or no later job could.
func (e *expiry) wrote(written int64) {
	from := AddTime(e.chain.realWatermark(), 1)
	if e.line.time.ringing {
		from = min(from, e.chain.time)
	}
	if written == EndOfTime {
		e.line.wakeBy(e.chain.realWatermark())
	} else {
		e.line.wakeBy(e.due(written, from))
	}
}
