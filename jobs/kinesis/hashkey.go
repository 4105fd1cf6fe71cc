package kinesis

import (
	"bytes"
	"crypto/md5"
	"math/big"
)

// hashKey is the 128-bit number, in big-endian order, by which Kinesis chooses a record's shard.
type hashKey [md5.Size]byte

// parseHashKey reads a hash key in decimal. It returns 0 for anything else.
func parseHashKey(decimal string) (key hashKey) {
	n, ok := new(big.Int).SetString(decimal, 10)
	if ok && n.BitLen() <= 8*len(key) {
		n.FillBytes(key[:])
	}
	return key
}

// hashRange is the hash keys of a shard, with both ends.
type hashRange struct{ low, high hashKey }

func (r hashRange) contains(key hashKey) bool {
	return bytes.Compare(r.low[:], key[:]) <= 0 && bytes.Compare(key[:], r.high[:]) <= 0
}
