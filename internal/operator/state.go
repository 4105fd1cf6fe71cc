package operator

import (
	"fmt"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
)

// Kind is how a state is laid out in a snapshot. The numbers are those of wire.State_Kind.
type Kind uint8

// The kinds of state.
const (
	ValueKind Kind = iota + 1
	SplitsKind
	TransactionsKind
	ListKind
	MapKind
	ReducingKind
	AggregatingKind
	TimersKind
	WriteTimesKind
	WindowsKind
	SplitListKind
	UnionListKind
	BroadcastKind
)

// Stored describes a state as snapshots store it. It is part of the job's schema.
type Stored struct {
	Name string
	// Formerly lists the state's earlier names.
	Formerly []string
	Kind     Kind
	// Key is nil unless the state is keyed. Sub is nil unless a key can have many entries.
	Key, Sub, Value *codec.Schema
	// Setting describes what gives the entries their meaning, such as a window's size.
	Setting string
	// TTLMillis is the time to live of its entries, or 0.
	TTLMillis int64
	// Topics are those that a source's splits belong to, if it has any.
	Topics []string
	// KeyVersion is that of the operator's last key migration, or 0. FormerKeys has the key type that each of them takes.
	KeyVersion int
	FormerKeys []*codec.Schema
	// Merges says that a key migration can merge two entries whose keys become one.
	Merges bool
	// IsFormerWindows says that the job has not declared the state: see FormerWindows.
	IsFormerWindows bool
}

// State declares a state of an operator. Its address is its identity.
type State struct {
	Name string
	// Stored lists what the state puts in snapshots. If Keyed is set, the operator fills in each Key.
	Stored []Stored
	Keyed  bool
	// NeedsWatermarks says that some input must have event time, and NeedsTimes that every record must.
	NeedsWatermarks, NeedsTimes bool
	// Err, if set, says why the declaration is invalid.
	Err  error
	open func(*Local) opened
	// merge, if it has a State, is used in a key migration that has no Merge for this state.
	merge Merge
	// These are only for windows.
	formers       []*State
	declareFormer func(FormerWindows) (*State, error)
}

// opened is the instance of a state in one subtask. Its type depends on the kind of state.
type opened interface{}

// Local is one subtask of one operator, as its job code sees it.
type Local struct {
	chain     *Chain
	id        Identity
	core      *keyedCore // nil unless the operator is keyed
	states    []openedState
	consumers Consumers
	sides     map[Side]Port
}

type openedState struct {
	declared *State
	opened   opened
}

func newLocal(c *Chain, id Identity, consumers Consumers, core *keyedCore, states []*State) *Local {
	l := &Local{chain: c, id: id, core: core, consumers: consumers, sides: map[Side]Port{}}
	for _, state := range states {
		l.states = append(l.states, openedState{state, state.open(l)})
	}
	return l
}

// Env returns the subtask's environment.
func (l *Local) Env() *Env { return &l.chain.Env }

// Time returns the event time of the current record or timer.
func (l *Local) Time() int64 { return l.chain.time }

// Watermark returns the event time up to which the input is complete.
func (l *Local) Watermark() int64 { return l.chain.watermark }

// Now returns the processing time. In a keyed operator, the timers up to that time have fired.
func (l *Local) Now() int64 {
	if l.core != nil && l.core.processingTime.inUse() {
		return l.core.processingTime.current
	}
	return l.chain.Now()
}

func (l *Local) fail(err error) {
	if err != nil {
		l.chain.fail(l.id, err)
	}
}

// Opened returns this subtask's instance of a state. S must be the type that the state's Declare function documents.
func Opened[S any](l *Local, declared *State) S {
	for _, state := range l.states {
		if state.declared == declared {
			return state.opened.(S)
		}
	}
	panic(l.undeclared(declared))
}

func (l *Local) undeclared(state *State) error {
	err := fmt.Errorf("state %q is used but not declared; pass it to the call that makes the operator", state.Name)
	l.chain.failWithoutRecord(l.id, fault.Permanent(err)) // no record is at fault
	return err
}

// SideOutput returns the function that feeds one of the operator's side outputs, or nil if nothing consumes it.
func SideOutput[T any](l *Local, side Side) func(T) {
	port, made := l.sides[side]
	if !made {
		records, err := codec.For[T]()
		l.fail(fault.Permanent(err))
		if err != nil {
			return nil
		}
		port = emit[T](output(l.chain, l.id, l.consumers, side, records))
		l.sides[side] = port
	}
	return port.(emit[T])
}

// declare starts the declaration of a state whose entries hold values of type V.
func declare[V any](name string, kind Kind, keyed bool) (*State, *codec.Codec[V]) {
	s := &State{Name: name, Keyed: keyed}
	values, err := codec.For[V]()
	s.Err = err
	if err == nil {
		s.Stored = []Stored{{Name: name, Kind: kind, Value: values.Schema()}}
	}
	return s, values
}

// codecOf returns the codec of a type that is known to be encodable, and panics otherwise.
func codecOf[V any]() *codec.Codec[V] {
	c, err := codec.For[V]()
	if err != nil {
		panic(err)
	}
	return c
}

// copyOf returns a value that shares nothing with the one it is given.
func copyOf[V any](l *Local, values *codec.Codec[V], value V) V {
	if values.Plain() {
		return value
	}
	copied := value
	l.fail(fault.Permanent(values.Detach(&copied)))
	return copied
}
