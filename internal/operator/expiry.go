package operator

import (
	"slices"

	"github.com/weir-io/weir/store"
)

// Lifetime is how long an entry of a state lives after it was last written. The zero value is for ever.
type Lifetime struct {
	Millis int64
	Domain Domain
}

// WriteTimesSuffix ends the name of the state that holds when another's entries were written.
const WriteTimesSuffix = "/written"

// expiry keeps the write times of a state's entries, and removes an entry when its life is over.
//
// By the clock, alarms ring before records are handled, so a read never has to look at an
// entry's age. In event time the watermark depends on how splits interleave, so it only frees
// the space. A record or timer sees an entry while its own time is before the write time plus
// the life. A read removes nothing, since the next record may have an earlier time.
//
// A write time never goes back, and outlives an entry that is removed early. That way
// it needs only one reminder, which is put off when it finds that the entry was written again.
type expiry struct {
	local   *Local
	life    Lifetime
	written *store.Table[int64]
	alarm   *alarm
}

// expires adds what a state with a lifetime stores. It comes first, so that a restore loads it first.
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

// shapeFor returns the shape of the table that holds a state's entries. Those that go by event time are all
// over for the end-of-input hooks, so their keys are not visited. They are kept for a job that goes on with more input.
func shapeFor(life Lifetime, nested bool) store.Shape {
	return store.Shape{Nested: nested, Incidental: life.Millis != 0 && life.Domain == EventTime}
}

// newExpiry returns nil for a state that lives for ever. It must be called before the state's own table is made.
func newExpiry(l *Local, name string, life Lifetime, remove func(sub []byte)) *expiry {
	if life.Millis == 0 {
		return nil
	}
	e := &expiry{local: l, life: life, written: table(l, name+WriteTimesSuffix, store.Shape{Nested: true, Incidental: true}, codecOf[int64]())}
	e.alarm = l.core.newAlarm(life.Domain, func(time int64, sub []byte) {
		if e.inEventTime() && time > l.chain.realWatermark() && time != EndOfTime {
			return // only the end of input has come
		}
		switch written, ok := e.written.Seek(sub).Peek(); {
		case !ok:
		case e.end(written) > time:
			e.alarm.set(e.end(written), sub)
		default:
			remove(sub)
			e.written.Seek(sub).Delete()
		}
	})
	e.alarm.keeps = true
	e.written.OnLoad = func(sub []byte) {
		written, _ := e.written.Peek()
		e.remind(sub, written)
	}
	return e
}

// inEventTime reports whether reads must look at write times. It is false for a nil expiry.
func (e *expiry) inEventTime() bool { return e != nil && e.life.Domain == EventTime }

func (e *expiry) end(written int64) int64 { return Later(written, e.life.Millis) }

// now returns the time of a read or a write. Code that runs for no record and no event-time timer goes by the watermark.
func (e *expiry) now() int64 {
	switch chain := e.local.chain; {
	case e.life.Domain == ProcessingTime:
		return e.alarm.line.reached
	case chain.time == StartOfTime:
		return chain.watermark
	default:
		return chain.time
	}
}

// isOver reports whether an entry with that write time is hidden from the code in hand.
func (e *expiry) isOver(written int64) bool {
	end := e.end(written)
	return end <= e.now() && end != EndOfTime
}

// hides reports whether an entry of the current key must be read as absent.
func (e *expiry) hides(sub []byte) bool { return e.inEventTime() && e.isOver(e.writeTime(sub)) }

// writeTime returns StartOfTime if the entry has none.
func (e *expiry) writeTime(sub []byte) int64 {
	if written, ok := e.written.Seek(sub).Peek(); ok {
		return written
	}
	return StartOfTime
}

// wrote notes that an entry of the current key has been written.
func (e *expiry) wrote(sub []byte) {
	if e != nil {
		e.raise(sub, e.now())
	}
}

// raise moves an entry's write time up to a time.
func (e *expiry) raise(sub []byte, to int64) {
	written, existed := e.written.Seek(sub).Edit()
	before := *written
	if existed && to <= before {
		return
	}
	*written = to
	if !existed || to == EndOfTime || e.isLate(before) && !e.isLate(to) {
		e.remind(sub, to)
	}
}

// isLate reports whether the alarms have gone past the end of an entry with that write time.
func (e *expiry) isLate(written int64) bool {
	switch chain := e.local.chain; {
	case !e.inEventTime():
		return false
	case e.alarm.line.ringing:
		return e.end(written) < chain.time
	default:
		return e.end(written) <= chain.realWatermark()
	}
}

// remind has an entry removed at its end. What a record writes more than a life behind the watermark stays
// until the next multiple of the life, for the late records that follow. A restore arrives at the same time.
func (e *expiry) remind(sub []byte, written int64) {
	at := e.end(written)
	if e.isLate(written) {
		watermark, life := e.local.chain.realWatermark(), e.life.Millis
		past := watermark % life
		if past < 0 {
			past += life
		}
		at = Later(watermark, life-past)
	}
	e.alarm.set(at, sub)
}

// loaded starts the life of a restored entry that was saved before its state had a lifetime.
func (e *expiry) loaded(sub []byte) {
	if e == nil {
		return
	}
	if _, ok := e.written.Seek(sub).Peek(); !ok {
		e.wrote(sub)
	}
}
