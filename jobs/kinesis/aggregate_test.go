package kinesis

import (
	"crypto/md5"
	"math/rand/v2"
	"slices"
	"testing"
)

func aggregate(message string) []byte {
	sum := md5.Sum([]byte(message))
	return []byte("\xf3\x89\x9a\xc2" + message + string(sum[:]))
}

// The keys a and b, an explicit hash key, and the records a:0, b:0 and a:1, the last with a hash key and a tag.
const threeRecords = "\x0a\x01a\x0a\x01b" + "\x12\x017" +
	"\x1a\x05\x08\x00\x1a\x010" + "\x1a\x05\x08\x01\x1a\x010" + "\x1a\x0c\x08\x00\x10\x00\x1a\x011\x22\x03\x0a\x01t"

func TestARestoreGoesOnInTheMiddleOfAnAggregate(t *testing.T) {
	f := newFeed(t, 1)
	f.Put(entry{PartitionKey: "outer", Data: aggregate(threeRecords)}, entry{PartitionKey: "b", Data: []byte("1")})
	f.want = map[string][]string{"a": {"0", "1"}, "b": {"0", "1"}}
	first := f.start(nil)
	first.limit = 2
	second := f.start(first.read(2).save()).finish()
	f.mustBe(first, second)

	whole := f.start(nil).finish().offsets
	if !slices.Equal(whole, slices.Concat(first.offsets, second.offsets)) || len(slices.Compact(slices.Sorted(slices.Values(whole)))) != 4 {
		t.Errorf("the offsets %v and %v do not name the same four records as %v", first.offsets, second.offsets, whole)
	}
}

func TestWhatOnlyLooksLikeAnAggregateIsPassedWhole(t *testing.T) {
	wrongSum := aggregate(threeRecords)
	wrongSum[len(wrongSum)-1]++
	for _, data := range [][]byte{
		wrongSum, []byte(aggregateMagic), aggregate(""), aggregate("\x0a\x01a"),
		aggregate(threeRecords[:len(threeRecords)-1]), aggregate(threeRecords + "\x1a\x02\x08\x02"),
	} {
		if got := unpack(data); len(got) > 0 {
			t.Errorf("%q gave %+v", data, got)
		}
	}
}

func TestADamagedAggregateNeverVanishes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		message := []byte(threeRecords)
		message[random.IntN(len(message))] = byte(random.Uint32())
		f := fetcher{fetcherGroup: &fetcherGroup{settings: settings{follow: true, outOfRange: KeepParts}}}
		r := reply{}
		if err := f.add(&r, Record{Sequence: "1", Data: aggregate(string(message))}); err != nil || len(r.records) == 0 {
			t.Fatalf("%q gave nothing, and %v", message, err)
		}
	}
}

// The hash of the key a is in the lower half of the range, and that of b in the upper half.
func TestPartsOutsideTheirShardFailTheJobUntilItSaysWhatTheyAre(t *testing.T) {
	f := newFeed(t, 1)
	f.Split(0)
	sequences := f.Put(entry{PartitionKey: "a", Data: aggregate(threeRecords)}, entry{PartitionKey: "a", Data: []byte("2")})
	mustRefuse(t, f.start(nil).failure(), f.SplitID(1), sequences[0], `part 1, with key "b"`, "kinesis.OutOfRange", "--kinesis-out-of-range")

	for policy, want := range map[RangePolicy]map[string][]string{
		KeepParts:     {"a": {"0", "1", "2"}, "b": {"0"}},
		DropParts:     {"a": {"0", "1", "2"}},
		DropAggregate: {"a": {"2"}},
	} {
		f.want = want
		f.mustBe(f.start(nil, OutOfRange(policy)).finish())
	}
}

func TestAnExplicitHashKeyDecidesWhereAPartBelongs(t *testing.T) {
	f := newFeed(t, 2)
	const keyBWithHash7 = "\x0a\x01b" + "\x12\x017" + "\x1a\x07\x08\x00\x10\x00\x1a\x010"
	f.Put(entry{PartitionKey: "a", Data: aggregate(keyBWithHash7)})
	f.want = map[string][]string{"b": {"0"}}
	f.mustBe(f.start(nil).finish())
}

func TestAnAggregateThatWasDealtWithIsNotJudgedAgain(t *testing.T) {
	f := newFeed(t, 2)
	f.Put(entry{PartitionKey: "a", Data: aggregate(threeRecords)})
	saved := f.start(nil, OutOfRange(DropAggregate)).finish().save()
	f.more(1)
	f.mustBe(f.start(saved).finish())
}
