package operator

import (
	"math/rand/v2"
	"testing"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/plan"
)

// keySet stands in for a subtask's state: each record leaves an entry under its key.
type keySet struct {
	entries map[uint64]bool
	key     uint64
}

func (s *keySet) Has() bool  { return s.entries[s.key] }
func (s *keySet) Len() int64 { return int64(len(s.entries)) }

// keyStream gives the key of each record of a job, by its number.
type keyStream func(random *rand.Rand, record uint64) uint64

// attemptOn runs some records through subtasks that begin with the entries, and returns each subtask's acknowledgement.
func attemptOn(entries map[uint64]bool, subtasks int, keys []uint64, afterStart func(*keySet)) (acks []*wire.Acknowledged) {
	stored := func(s KeySample) *wire.KeySample {
		return &wire.KeySample{Records: s.Records, Keys: s.Keys, Found: s.Found}
	}
	for subtask := range uint64(subtasks) {
		state := &keySet{entries: map[uint64]bool{}}
		sampler := new(keySampler)
		for key := range entries {
			if key%uint64(subtasks) == subtask {
				state.entries[key] = true
			}
		}
		sampler.states = []*sampledState{{StateSamples: StateSamples{State: "s"}, entries: state.Len, has: state.Has}}
		sampler.start()
		afterStart(state)
		for _, state.key = range keys {
			if state.key%uint64(subtasks) != subtask {
				continue
			}
			if sampler.wantsNext() {
				sampler.sample(state.key, func() int64 { return 0 })
			}
			sampler.records++
			state.entries[state.key] = true
			entries[state.key] = true
		}
		s := sampler.samples()[0]
		sampled := &wire.State{Name: "s", UsualKeys: stored(s.Usual), FirstKeys: stored(s.First), EarlyKeys: stored(s.Early)}
		acks = append(acks, &wire.Acknowledged{Operators: []*wire.Operator{{Uid: "op", States: []*wire.State{sampled}}}})
	}
	return acks
}

type keyUpgrade struct {
	was, now               keyStream
	oldRecords, newRecords uint64
	// expires says that the restored entries are gone before the first record.
	expires, lost bool
}

func (u keyUpgrade) verdict(random *rand.Rand) (lost *plan.LostKeys) {
	var keys []uint64
	for record := range u.oldRecords + u.newRecords {
		stream := u.was
		if record >= u.oldRecords && u.now != nil {
			stream = u.now
		}
		keys = append(keys, stream(random, record))
	}
	entries := map[uint64]bool{}
	saved := &wire.State{Name: "s"}
	for _, ack := range attemptOn(entries, 1+random.IntN(3), keys[:u.oldRecords], func(*keySet) {}) {
		saved.UsualKeys = saved.UsualKeys.Plus(ack.Operators[0].States[0].UsualKeys)
	}
	saved.Entries = []uint64{uint64(len(entries))}
	from := &wire.Metadata{Operators: []*wire.Operator{{Uid: "op", States: []*wire.State{saved}}}}
	check := plan.NewKeyCheck(from, []*wire.Origin{{Uid: "op", State: "s", StoredUid: "op", StoredState: "s"}})
	acks := attemptOn(entries, 1+random.IntN(8), keys[u.oldRecords:], func(state *keySet) {
		if u.expires {
			clear(state.entries)
		}
	})
	for _, ack := range acks {
		lost, _ = check.Add(ack, len(acks))
	}
	return lost
}

func TestNewCodeIsJudgedByWhetherItFindsRestoredKeys(t *testing.T) {
	const other = 1 << 40
	among := func(first, count uint64) keyStream {
		return func(random *rand.Rand, _ uint64) uint64 { return first + random.Uint64N(count) }
	}
	mixed := func(percent int, rare, common keyStream) keyStream {
		return func(random *rand.Rand, record uint64) uint64 {
			if random.IntN(100) < percent {
				return rare(random, record)
			}
			return common(random, record)
		}
	}
	unique := func(_ *rand.Rand, record uint64) uint64 { return other + record }
	repeated := func(random *rand.Rand, record uint64) uint64 { return other + random.Uint64N(record+1) }
	sessions := func(random *rand.Rand, record uint64) uint64 { return record/10 + random.Uint64N(30) }
	burstFirst := func(random *rand.Rand, record uint64) uint64 {
		if record < 5000+1500 {
			return other + record/100
		}
		return random.Uint64N(300)
	}
	customers := among(0, 300)
	for name, u := range map[string]keyUpgrade{
		"to a few merchants":       {was: customers, now: among(other, 5), oldRecords: 2000, newRecords: 500, lost: true},
		"to many merchants":        {was: customers, now: among(other, 5000), oldRecords: 2000, newRecords: 150, lost: true},
		"to one constant":          {was: customers, now: among(other, 1), oldRecords: 2000, newRecords: 500, lost: true},
		"from a few customers":     {was: among(0, 20), now: among(other, 20), oldRecords: 1000, newRecords: 1000, lost: true},
		"from three regions":       {was: among(0, 3), now: among(other, 50), oldRecords: 1500, newRecords: 150, lost: true},
		"a fourth region":          {was: among(0, 3), now: among(0, 4), oldRecords: 1500, newRecords: 150},
		"from many customers":      {was: among(0, 20_000), now: among(other, 50), oldRecords: 40_000, newRecords: 500, lost: true},
		"with a few in common":     {was: customers, now: among(299, 1000), oldRecords: 5000, newRecords: 5000, lost: true},
		"the same keys":            {was: customers, oldRecords: 2000, newRecords: 20_000},
		"many new keys besides":    {was: customers, now: mixed(70, unique, customers), oldRecords: 2000, newRecords: 20_000},
		"a burst of new keys":      {was: customers, now: burstFirst, oldRecords: 5000, newRecords: 3000},
		"no duplicates":            {was: unique, oldRecords: 5000, newRecords: 5000},
		"a few duplicates":         {was: mixed(5, repeated, unique), oldRecords: 5000, newRecords: 300},
		"short sessions":           {was: sessions, oldRecords: 5000, newRecords: 20_000},
		"one key at a time":        {was: func(_ *rand.Rand, record uint64) uint64 { return record / 1000 }, oldRecords: 5000, newRecords: 5000},
		"few new records":          {was: customers, now: unique, oldRecords: 2000, newRecords: 50},
		"few old records":          {was: among(0, 10), now: unique, oldRecords: 100, newRecords: 1000},
		"entries that have lapsed": {was: customers, oldRecords: 2000, newRecords: 2000, expires: true},
	} {
		for seed := range uint64(10) {
			if lost := u.verdict(rand.New(rand.NewPCG(seed, 1))); (lost != nil) != u.lost {
				t.Errorf("%s, seed %d: the verdict is %v", name, seed, lost)
			}
		}
	}
}
