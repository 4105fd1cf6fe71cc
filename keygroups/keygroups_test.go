package keygroups

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

func TestRangesPartitionTheGroupsEvenly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		space := NewSpace(1 + random.IntN(1<<random.IntN(16)))
		parallelism := 1 + random.IntN(space.Count())
		next := 0
		fewest := space.Count() / parallelism
		for subtask := range parallelism {
			owned := space.Owned(subtask, parallelism)
			if owned.Start != next || owned.Len() < fewest || owned.Len() > fewest+1 {
				t.Fatalf("subtask %d of %d owns %v of %d groups", subtask, parallelism, owned, space.Count())
			}
			for ; next < owned.End; next++ {
				if owner := space.Owner(next, parallelism); owner != subtask {
					t.Fatalf("group %d is in the range of %d, but its owner is %d", next, subtask, owner)
				}
			}
		}
		if next != space.Count() {
			t.Fatalf("%d subtasks own %d of %d groups", parallelism, next, space.Count())
		}
	}
}

func TestARescaleReadsEveryGroupOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 300 {
		space := NewSpace(1 + random.IntN(200))
		before, after := 1+random.IntN(space.Count()), 1+random.IntN(space.Count())
		reads := make([]int, space.Count())
		for reader := range after {
			for writer := range before {
				shared := space.Owned(reader, after).Intersect(space.Owned(writer, before))
				for group := shared.Start; group < shared.End; group++ {
					reads[group]++
				}
			}
		}
		for group, n := range reads {
			if n != 1 {
				t.Fatalf("from %d to %d subtasks, group %d of %d is read %d times", before, after, group, space.Count(), n)
			}
		}
	}
}

func TestShortcutsAgreeWithTheDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 100_000 {
		word := random.Uint64() >> random.IntN(64)
		count := 1 + random.IntN(1<<random.IntN(16))
		hash := Hash(binary.BigEndian.AppendUint64(nil, word))
		if got := HashWord(word); got != hash {
			t.Fatalf("HashWord(%d) = %x, want %x", word, got, hash)
		}
		if got, want := NewSpace(count).Group(hash), int(hash>>32)%count; got != want {
			t.Fatalf("hash %x is in group %d of %d, want %d", hash, got, count, want)
		}
	}
}

// The hashes are XXH64's published test vectors.
func TestKeysNeverChangeGroup(t *testing.T) {
	for key, hash := range map[string]uint64{"": 0xEF46DB3751D8E999, "a": 0xD24EC4F1A98C6E5B, "abc": 0x44BC2CF5AD770999} {
		if got, want := NewSpace(DefaultCount).Group(Hash([]byte(key))), int(hash>>32)%DefaultCount; got != want {
			t.Errorf("key %q is in group %d, want %d", key, got, want)
		}
	}
}
