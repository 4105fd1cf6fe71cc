package operator

import (
	"fmt"
	"slices"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/keygroups"
)

type keySender[K, T any] struct {
	*outbox[row[K, T]]
	keyOf    func(T) K
	codec    *codec.Key[K]
	receiver Identity
	scratch  []byte
	sorter
	keys [runRecords]K
	_    apart
}

// Sender implements Route.
func (r *ByKey[K, T]) Sender(c *Chain, receiver Identity, out Outlet) Port {
	var weigh func(*row[K, T]) int
	if weighRecord := scale(r.Records); weighRecord != nil {
		weigh = func(r *row[K, T]) int { return weighRecord(&r.record) }
	}
	s := &keySender[K, T]{outbox: newOutbox(c, out, &r.spare, weigh), keyOf: r.KeyOf, codec: r.Key, receiver: receiver}
	s.prepare(c.Groups, out.Receivers, r.Key.IsWord())
	return runPort[T]{many: s.addRun, fewest: min(8+out.Receivers, runRecords), one: func(record T) {
		var hash uint64
		s.keys[0] = s.keyOf(record)
		if s.isWord {
			hash = keygroups.HashWord(s.codec.Word(&s.keys[0]))
		} else {
			hash = s.hash(&s.keys[0])
		}
		receiver := int(s.owners[s.groups.Group(hash)])
		b := s.lanes[receiver].filling
		if b == nil || s.Timed {
			b = s.stamp(receiver)
		}
		b.hashes = append(b.hashes, hash)
		b.origins = append(b.origins, c.origin)
		b.rows = append(b.rows, row[K, T]{s.keys[0], record})
		if len(b.rows) == b.review {
			s.review(receiver)
		}
	}}
}

func (s *keySender[K, T]) hash(key *K) uint64 {
	if !s.codec.Plain() {
		s.codec.Detach(key)
	}
	canonical := s.codec.Bytes(&s.scratch, key)
	if len(canonical) > codec.MaxKeyBytes {
		s.chain.fail(s.receiver, fault.Permanent(fmt.Errorf(
			"key %s takes %d bytes, and the limit is %d; key by a hash of it", printKey(*key), len(canonical), codec.MaxKeyBytes)))
	}
	return keygroups.Hash(canonical)
}

func (s *keySender[K, T]) addRun(records []T, r *run) {
	for i := range records {
		r.at = i
		key := &s.keys[uint8(i)]
		*key = s.keyOf(records[i])
		if s.isWord {
			s.hashes[uint8(i)] = s.codec.Word(key)
		} else {
			s.hashes[uint8(i)] = s.hash(key)
		}
	}
	s.sort(len(records))
	for receiver, first := range s.firsts {
		for at := first; at != endOfList; {
			at = s.fill(receiver, records, r, at)
		}
	}
	if !s.isWord {
		clear(s.keys[:len(records)])
	}
}

// fill adds a receiver's records from one on, until its batch is due for review. It returns the next.
func (s *keySender[K, T]) fill(receiver int, records []T, r *run, at uint16) uint16 {
	s.tell(receiver)
	b := s.lanes[receiver].filling
	n := len(b.rows)
	most := b.review
	rows, hashes, origins := slices.Grow(b.rows, b.limit-n)[:most], slices.Grow(b.hashes, b.limit-n)[:most], slices.Grow(b.origins, b.limit-n)[:most]
	var times []int64
	if s.Timed {
		times = slices.Grow(b.times, b.limit-n)[:most]
	}
	for ; n < most && at != endOfList; n, at = n+1, s.next[uint8(at)] {
		row := &rows[n]
		row.key, row.record, hashes[n], origins[n] = s.keys[uint8(at)], records[at], s.hashes[uint8(at)], r.origins[uint8(at)]
		if n < len(times) {
			times[n] = r.times[uint8(at)]
		}
	}
	b.rows = rows[:n]
	b.hashes = hashes[:n]
	b.origins = origins[:n]
	if s.Timed {
		b.times = times[:n]
	}
	if n == b.review {
		s.review(receiver)
	}
	return at
}

// sorter lists the records of a run by receiver. It has no type parameter, since the
// compiler inlines little into generic code that another package instantiates.
type sorter struct {
	groups keygroups.Space
	owners []uint16 // by key group
	isWord bool

	hashes [runRecords]uint64 // or words, until they are sorted
	firsts []uint16           // by receiver
	next   [runRecords]uint16
}

const endOfList = runRecords

func (s *sorter) prepare(groups keygroups.Space, receivers int, isWord bool) {
	s.groups, s.isWord, s.owners = groups, isWord, make([]uint16, groups.Count())
	s.firsts = make([]uint16, receivers, receivers+len(apart{}))
	for group := range s.owners {
		s.owners[group] = uint16(groups.Owner(group, receivers))
	}
}

func (s *sorter) sort(records int) {
	hashes := s.hashes[:records]
	groups := s.groups
	owners := s.owners
	firsts := s.firsts
	if s.isWord {
		for i, word := range hashes {
			hashes[i] = keygroups.HashWord(word)
		}
	}
	for receiver := range firsts {
		firsts[receiver] = endOfList
	}
	for i := len(hashes) - 1; i >= 0; i-- {
		first := &firsts[owners[groups.Group(hashes[i])]]
		s.next[i] = *first
		*first = uint16(i)
	}
}
