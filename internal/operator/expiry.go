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

// expiry removes a state's entries when their lifetime is over. Alarms ring before
// records are handled, so a read never has to look at an entry's age.
//
// A write time outlives an entry that is removed early. That way each has exactly
// one reminder, which is put off when it finds that the entry was written again.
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
	sub := s.Stored[0].Sub
	if sub == nil {
		sub = codecOf[struct{}]().Schema()
	}
	s.Stored = slices.Insert(s.Stored, 0, Stored{
		Name: s.Name + WriteTimesSuffix, Kind: WriteTimesKind, Sub: sub, Value: codecOf[int64]().Schema(), Setting: life.Domain.String(),
	})
}

// newExpiry returns nil for a state that lives for ever. It must be called before the state's own table is made.
func newExpiry(l *Local, name string, life Lifetime, remove func(sub []byte)) *expiry {
	if life.Millis == 0 {
		return nil
	}
	e := &expiry{local: l, life: life, written: table(l, name+WriteTimesSuffix, store.Shape{Nested: true, Incidental: true}, codecOf[int64]())}
	e.alarm = l.core.newAlarm(life.Domain, func(time int64, sub []byte) {
		written, _ := e.written.Seek(sub).Peek()
		if end := Later(written, life.Millis); end > time {
			e.alarm.set(end, sub)
			return
		}
		e.written.Delete()
		remove(sub)
	})
	e.alarm.keeps = true
	e.written.OnLoad = func(sub []byte) {
		written, _ := e.written.Peek()
		e.alarm.set(Later(written, life.Millis), sub)
	}
	return e
}

// wrote notes that an entry of the current key has been written.
func (e *expiry) wrote(sub []byte) {
	if e != nil {
		e.wroteSince(sub, StartOfTime)
	}
}

// wroteSince is wrote, with the earliest time that the write may count from.
func (e *expiry) wroteSince(sub []byte, earliest int64) {
	now := e.alarm.line.reached
	// How far the watermark has jumped past a timer is chance, and must not count.
	if at := e.local.chain.time; e.life.Domain == EventTime && (at > now || e.alarm.line.ringing) {
		now = at
	}
	now = max(now, earliest)
	written, existed := e.written.Seek(sub).Edit()
	if existed {
		*written = max(*written, now)
		return
	}
	*written = now
	e.alarm.set(Later(now, e.life.Millis), sub)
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
