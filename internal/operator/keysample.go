package operator

import (
	"cmp"
	"slices"

	"github.com/weir-io/weir/store"
)

// A keyed subtask samples how often its records find existing state under their keys. With that, an upgrade can tell
// when the new code computes different keys from the old code.
//
// A sample looks at each key once, before it processes the key's first record, so it never finds what its own records
// wrote. A sample that begins with the attempt therefore finds only restored entries. A later sample finds what a
// restore at that point would have found.
const (
	// shortSample and longSample are numbers of records.
	shortSample = 128
	longSample  = 8192
	// samplesKept is how many short samples count as recent.
	samplesKept = 16
	// The next short sample begins after sampleGapMillis, or when the attempt's record count has grown by
	// 1/sampleGapDivisor.
	sampleGapMillis  = 1000
	sampleGapDivisor = 8
)

// KeySample describes some consecutive records. Keys counts their distinct keys. Found counts those keys that already
// had an entry before the first of the records.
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
	// Usual is the recent short sample that found the smallest fraction of its keys. It is zero if none is complete
	// yet.
	Usual KeySample
	// First and Early are the short and the long sample that began with the attempt.
	First, Early KeySample
}

type sampledState struct {
	StateSamples
	entries  func() int64
	has      func() bool // reports whether the selected key has an entry
	restored int64
	// emptied says that most restored entries have expired or been removed, so a miss no longer says anything about the
	// keys.
	emptied bool
	current KeySample
	recent  []KeySample
	// filled says that some sample has found at least a quarter of its keys. Until then the state may still be filling
	// up, so only the latest sample is kept.
	filled bool
}

type keySampler struct {
	states  []*sampledState
	records uint64 // processed in this attempt
	// The hashes of the keys seen in the current short sample, and in the long one.
	shortKeys, longKeys map[uint64]bool
	// The next short sample begins at whichever of these comes first.
	nextRecord uint64
	nextMillis int64
}

func (s *keySampler) watch(state *store.State, has func() bool) {
	s.states = append(s.states, &sampledState{StateSamples: StateSamples{State: state.Name}, entries: state.Len, has: has})
}

// start begins sampling. It must be called after the restore.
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

// noteTime begins a sample if the last one was long ago, so that the records after a pause are sampled.
func (s *keySampler) noteTime(now int64) {
	if now >= s.nextMillis {
		s.nextRecord = min(s.nextRecord, s.records)
	}
}

// sample checks whether the selected key has state. Call it before the record is processed and counted.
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
		s.nextRecord = s.records + s.records/sampleGapDivisor
		s.nextMillis = now() + sampleGapMillis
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
