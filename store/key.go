package store

import "encoding/binary"

// The forms of a key in a slot. Most keys fit in its two words, which saves a
// second cache miss.
const (
	// Forms 0 to inlineBytes are a key of so many bytes, big-endian and padded with zeros.
	inlineBytes = 16
	// A longKey is in the arena, and the first word is its offset.
	longKey = 17
	// Forms pairKey to pairKey+8 are a nested entry's: the first word is a key of so many bytes, and the second a subkey of 8.
	pairKey = 18
)

// key is the key of an entry, ready to be compared with slots.
type key struct {
	words [2]uint64
	hash  uint32
	match uint32 // inUse and the form, as in a slot's meta
	long  []byte
}

func (k *key) set(hash uint32, canonical []byte) {
	if k.hash = hash; len(canonical) > inlineBytes {
		k.long, k.match = canonical, inUse|longKey
		return
	}
	var padded [inlineBytes]byte
	copy(padded[:], canonical)
	k.words = [2]uint64{binary.BigEndian.Uint64(padded[:]), binary.BigEndian.Uint64(padded[8:])}
	k.match = inUse | uint32(len(canonical))
}

func (k *key) appendTo(dst []byte) []byte {
	if k.match == inUse|longKey {
		return append(dst, k.long...)
	}
	return appendWords(dst, k.words, k.match&formOf)
}

func appendWords(dst []byte, words [2]uint64, form uint32) []byte {
	start := len(dst)
	if form >= pairKey {
		size := int(form - pairKey)
		dst = binary.BigEndian.AppendUint64(append(dst, 0, byte(size)), words[0])
		return binary.BigEndian.AppendUint64(dst[:start+2+size], words[1])
	}
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, words[0]), words[1])[:start+int(form)]
}
