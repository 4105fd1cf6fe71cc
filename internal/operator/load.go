package operator

import (
	"errors"
	"fmt"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/store"
)

// This file restores keyed state.

// newState adds a state to a keyed operator's store. nested says that its entries have subkeys.
func newState[V any](l *Local, name string, nested bool, values *codec.Codec[V]) *store.State {
	state := l.core.newState(name, nested)
	if values.Marshals() {
		var value V
		state.Check = func(encoded []byte) error { return values.Decode(encoded, &value) }
	}
	return state
}

func (k *keyedCore) newState(name string, nested bool) *store.State {
	state := k.store.NewState(name)
	state.Nested = nested
	return state
}

// loadNumbered returns the Load of a state whose subkeys are numbers.
func loadNumbered[V any](values *codec.Codec[V], add func(number int64, value V)) func([]byte, bool, []byte) error {
	var value V
	return func(sub []byte, _ bool, encoded []byte) error {
		err := values.Decode(encoded, &value)
		add(store.NumberOf(sub), value)
		return err
	}
}

// loadWithParts returns the Load of a state that has one value for each key, and perhaps parts.
func loadWithParts[V any](column *store.Value[V], values *codec.Codec[V], loaded func(), addPart func(part V, encoded []byte) error) func([]byte, bool, []byte) error {
	return func(_ []byte, isPart bool, encoded []byte) error {
		if !isPart {
			defer loaded()
			return column.Load(encoded)
		}
		var part V
		if err := values.Decode(encoded, &part); err != nil {
			return err
		}
		return addPart(part, encoded)
	}
}

// restore uses the snapshot's tables as they are if it can, and otherwise loads each entry.
func (k *keyedCore) restore(from Saved) error {
	if migrator, ok := from.(KeyMigrator); ok {
		if old, ok := migrator.OldKeys(k.id.UID); ok {
			return k.migrateKeys(old)
		}
	}
	if tables, ok := from.Tables(k.id.UID, k.owned); ok && k.store.CanAttach(tables) {
		if err := k.store.Attach(tables); err != nil || tables.Decodable {
			return err
		}
		return k.checkValues(from)
	}
	// Load the write times in a second pass, since the entries that they belong to must exist.
	isWriteTimes := func(s *store.State) bool { return isWriteTimesName(s.Name) }
	if err := k.readEntries(from, func(s *store.State) bool { return !isWriteTimes(s) }, k.store.Load); err != nil {
		return err
	}
	return k.readEntries(from, isWriteTimes, k.store.Load)
}

// checkValues decodes the saved values whose bytes only job code can judge.
func (k *keyedCore) checkValues(from Saved) error {
	return k.readEntries(from, func(s *store.State) bool { return s.Check != nil }, k.store.CheckEntry)
}

// readEntries calls take for each saved entry of the chosen states.
func (k *keyedCore) readEntries(from Saved, chosen func(*store.State) bool, take func(*store.Entry) error) error {
	names := make([]string, len(k.store.States()))
	isAnyChosen := false
	for i, state := range k.store.States() {
		if chosen(state) {
			names[i] = state.Name
			isAnyChosen = true
		}
	}
	if !isAnyChosen {
		return nil
	}
	err := from.Entries(k.id.UID, k.owned, names, func(e *store.Entry) error {
		if err := take(e); err != nil {
			return fault.Permanent(err)
		}
		return k.chain.err
	})
	return explainBadEntry(err, k.store.Annotate)
}

// explainBadEntry has annotate name the entry of a BadEntryError. It returns any other error as it is.
func explainBadEntry(err error, annotate func(*store.Entry, error) error) error {
	if bad, ok := errors.AsType[BadEntryError](err); ok {
		return fault.Permanent(annotate(bad.Entry, bad.Cause))
	}
	return err
}

func (c *Chain) restoreKeyed(from Saved) {
	k := c.keyed
	k.readClock()
	k.eventTime.current = c.watermark
	if err := k.restore(from); err != nil && c.err == nil {
		c.err = fmt.Errorf("restoring %s: %w", k.id, err)
	}
}
