package operator

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store"
)

// A key migration restores a subtask in three steps:
//
//  1. It reads the entries of every key group, since any old key may get a new key that the subtask owns.
//  2. It gives each entry of a state with a time to live its write time, which is stored apart from it.
//  3. It sorts the entries by new key and then by old key, and loads them in that order. So the order of merging
//     depends on neither the parallelism, nor the key groups, nor the snapshot's format.

const (
	// An operator's subtasks divide sortMemory among themselves, but each takes at least minSortMemory.
	sortMemory    = 16 << 20
	minSortMemory = 1 << 20
	// progressStep is how many restored entries are counted at a time.
	progressStep = 128
)

// movedEntry is an entry on its way from its old key to its new one.
type movedEntry struct {
	state, part int
	// written is its write time, if its state has a time to live.
	written                    int64
	oldKey, newKey, sub, value []byte
}

func (e *movedEntry) encode(dst []byte) []byte {
	for _, number := range [...]int64{int64(e.state), int64(e.part), e.written} {
		dst = binary.AppendVarint(dst, number)
	}
	for _, field := range [...][]byte{e.oldKey, e.newKey, e.sub} {
		dst = append(binary.AppendVarint(dst, int64(len(field))), field...)
	}
	return append(dst, e.value...)
}

// decode undoes encode. The entry then points into encoded.
func (e *movedEntry) decode(encoded []byte) {
	next := func() int64 {
		number, size := binary.Varint(encoded)
		encoded = encoded[size:]
		return number
	}
	e.state = int(next())
	e.part = int(next())
	e.written = next()
	for _, field := range [...]*[]byte{&e.oldKey, &e.newKey, &e.sub} {
		size := next()
		*field, encoded = encoded[:size], encoded[size:]
	}
	e.value = encoded
}

// movedState is a state of the store, as a key migration sees it.
type movedState struct {
	*store.State
	mergeRule
	// writeTimes is the index of the state that has its write times, if it has an expiry.
	writeTimes int
	// owner is the index of the state whose write times it has, or else its own.
	owner int
}

// keyLoad is one subtask's key migration.
type keyLoad struct {
	core       *keyedCore
	from       OldKeys
	migrations KeyMigrations
	states     []movedState
	// unpaired has the entries that wait for their write times, and those times. moved has the entries to load.
	unpaired, moved  entrySorter
	sortKey, encoded []byte
	// steps counts the entries that have been read or loaded.
	steps int

	// The slot that is being loaded: the start of its sort keys, its first old key, its latest write time, and the
	// number of its entries so far.
	slot, firstOldKey []byte
	written           int64
	loaded            int64
}

// migrateKeys restores the entries whose new keys the subtask owns.
func (k *keyedCore) migrateKeys(from OldKeys) error {
	l := &keyLoad{core: k, from: from, migrations: k.keyMigrations[len(k.keyMigrations)-from.Migrations:], states: k.movedStates()}
	for _, sorter := range []*entrySorter{&l.unpaired, &l.moved} {
		*sorter = entrySorter{ctx: k.chain.Context, backing: k.backing, memory: max(sortMemory/k.chain.Parallelism, minSortMemory)}
		defer sorter.close()
	}
	if err := l.read(); err != nil {
		return err
	}
	if err := l.pairWriteTimes(); err != nil {
		return err
	}
	l.unpaired.close()
	var e movedEntry
	return l.moved.each(func(encoded []byte) error {
		e.decode(encoded)
		l.countStep(2)
		if err := l.load(&e); err != nil {
			return fault.Permanent(err)
		}
		return k.chain.err
	})
}

func (k *keyedCore) movedStates() []movedState {
	all := k.store.States()
	states := make([]movedState, len(all))
	for i, state := range all {
		states[i] = movedState{State: state, mergeRule: k.mergeRules[state], owner: i}
	}
	for i := range states {
		if expiry := states[i].expiry; expiry != nil {
			states[i].writeTimes = slices.Index(all, expiry.written)
			states[states[i].writeTimes].owner = i
		}
	}
	return states
}

// countStep counts a step of which so many make up one restored entry.
func (l *keyLoad) countStep(stepsPerEntry int) {
	l.steps++
	if l.steps >= stepsPerEntry*progressStep {
		l.from.Count(progressStep)
		l.steps = 0
	}
}

// read gives the sorters the entries whose new keys the subtask owns.
func (l *keyLoad) read() error {
	chain := l.core.chain
	var names []string
	for _, state := range l.states {
		names = append(names, state.Name)
	}
	var e movedEntry
	var hasKey, isOwned bool
	err := l.from.Saved.Entries(l.core.id.UID, keygroups.Range{End: chain.Groups.Count()}, names, func(stored *store.Entry) (err error) {
		l.countStep(2 * chain.Parallelism) // reading is half of the work, and every subtask reads every entry
		oldKey, sub := l.split(stored)
		if !hasKey || !bytes.Equal(oldKey, e.oldKey) {
			hasKey = true
			e.oldKey = append(e.oldKey[:0], oldKey...)
			if e.newKey, err = l.migrations.apply(oldKey); err != nil {
				return BadEntryError{stored, err}
			}
			isOwned = l.core.owned.Contains(chain.Groups.Group(keygroups.Hash(e.newKey)))
		}
		if !isOwned {
			return nil
		}
		e.state = stored.State
		e.part = stored.Part
		e.sub = sub
		e.value = stored.Value
		if l.states[l.states[e.state].owner].expiry != nil {
			return l.addUnpaired(&e)
		}
		return l.addMoved(&e)
	})
	return explainBadEntry(err, func(stored *store.Entry, cause error) error {
		oldKey, _ := l.split(stored)
		return l.annotate(stored.State, oldKey, cause)
	})
}

func (l *keyLoad) split(stored *store.Entry) (key, sub []byte) {
	return store.EntryShape{Nested: l.states[stored.State].Nested}.Split(stored)
}

func (l *keyLoad) annotate(state int, oldKey []byte, err error) error {
	return fmt.Errorf("state %q, old key %s: %w", l.states[l.states[state].owner].Name, l.migrations[0].describe(oldKey), err)
}

// addUnpaired sorts an entry just after its write time:
//
//	| old key | state | subkey | 0 for the write time, 1 for the entry |
func (l *keyLoad) addUnpaired(e *movedEntry) error {
	owner := l.states[e.state].owner
	key := appendOrdered(binary.BigEndian.AppendUint16(appendOrdered(l.sortKey[:0], e.oldKey), uint16(owner)), e.sub)
	l.sortKey = appendFlag(key, e.state == owner)
	l.encoded = e.encode(l.encoded[:0])
	return l.unpaired.add(l.sortKey, l.encoded)
}

func appendFlag(dst []byte, flag bool) []byte {
	if flag {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// pairWriteTimes passes the unpaired entries on, each with its write time. One that has none counts as written now.
func (l *keyLoad) pairWriteTimes() error {
	var e movedEntry
	// The last write time, and the last entry.
	var time, previous pairedEntry
	return l.unpaired.each(func(encoded []byte) (err error) {
		e.decode(encoded)
		state := l.states[e.state]
		if state.owner != e.state {
			l.countStep(2)
			if e.written, err = decodeWriteTime(e.value); err != nil {
				return fault.Permanent(l.annotate(e.state, e.oldKey, err))
			}
			time.set(state.owner, &e)
			return nil
		}
		e.written = state.expiry.now()
		if time.hasStateAndKeyOf(&e) && bytes.Equal(time.sub, e.sub) {
			e.written = time.written
		}
		if state.kind == ListKind && previous.hasStateAndKeyOf(&e) { // as in List.loadWriteTime
			e.written = max(e.written, previous.written)
		}
		previous.set(e.state, &e)
		return l.addMoved(&e)
	})
}

// pairedEntry is a copy of what pairWriteTimes must remember of an entry.
type pairedEntry struct {
	isSet       bool
	state       int
	oldKey, sub []byte
	written     int64
}

func (p *pairedEntry) set(state int, e *movedEntry) {
	*p = pairedEntry{true, state, append(p.oldKey[:0], e.oldKey...), append(p.sub[:0], e.sub...), e.written}
}

func (p *pairedEntry) hasStateAndKeyOf(e *movedEntry) bool {
	return p.isSet && p.state == e.state && bytes.Equal(p.oldKey, e.oldKey)
}

// addMoved sorts an entry into the order of loading. An old key's parts come before the entry that they belong to.
//
//	in a list: | slot | write time | old key | subkey |
//	otherwise: | slot | whether it has expired | old key | part |
func (l *keyLoad) addMoved(e *movedEntry) error {
	key := l.appendSlot(l.sortKey[:0], e)
	if l.states[e.state].kind == ListKind {
		written := store.NumberKey(e.written)
		l.sortKey = append(appendOrdered(append(key, written[:]...), e.oldKey), e.sub...)
	} else {
		part := uint32(e.part)
		if part == 0 {
			part = math.MaxUint32
		}
		l.sortKey = binary.BigEndian.AppendUint32(appendOrdered(appendFlag(key, l.hasExpired(e)), e.oldKey), part)
	}
	l.encoded = e.encode(l.encoded[:0])
	return l.moved.add(l.sortKey, l.encoded)
}

// appendSlot appends the part of a sort key that colliding entries share. It follows the order of the store, so that a
// large collection is filled one chunk after another.
func (l *keyLoad) appendSlot(dst []byte, e *movedEntry) []byte {
	dst = appendOrdered(binary.BigEndian.AppendUint64(dst, keygroups.Hash(e.newKey)), e.newKey)
	dst = binary.BigEndian.AppendUint16(dst, uint16(e.state))
	switch l.states[e.state].kind {
	case ListKind:
		return dst
	case MapKind:
		dst = binary.BigEndian.AppendUint64(dst, uint64(store.NameOrder(e.sub)))
	}
	return appendOrdered(dst, e.sub)
}

func (l *keyLoad) hasExpired(e *movedEntry) bool {
	expiry := l.states[e.state].expiry
	return expiry != nil && expiry.end(e.written) <= expiry.line.limit()
}

// load adds an entry to the store.
func (l *keyLoad) load(e *movedEntry) (err error) {
	l.sortKey = l.appendSlot(l.sortKey[:0], e)
	if !bytes.Equal(l.sortKey, l.slot) {
		l.slot = append(l.slot[:0], l.sortKey...)
		l.firstOldKey = append(l.firstOldKey[:0], e.oldKey...)
		l.written = e.written
		l.loaded = 0
	}
	state := l.states[e.state]
	switch {
	case state.kind == ListKind:
		number := store.NumberKey(l.loaded)
		e.sub = number[:]
		err = l.put(e, e.state, e.value)
	case bytes.Equal(e.oldKey, l.firstOldKey):
		err = l.put(e, e.state, e.value)
	case l.hasExpired(e):
		return nil // merging would give it the life of the slot's newest entry
	default:
		err = l.merge(e)
	}
	l.loaded++
	l.written = max(l.written, e.written)
	if err != nil || state.expiry == nil {
		return err
	}
	l.encoded = binary.AppendVarint(l.encoded[:0], l.written)
	return l.put(e, state.writeTimes, l.encoded)
}

// put loads a value into a state, under an entry's new key and subkey.
func (l *keyLoad) put(e *movedEntry, state int, value []byte) error {
	entry := store.Entry{Group: l.core.chain.Groups.Group(keygroups.Hash(e.newKey)), State: state, Key: e.newKey, Value: value, Part: e.part}
	if l.states[state].Nested {
		l.sortKey = store.JoinKey(l.sortKey[:0], e.newKey, e.sub)
		entry.Key = l.sortKey
	}
	return l.core.store.Load(&entry)
}

func (l *keyLoad) merge(e *movedEntry) error {
	k := l.core
	state := l.states[e.state]
	k.store.Select(keygroups.Hash(e.newKey), e.newKey)
	err := Guard(func() error { return state.merge(e.sub, e.part > 0, e.value) })
	if err != nil {
		describe := l.migrations[0].describe
		return fmt.Errorf("state %q: the old keys %s and %s both become %s: %w", state.Name, describe(l.firstOldKey), describe(e.oldKey), k.describe(e.newKey), err)
	}
	k.store.FinishKey()
	if k.store.NeedsBudgetCheck() {
		k.store.BetweenKeys()
	}
	return nil
}
