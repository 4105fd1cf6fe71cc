package operator

import (
	"cmp"
	"slices"

	"github.com/weir-io/weir/store"
)

// A keyed subtask samples how often its records find state under their key, so that
// an upgrade can tell when new code computes its keys differently.
//
// A sample looks at each key once, before the key's first record is processed. So it
// never finds what its own records wrote. A sample that begins with the attempt finds
// only restored entries, and a later one finds what a restore at that point would have.
const (
	// shortSample and longSample are numbers of records.
	shortSample = 128
	longSample  = 8192
	// samplesKept is how many short samples count as recent.
	samplesKept = 16
	// The next short sample begins after sampleGapMillis, or when the attempt's records have grown by 1/sampleGapDivisor.
	sampleGapMillis  = 1000
	sampleGapDivisor = 8
)

// KeySample describes consecutive records. Keys counts their distinct keys,
// and Found those keys that had an entry before the first of the records.
type KeySample struct{ Records, Keys, Found uint64 }

func (s *KeySample) add(isNewKey, found bool) {
	s.Records++
	if isNewKey {
		s.Keys++
	}
	if isNewKey && found {
		s.Found++
	}
}

// StateSamples is what a subtask has sampled of one state.
type StateSamples struct {
	State string
	// Usual is the recent short sample that found the smallest share of its keys, or zero if none is complete.
	Usual KeySample
	// First is the short sample that began with the attempt, and Early the long one.
	First, Early KeySample
}

type sampledState struct {
	StateSamples
	entries  func() int64
	has      func() bool // whether the selected key has an entry
	restored int64
	// emptied says that most restored entries have expired or been removed, so that nothing is learned by missing them.
	emptied bool
	current KeySample
	recent  []KeySample
	// filled says that some sample has found a quarter of its keys. Until then the state may still be filling.
	filled bool
}

type keySampler struct {
	states  []*sampledState
	records uint64 // of the attempt
	// The keys of the short and of the long sample, by hash.
	shortKeys, longKeys map[uint64]bool
	// The next short sample begins at whichever of these comes first.
	nextRecord uint64
	nextMillis int64
}

func (s *keySampler) watch(state *store.State, has func() bool) {
	s.states = append(s.states, &sampledState{StateSamples: StateSamples{State: state.Name}, entries: state.Len, has: has})
}

// start is called after the restore.
func (s *keySampler) start() {
	for _, state := range s.states {
		state.restored = state.entries()
	}
	s.shortKeys = map[uint64]bool{}
	s.longKeys = map[uint64]bool{}
}

// wantsNext reports whether the next record belongs to a sample.
func (s *keySampler) wantsNext() bool {
	return len(s.states) > 0 && (s.records >= s.nextRecord || s.records < longSample)
}

// noteTime begins a sample if the last was long ago, so that records which follow a pause are sampled.
func (s *keySampler) noteTime(now int64) {
	if now >= s.nextMillis {
		s.nextRecord = min(s.nextRecord, s.records)
	}
}

// sample looks at the selected key, before its record is processed and counted.
func (s *keySampler) sample(hash uint64, now func() int64) {
	inShort := s.records >= s.nextRecord
	inLong := s.records < longSample
	newInShort := inShort && isFirstVisit(s.shortKeys, hash)
	newInLong := inLong && isFirstVisit(s.longKeys, hash)
	for _, state := range s.states {
		found := (newInShort || newInLong) && state.has()
		if inShort {
			state.current.add(newInShort, found)
		}
		if inLong {
			state.addEarly(newInLong, found)
		}
	}
	if s.records == longSample-1 {
		s.longKeys = nil
	}
	if s.states[0].current.Records == shortSample {
		for _, state := range s.states {
			state.endShortSample()
		}
		clear(s.shortKeys)
		s.nextRecord, s.nextMillis = s.records+s.records/sampleGapDivisor, now()+sampleGapMillis
	}
}

func isFirstVisit(visited map[uint64]bool, hash uint64) bool {
	first := !visited[hash]
	visited[hash] = true
	return first
}

func (s *sampledState) addEarly(isNewKey, found bool) {
	if isNewKey && 2*s.entries() < s.restored {
		s.emptied = true
	}
	if s.emptied {
		return
	}
	s.Early.add(isNewKey, found)
	if s.Early.Records <= shortSample {
		s.First = s.Early
	}
}

func (s *sampledState) endShortSample() {
	if !s.filled {
		s.recent = nil
		s.filled = 4*s.current.Found >= s.current.Keys
	}
	s.recent = append(s.recent[max(len(s.recent)+1-samplesKept, 0):], s.current)
	s.current = KeySample{}
	s.Usual = slices.MinFunc(s.recent, func(a, b KeySample) int { return cmp.Compare(a.Found*b.Keys, b.Found*a.Keys) })
}

func (s *keySampler) samples() []StateSamples {
	var samples []StateSamples
	for _, state := range s.states {
		samples = append(samples, state.StateSamples)
	}
	return samples
}
