package operator

import "github.com/weir-io/weir/store"

// Value is one value for each key.
type Value[V any] struct {
	*store.Table[V]
	expiry *expiry
}

// DeclareValue declares a state that opens as *Value[V]. Reducing and aggregating states are stored like one.
func DeclareValue[V any](name string, kind Kind, life Lifetime) *State {
	s, values := declare[V](name, kind, true)
	s.expires(life)
	s.open = func(l *Local) opened {
		v := new(Value[V])
		v.expiry = newExpiry(l, name, life, func([]byte) { v.Delete() })
		v.Table = table(l, name, shapeFor(life, false), values)
		if v.expiry != nil {
			v.OnLoad = v.expiry.loaded
		}
		return v
	}
	return s
}

// Expired must precede each Get. If it is true, the value must be read as absent.
func (v *Value[V]) Expired() bool { return v.expiry != nil && v.expiry.hides(nil) }

// Written must follow each Set.
func (v *Value[V]) Written() {
	if v.expiry != nil {
		v.expiry.wrote(nil)
	}
}
