// Package keygroups maps a key to its key group, and a key group to the subtask that owns it. It is internal to the
// engine, and not an API for other programs.
//
// A key's group depends only on the key's canonical bytes and the number of groups, so it never changes. Each subtask
// owns a contiguous range of groups, so a rescale moves whole groups.
package keygroups

import (
	"math/big"
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

const (
	// HashVersion is stored in every snapshot. In version 1 a key's group is the
	// high 32 bits of its XXH64 (seed 0), modulo the number of groups.
	HashVersion = 1

	// DefaultCount is the number of key groups unless a job asks for another.
	DefaultCount = 128
	// MaxCount is the most key groups that a job may have.
	MaxCount = 32768
)

// Hash hashes a key's canonical bytes. The high half picks the group, which
// leaves the low half free to place the key in a table.
func Hash(key []byte) uint64 { return xxhash.Sum64(key) }

// HashWord returns the Hash of the eight big-endian bytes of word. It is written out so that the compiler can inline
// it.
func HashWord(word uint64) uint64 {
	const (
		prime1 = 0x9E3779B185EBCA87
		prime2 = 0xC2B2AE3D27D4EB4F
		prime3 = 0x165667B19E3779F9
		prime4 = 0x85EBCA77C2B2AE63
		prime5 = 0x27D4EB2F165667C5
	)
	h := bits.RotateLeft64(bits.ReverseBytes64(word)*prime2, 31) * prime1
	h = bits.RotateLeft64(h^(prime5+8), 27)*prime1 + prime4
	h = (h ^ h>>33) * prime2
	h = (h ^ h>>29) * prime3
	return h ^ h>>32
}

// Space is a job's number of key groups, with a precomputed inverse so that Group needs no division.
type Space struct{ count, inverse uint64 }

// NewSpace returns the space of count groups, from 1 to MaxCount.
func NewSpace(count int) Space {
	return Space{count: uint64(count), inverse: ^uint64(0)/uint64(count) + 1}
}

// Count returns the number of groups.
func (s Space) Count() int { return int(s.count) }

// Group returns the group of the key that has this hash.
func (s Space) Group(hash uint64) int {
	remainder, _ := bits.Mul64(s.inverse*(hash>>32), s.count)
	return int(remainder)
}

// Owner returns the subtask that owns a group.
func (s Space) Owner(group, parallelism int) int { return group * parallelism / s.Count() }

// Owned returns the groups of one subtask.
func (s Space) Owned(subtask, parallelism int) Range {
	first := func(i int) int { return (i*s.Count() + parallelism - 1) / parallelism }
	return Range{Start: first(subtask), End: first(subtask + 1)}
}

// Range is the groups from Start up to, but not including, End.
type Range struct{ Start, End int }

// Len returns the number of groups in r.
func (r Range) Len() int { return max(r.End-r.Start, 0) }

// Contains reports whether a group is in r.
func (r Range) Contains(group int) bool { return r.Start <= group && group < r.End }

// Intersect returns the groups that are in both ranges. After a rescale, those are the groups that the owner of r reads
// from a file that was written for other.
func (r Range) Intersect(other Range) Range {
	return Range{Start: max(r.Start, other.Start), End: min(r.End, other.End)}
}

// Sharing returns the ranges of s's groups that can have a key in common with some groups of another space.
// Two groups can if they are equal modulo the greatest common divisor of the two counts.
func (s Space) Sharing(other Space, groups Range) (ranges []Range) {
	divisor := int(new(big.Int).GCD(nil, nil, big.NewInt(int64(s.count)), big.NewInt(int64(other.count))).Int64())
	wanted := make([]bool, divisor)
	for group := groups.Start; group < groups.End; group++ {
		wanted[group%divisor] = true
	}
	for group := range s.Count() {
		switch last := len(ranges) - 1; {
		case !wanted[group%divisor]:
		case last >= 0 && ranges[last].End == group:
			ranges[last].End++
		default:
			ranges = append(ranges, Range{Start: group, End: group + 1})
		}
	}
	return ranges
}
