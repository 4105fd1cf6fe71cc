package table

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

// filter is a blocked Bloom filter: all the bits of a key are in one 64-bit word. With twelve bits for each key, its
// false positive rate is about 1%. An empty filter matches every key.
type filter []byte

func filterBytes(keys int) int { return 8 * (keys*12/64 + 1) }

func filterHash(key []byte) uint64 { return xxhash.Sum64(key) }

func (f filter) place(hash uint64) (word []byte, bits uint64) {
	bits = 1<<(hash>>58) | 1<<(hash>>52&63) | 1<<(hash>>46&63) | 1<<(hash>>40&63) | 1<<(hash>>34&63)
	return f[uint64(uint32(hash))*uint64(len(f)/8)>>32*8:], bits
}

func (f filter) add(hash uint64) {
	word, bits := f.place(hash)
	binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)|bits)
}

func (f filter) mayHave(hash uint64) bool {
	if len(f) == 0 {
		return true
	}
	word, bits := f.place(hash)
	return binary.LittleEndian.Uint64(word)&bits == bits
}
