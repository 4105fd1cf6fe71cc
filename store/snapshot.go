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
	for _, t := range s.tables {
		snapshot.names = append(snapshot.names, t.stateName())
		snapshot.counts = append(snapshot.counts, make([]int64, s.config.Owned.Len()))
	}
	for shard := range s.config.Owned.Len() {
		for state, t := range s.tables {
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
	return sn.flush.view.Scan(nil, func(key, value []byte) error {
		e.Group, e.State = int(binary.BigEndian.Uint16(key)), int(binary.BigEndian.Uint16(key[2:]))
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

// Load adds an entry of a snapshot that is being restored. Follow it with Relieve.
func (s *Store) Load(e *Entry) error {
	hash := keygroups.Hash(e.Key)
	if group := s.config.Groups.Group(hash); group != e.Group || !s.config.Owned.Contains(group) {
		return fmt.Errorf("key %s is filed under key group %d, and belongs in %d", s.config.Describe(e.Key), e.Group, group)
	}
	s.Select(hash, e.Key)
	if err := s.tables[e.State].load(e.Value); err != nil {
		return fmt.Errorf("state %q, key %s: %w", s.tables[e.State].stateName(), s.config.Describe(e.Key), err)
	}
	return nil
}

// Keys returns, in order, the keys of a group that have a value in some state.
func (s *Store) Keys(group int) ([]string, error) {
	all := map[string]bool{}
	for state, t := range s.tables {
		hasValue := map[string]bool{}
		if partial := t.keys(group-s.config.Owned.Start, hasValue); partial {
			view := s.config.Backing.View()
			err := view.Scan(appendPrefix(nil, group, state), func(key, _ []byte) error {
				if _, cached := hasValue[string(key[prefixBytes:])]; !cached {
					all[string(key[prefixBytes:])] = true
				}
				return nil
			})
			if view.Close(); err != nil {
				return nil, broken(err)
			}
		}
		for key, has := range hasValue {
			if has {
				all[key] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(all)), nil
}
