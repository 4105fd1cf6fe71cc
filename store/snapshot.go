package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir-io/weir/keygroups"
)

// ErrBroken marks an error after which the working state cannot be trusted. The
// attempt must fail, and the next one starts from the last checkpoint.
var ErrBroken = errors.New("working state is unusable")

var errClosed = errors.New("the store is closed")

func broken(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrBroken, err)
}

// Snapshot is a store's entries at one moment. Any goroutine may scan it, once.
type Snapshot struct {
	owned  keygroups.Range
	names  []string
	counts [][]int64 // by state, then shard
	frozen []frozen  // every entry, without a backing
	flush  *flush    // with one
}

// Freeze takes a snapshot. With a backing it copies only what has changed, and
// sends that to the backing whatever becomes of the snapshot.
func (s *Store) Freeze() *Snapshot {
	snapshot := &Snapshot{owned: s.config.Owned}
	if s.writer != nil {
		snapshot.flush = newFlush()
	}
	snapshot.names = s.Names()
	for range s.saved {
		snapshot.counts = append(snapshot.counts, make([]int64, s.config.Owned.Len()))
	}
	for shard := range s.config.Owned.Len() {
		for state, t := range s.saved {
			snapshot.counts[state][shard] = t.count(shard)
			if f := t.freeze(shard, s.writer == nil, snapshot.flush); f != nil {
				snapshot.frozen = append(snapshot.frozen, f)
			}
		}
	}
	if f := snapshot.flush; f != nil {
		f.changes, f.wantView, snapshot.frozen = snapshot.frozen, true, nil
		s.writer.queue <- f
	}
	return snapshot
}

// Scan visits every entry, in the order of key group, state and key. It must be
// followed by Close. Badger can lose keys without an error, so Scan also checks
// the number of entries in each key group.
func (sn *Snapshot) Scan(visit func(*Entry) error) error {
	found := make([][]int64, len(sn.counts))
	for state := range found {
		found[state] = make([]int64, sn.owned.Len())
	}
	var refused error
	err := sn.each(func(e *Entry) error {
		found[e.State][e.Group-sn.owned.Start]++
		refused = visit(e)
		return refused
	})
	if refused != nil || errors.Is(err, ErrBroken) {
		return err
	} else if err != nil {
		return broken(err)
	}
	for state, counts := range sn.counts {
		for shard, want := range counts {
			if got := found[state][shard]; got != want {
				return broken(fmt.Errorf("state %q has %d entries in key group %d, and should have %d", sn.names[state], got, sn.owned.Start+shard, want))
			}
		}
	}
	return nil
}

func (sn *Snapshot) each(visit func(*Entry) error) error {
	for _, f := range sn.frozen {
		if err := f.each(visit); err != nil {
			return err
		}
	}
	if err := sn.flush.wait(); err != nil || sn.flush == nil {
		return err
	}
	e := new(Entry)
	return sn.flush.view.Scan([]byte{savedClass}, nil, func(key, value []byte) error {
		e.Group, e.State = int(binary.BigEndian.Uint16(key[1:])), int(binary.BigEndian.Uint16(key[3:]))
		e.Key, e.Value = key[prefixBytes:], value
		return visit(e)
	})
}

// Close waits until the backing has the snapshot's changes, and releases it.
func (sn *Snapshot) Close() {
	if sn.flush != nil && sn.flush.wait() == nil {
		sn.flush.view.Close()
	}
}

// Names returns the names of the tables that are saved. An Entry's State is an index into them.
func (s *Store) Names() []string {
	names := make([]string, len(s.saved))
	for i, t := range s.saved {
		names[i], _ = t.describe()
	}
	return names
}

// Names is Store.Names, for the goroutine that scans.
func (sn *Snapshot) Names() []string { return sn.names }

// Load adds an entry of a snapshot that is being restored. Follow it with Relieve.
func (s *Store) Load(e *Entry) error {
	t := s.saved[e.State]
	name, shape := t.describe()
	key, sub := e.Key, []byte(nil)
	if shape.Nested {
		key, sub = SplitKey(e.Key)
	}
	hash := keygroups.Hash(key)
	var err error
	if group := s.config.Groups.Group(hash); group != e.Group || !s.config.Owned.Contains(group) {
		err = fmt.Errorf("it is filed under key group %d, and belongs in %d", e.Group, group)
	} else {
		s.Select(hash, key)
		err = t.load(sub, e.Value)
		s.Settle()
	}
	if err != nil {
		return fmt.Errorf("state %q, key %s: %w", name, s.config.Describe(key), err)
	}
	return nil
}

// Keys returns, in order, the keys of a group that have state.
func (s *Store) Keys(group int) ([]string, error) {
	all := map[string]bool{}
	for index, t := range s.saved {
		_, shape := t.describe()
		if shape.Incidental {
			continue
		}
		deleted := map[string]bool{}
		note := func(key []byte, hasValue bool) {
			if !hasValue {
				deleted[string(key)] = true
			} else if key = shape.keyOf(key); !all[string(key)] {
				all[string(key)] = true
			}
		}
		if partial := t.eachKey(group-s.config.Owned.Start, note); !partial {
			continue
		}
		view := s.config.Backing.View()
		err := view.Scan(appendPrefix(nil, false, group, index), nil, func(key, _ []byte) error {
			if !deleted[string(key[prefixBytes:])] {
				note(key[prefixBytes:], true)
			}
			return nil
		})
		if view.Close(); err != nil {
			return nil, broken(err)
		}
	}
	return slices.Sorted(maps.Keys(all)), nil
}
