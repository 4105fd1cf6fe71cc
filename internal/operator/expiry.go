package operator

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/weir-io/weir/store"
)

// Lifetime is a state's time to live: how long an entry lives after its last write. The zero value means forever.
type Lifetime struct {
	Millis int64
	Domain Domain
}

// WriteTimesSuffix is appended to a state's name, to name the state that holds its entries' write times.
const WriteTimesSuffix = "/written"

func isWriteTimesName(state string) bool { return strings.HasSuffix(state, WriteTimesSuffix) }

// expiry enforces a state's time to live. The state keeps a write time for each entry, which never decreases.
//
// In processing time, expired entries are removed before the next record is handled, so a read never checks an entry's
// age.
//
// In event time, the watermark depends on how splits interleave, so it must not decide what a read sees. A record or a
// timer sees an entry if its own time is before the entry's write time plus the time to live. The watermark only frees
// the space. A read removes nothing, since the next record may have an earlier time.
type expiry struct {
	chain   *Chain
	life    Lifetime
	line    *timeline
	written *store.State
}

// expiring is a state with write times. Its methods act on the selected key.
type expiring interface {
	// writeTimes returns the write time of the oldest entry, and with withNewest that of the newest.
	writeTimes(withNewest bool) (oldest, newest int64, ok bool)
	// expire removes the entries for whose write time isOver holds. That is either the oldest entries, or those written
	// at EndOfTime.
	expire(isOver func(written int64) bool)
	// loadWriteTime sets the write time of an entry that has already been loaded, if there is one with that subkey.
	loadWriteTime(sub []byte, written int64)
}

// expires adds the write times to what a state stores, if it has a time to live.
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

// newExpiry returns the expiry of a state, or nil if it has no time to live.
func newExpiry(l *Local, state *store.State, life Lifetime, entries expiring) *expiry {
	if life.Millis == 0 {
		return nil
	}
	e := &expiry{chain: l.chain, life: life, written: l.core.newState(state.Name+WriteTimesSuffix, true)}
	// To the end-of-input hooks, every entry with a time to live in event time has expired. So such a state alone does
	// not make a key one to visit. The entries are still kept, in case the job is restored with more input.
	state.Timing = life.Millis
	state.Auxiliary = e.inEventTime()
	e.written.Auxiliary = true
	e.written.Load = func(sub []byte, _ bool, value []byte) error {
		written, err := decodeWriteTime(value)
		if err != nil {
			return err
		}
		entries.loadWriteTime(sub, written)
		e.wrote(written)
		return nil
	}
	var firingAt int64
	isOver := func(written int64) bool { return e.end(written) <= firingAt || written == EndOfTime }
	e.line = l.core.addTimerHandler(life.Domain, true, timerHandler{
		next: func(from int64) (int64, bool) {
			oldest, newest, ok := entries.writeTimes(e.chain.watermark == EndOfTime)
			if newest == EndOfTime {
				return from, ok
			}
			return e.due(oldest, from), ok
		},
		onTimer: func(time int64) {
			firingAt = time
			entries.expire(isOver)
		},
	})
	return e
}

func decodeWriteTime(encoded []byte) (int64, error) {
	written, size := binary.Varint(encoded)
	if size != len(encoded) {
		return 0, errors.New("its write time is malformed")
	}
	return written, nil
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

// now returns the time at which a read or a write happens. In event time, code that runs for neither a record nor an
// event-time timer uses the watermark.
func (e *expiry) now() int64 {
	switch {
	case e.life.Domain == ProcessingTime:
		return e.line.service.current
	case e.chain.time == StartOfTime:
		return e.chain.watermark
	default:
		return e.chain.time
	}
}

// hides reports whether an entry with the given write time must be read as absent. It applies only in event time.
func (e *expiry) hides(written int64) bool {
	end := e.end(written)
	return end <= e.now() && end != EndOfTime
}

// due returns when to remove an entry. from is the earliest time for which its key has not been woken yet.
//
// A very late record can write an entry that has already expired by the watermark. Such an entry stays until the next
// multiple of the time to live, so that the late records which follow still see it.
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

// wrote schedules the removal of an entry, and must be called after each change of a write time. An entry written at
// EndOfTime is removed at once, because it would never expire in a job restored from this one.
func (e *expiry) wrote(written int64) {
	from := AddTime(e.chain.realWatermark(), 1)
	if e.line.service.firing {
		from = min(from, e.chain.time)
	}
	if written == EndOfTime {
		e.line.wakeBy(e.chain.realWatermark())
	} else {
		e.line.wakeBy(e.due(written, from))
	}
}
