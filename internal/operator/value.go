package operator

import "github.com/weir-io/weir/store"

// Value is a value state: one value for each key.
type Value[V any] struct {
	store.Value[V]
	expiry  *expiry
	written store.Value[int64] // the write time, which remains after the value is deleted, until it expires
	// merge is nil unless a key migration can merge two values.
	merge func(V, V) (V, error)
}

// DeclareValue declares a state that opens as *Value[V]. Reducing and aggregating states are stored like one.
func DeclareValue[V any](name string, kind Kind, life Lifetime) *State {
	s, values := declare[V](name, kind, true)
	s.expires(life)
	s.open = func(l *Local) opened {
		v := new(Value[V])
		state := newState(l, name, false, values)
		v.Init(l.core.store, state, values)
		l.core.sampler.watch(state, v.Has)
		if v.expiry = newExpiry(l, state, life, v); v.expiry != nil {
			v.written.Init(l.core.store, v.expiry.written, codecOf[int64]())
		}
		state.Load = func(_ []byte, _ bool, encoded []byte) error {
			v.Written()
			return v.Load(encoded)
		}
		l.core.setMergeRule(state, mergeRule{kind, v.expiry, func(_ []byte, _ bool, encoded []byte) error {
			sofar, _ := v.Get()
			merged, err := mergeDecoded(values, v.merge, sofar, encoded)
			v.Set(merged)
			return err
		}})
		return v
	}
	return s
}

// Expired must be called before each Get. If it reports true, the value must be treated as absent.
func (v *Value[V]) Expired() bool { return v.expiry != nil && v.isHidden() }

func (v *Value[V]) isHidden() bool {
	return v.expiry.inEventTime() && v.expiry.hides(*v.written.Peek())
}

// Written must be called after each Set, to renew the time to live.
func (v *Value[V]) Written() {
	if v.expiry != nil {
		v.renew()
	}
}

func (v *Value[V]) renew() {
	now := v.expiry.now()
	if written, existed := v.written.Edit(); !existed || now > *written {
		*written = now
		v.expiry.wrote(now)
	}
}

func (v *Value[V]) writeTimes(bool) (oldest, newest int64, ok bool) {
	return *v.written.Peek(), *v.written.Peek(), v.written.Has()
}

func (v *Value[V]) expire(isOver func(int64) bool) {
	if isOver(*v.written.Peek()) {
		v.Delete()
		v.written.Delete()
	}
}

func (v *Value[V]) loadWriteTime(_ []byte, written int64) { v.written.Set(written) }
