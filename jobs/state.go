package jobs

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
)

// State is a handle of a state that an operator with keys of type K may declare.
// It holds no state itself, so it can be a package variable, and serve several
// operators. A restore finds the state by its operator's UID and its name.
type State[K any] interface {
	declaration() declaration[K]
}

// declaration is what every handle holds. K ties it to operators with that key.
type declaration[K any] struct {
	state *operator.State
	// control, if set, adds the input that updates the state.
	control func() *graph.Edge
}

type handle[K any] struct{ state *operator.State }

func (h handle[K]) declaration() declaration[K] { return declaration[K]{state: h.state} } //nolint:unused // it implements State

// StateOption changes how a state is kept.
type StateOption struct {
	expires  bool
	ttl      time.Duration
	domain   operator.Domain
	formerly []string
}

// TTL removes a value, or an element of a list or map, once it has not been written for the duration d of processing
// time. That happens even if its key has no more records, and time passes while the job is stopped. Reading does not
// renew it, and neither does changing a value in place without Set.
//
// A TTL may be added, changed or removed across a restore.
func TTL(d time.Duration) StateOption {
	return StateOption{expires: true, ttl: d, domain: operator.ProcessingTime}
}

// EventTimeTTL is TTL in event time. An entry's write time is that of the record or timer
// that wrote it. A record or timer sees the entry while its own time is before the write
// time plus d. So the result does not depend on how far the watermark lags, which only
// frees the space. A record that is behind the watermark may find an entry freed.
//
// A write time never goes back: it is at least that of any earlier write to the entry,
// and in a list that of the element before.
func EventTimeTTL(d time.Duration) StateOption {
	return StateOption{expires: true, ttl: d, domain: operator.EventTime}
}

func newHandle[K any](options []StateOption, declare func(operator.Lifetime) *operator.State) handle[K] {
	var life operator.Lifetime
	var err error
	for _, o := range options {
		if o.expires {
			life = operator.Lifetime{Millis: o.ttl.Milliseconds(), Domain: o.domain}
			err = checkDuration("its time to live", o.ttl, false)
		}
	}
	state := declare(life)
	state.Err = cmp.Or(state.Err, err)
	return handle[K]{renamed(state, options)}
}

// renamed gives a state its former names.
func renamed(state *operator.State, options []StateOption) *operator.State {
	if i := slices.IndexFunc(state.Stored, func(s operator.Stored) bool { return s.Name == state.Name }); i >= 0 {
		for _, o := range options {
			state.Stored[i].Formerly = append(state.Stored[i].Formerly, o.formerly...)
		}
	}
	return state
}

// withoutTTL applies options to a state of a kind that cannot have a time to live.
func withoutTTL(state *operator.State, options []StateOption) *operator.State {
	if slices.ContainsFunc(options, func(o StateOption) bool { return o.expires }) {
		state.Err = cmp.Or(state.Err, errors.New("its kind of state cannot have a time to live"))
	}
	return renamed(state, options)
}

// ValueState is one value of type V for each key.
type ValueState[K, V any] struct{ handle[K] }

// Value returns the handle of a value state.
func Value[K, V any](name string, options ...StateOption) *ValueState[K, V] {
	return newValue[K, V](name, operator.ValueKind, options)
}

func newValue[K, V any](name string, kind operator.Kind, options []StateOption) *ValueState[K, V] {
	return &ValueState[K, V]{newHandle[K](options, func(life operator.Lifetime) *operator.State {
		return operator.DeclareValue[V](name, kind, life)
	})}
}

// Get returns the current key's value, or the zero value if it has none.
//
// Its maps, slices and pointers are the state's own until the function that was
// given c returns: changing what they point at changes the state, as in any Go
// code, and no snapshot in progress sees it. Do not keep them after that.
func (s *ValueState[K, V]) Get(c Keyed[K]) V {
	var value V
	if v := operator.Opened[*operator.Value[V]](c.subtask(), s.state); !v.Expired() {
		value, _ = v.Get()
	}
	return value
}

// Lookup is Get, and also reports whether the key has a value.
func (s *ValueState[K, V]) Lookup(c Keyed[K]) (V, bool) {
	if v := operator.Opened[*operator.Value[V]](c.subtask(), s.state); !v.Expired() {
		return v.Get()
	}
	var none V
	return none, false
}

// Set stores the current key's value. Whatever it points at is copied when the
// function that was given c returns, unless the state owns it already.
func (s *ValueState[K, V]) Set(c Keyed[K], value V) {
	v := operator.Opened[*operator.Value[V]](c.subtask(), s.state)
	v.Set(value)
	v.Written()
}

// Clear removes the current key's value.
func (s *ValueState[K, V]) Clear(c Keyed[K]) {
	operator.Opened[*operator.Value[V]](c.subtask(), s.state).Delete()
}
