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
	keys [microBatchSize]K
	_    cacheLinePad
}

// Sender implements Route.
func (r *ByKey[K, T]) Sender(c *Chain, receiver Identity, out Outlet) Port {
	var weigh func(*row[K, T]) int
	if weighRecord := weigherOf(r.Records); weighRecord != nil {
		weigh = func(r *row[K, T]) int { return weighRecord(&r.record) }
	}
	s := &keySender[K, T]{outbox: newOutbox(c, out, &r.pool, weigh), keyOf: r.KeyOf, codec: r.Key, receiver: receiver}
	s.prepare(c.Groups, out.Receivers, r.Key.IsWord())
	return microBatchPort[T]{many: s.addMicroBatch, minRecords: min(8+out.Receivers, microBatchSize), one: func(record T) {
		var hash uint64
		s.keys[0] = s.keyOf(record)
		if s.isWord {
			hash = keygroups.HashWord(s.codec.Word(&s.keys[0]))
		} else {
			hash = s.hash(&s.keys[0])
		}
		receiver := int(s.owners[s.groups.Group(hash)])
		b := s.channels[receiver].filling
		if b == nil || s.Timed {
			b = s.beginRow(receiver)
		}
		b.hashes = append(b.hashes, hash)
		b.origins = append(b.origins, c.origin)
		b.rows = append(b.rows, row[K, T]{s.keys[0], record})
		if len(b.rows) == b.checkAt {
			s.sendIfFull(receiver)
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

func (s *keySender[K, T]) addMicroBatch(records []T, r *microBatch) {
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

// fill appends a receiver's records to its batch, starting with the record at index at, until the batch must be checked
// for fullness. It returns the index of the receiver's next record, or endOfList.
func (s *keySender[K, T]) fill(receiver int, records []T, r *microBatch, at uint16) uint16 {
	s.syncProgress(receiver)
	b := s.channels[receiver].filling
	n := len(b.rows)
	most := b.checkAt
	rows := slices.Grow(b.rows, b.limit-n)[:most]
	hashes := slices.Grow(b.hashes, b.limit-n)[:most]
	origins := slices.Grow(b.origins, b.limit-n)[:most]
	var times []int64
	if s.Timed {
		times = slices.Grow(b.times, b.limit-n)[:most]
	}
	for ; n < most && at != endOfList; n, at = n+1, s.next[uint8(at)] {
		row := &rows[n]
		row.key = s.keys[uint8(at)]
		row.record = records[at]
		hashes[n] = s.hashes[uint8(at)]
		origins[n] = r.origins[uint8(at)]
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
	if n == b.checkAt {
		s.sendIfFull(receiver)
	}
	return at
}

// sorter groups the records of a micro-batch by receiver, as one linked list for each. It has no type parameters,
// because the compiler inlines little into generic code that another package instantiates.
type sorter struct {
	groups keygroups.Space
	owners []uint16 // the receiver of each key group
	isWord bool

	hashes [microBatchSize]uint64 // for integer keys, the keys themselves until sort hashes them
	firsts []uint16               // the first record of each receiver's list
	next   [microBatchSize]uint16
}

const endOfList = microBatchSize

func (s *sorter) prepare(groups keygroups.Space, receivers int, isWord bool) {
	s.groups = groups
	s.isWord = isWord
	s.owners = make([]uint16, groups.Count())
	s.firsts = make([]uint16, receivers, receivers+len(cacheLinePad{}))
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
