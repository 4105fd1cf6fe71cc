package operator

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/store"
)

// This file has what a job declares about a change of its keys. key_load.go carries it out.

// KeyMigration is a job's function from an operator's keys of one version to those of the next.
type KeyMigration struct {
	// Version is that of the keys that it returns.
	Version  int
	From, To *codec.Schema
	Merges   []Merge

	// convert takes and returns canonical bytes. describe prints a key that it takes.
	convert  func(old []byte) ([]byte, error)
	describe func(old []byte) string
}

// KeyMigrations are those of one operator, oldest first.
type KeyMigrations []KeyMigration

// NewKeyMigration returns the KeyMigration for a function.
func NewKeyMigration[Old, New any](version int, migrate func(Old) (New, error), merges []Merge) (KeyMigration, error) {
	if migrate == nil {
		return KeyMigration{}, errors.New("its function is nil")
	}
	from, errOld := codec.KeyFor[Old]()
	to, errNew := codec.KeyFor[New]()
	if err := cmp.Or(errOld, errNew); err != nil {
		return KeyMigration{}, err
	}
	m := KeyMigration{Version: version, From: from.Schema(), To: to.Schema(), Merges: merges}
	m.describe = func(old []byte) string { return describeKey(from, old) }
	m.convert = func(canonical []byte) ([]byte, error) {
		var old Old
		if err := from.Decode(canonical, &old); err != nil {
			return nil, err
		}
		key, err := migrate(old)
		if err != nil {
			return nil, err
		}
		canonical = to.Bytes(new([]byte), &key)
		if len(canonical) > codec.MaxKeyBytes {
			return nil, fmt.Errorf("the new key takes %d bytes, and the limit is %d", len(canonical), codec.MaxKeyBytes)
		}
		return canonical, nil
	}
	return m, nil
}

// apply takes a key through all the migrations.
func (all KeyMigrations) apply(key []byte) ([]byte, error) {
	for _, m := range all {
		err := Guard(func() (err error) {
			key, err = m.convert(key)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("key migration %d failed: %w", m.Version, err)
		}
	}
	return key, nil
}

// Merge is a job's function that merges two entries of one state, when a key migration gives them the same key.
type Merge struct {
	// State is nil if the function is.
	State *State
	bind  func(opened)
}

// MergeValues returns the Merge of a state that opens as *Value[V].
func MergeValues[V any](state *State, merge func(V, V) (V, error)) Merge {
	if merge == nil {
		return Merge{}
	}
	return Merge{state, func(o opened) { o.(*Value[V]).merge = merge }}
}

// MergeMapValues returns the Merge of a state that opens as *Map[M, V].
func MergeMapValues[M, V any](state *State, merge func(V, V) (V, error)) Merge {
	if merge == nil {
		return Merge{}
	}
	return Merge{state, func(o opened) { o.(*Map[M, V]).merge = merge }}
}

// MergeWindows returns the Merge of a state that opens as a Windower[In, Acc]. It uses only Merge and Len of funcs.
func MergeWindows[In, Acc any](state *State, funcs WindowFuncs[In, Acc]) Merge {
	return Merge{state, func(o opened) { o.(Windower[In, Acc]).Bind(funcs) }}
}

// MergeBy gives a state the Merge that it uses unless a key migration has one for it.
func (s *State) MergeBy(m Merge) {
	s.merge = m
	s.setMerges()
}

// setMerges notes in the schema that a key migration can merge the state's entries.
func (s *State) setMerges() {
	for i := range s.Stored {
		s.Stored[i].Merges = true
	}
}

// bindMerges gives each state of a subtask its newest Merge.
func (all KeyMigrations) bindMerges(l *Local) {
	for _, state := range l.states {
		merge := state.declared.merge
		for _, m := range all {
			for _, given := range m.Merges {
				if given.State == state.declared {
					merge = given
				}
			}
		}
		if merge.State != nil {
			merge.bind(state.opened)
		}
	}
}

// errNoMerge is the error of a state that needs a Merge, and has none.
var errNoMerge = errors.New("the state has no merge function; pass one to MigrateKey, made by the state's MergedBy")

// mergeRule says how a state takes the entries of several old keys under one new key.
//
// Entries collide if they have the same slot. That is the new key and the subkey. In a list it is the new key alone.
type mergeRule struct {
	kind Kind
	// expiry is nil unless the state has a time to live.
	expiry *expiry
	// merge is like the state's Load, for a slot that already has another old key's entries. A list needs none.
	merge func(sub []byte, isPart bool, encoded []byte) error
}

func (k *keyedCore) setMergeRule(state *store.State, rule mergeRule) { k.mergeRules[state] = rule }

// mergeDecoded decodes a value, and merges it with the one that a slot has so far.
func mergeDecoded[V any](values *codec.Codec[V], merge func(V, V) (V, error), sofar V, encoded []byte) (V, error) {
	if merge == nil {
		return sofar, errNoMerge
	}
	var next V
	if err := values.Decode(encoded, &next); err != nil {
		return sofar, err
	}
	return merge(sofar, next)
}

// OldKeys is the keyed state of an operator whose keys must be migrated.
type OldKeys struct {
	// Saved has the entries under their stored keys.
	Saved Saved
	// Migrations is how many of the operator's newest key migrations those keys must go through.
	Migrations int
	// Count adds to the entries that have been restored. Reading from Saved does not.
	Count func(entries uint64)
}

// KeyMigrator is a Saved in which some operators' keys may have to be migrated. Its Entries fails for those.
type KeyMigrator interface {
	OldKeys(uid string) (OldKeys, bool)
}

// ProgressCounter is a Saved that counts the entries which are read from it, to show how far a restore has come.
type ProgressCounter interface {
	// Uncounted returns the same snapshot for a caller that does the counting itself.
	Uncounted() (_ Saved, count func(entries uint64))
}
