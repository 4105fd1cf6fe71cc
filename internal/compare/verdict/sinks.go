package verdict

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/store"
)

const (
	// candidates is how many of each side's first unmatched results are kept, to pair them for samples.
	candidates = 64
	// digestBytes makes it unthinkable that two results which differ have the same digest.
	digestBytes = 16
)

// sinkPair is a sink of both sides, or of one.
type sinkPair struct {
	job.SinkComparison
	types *typePair
	// unmatched has each side's earliest results that the other lacks, in order.
	unmatched [2][]result
}

// compareSinks sorts the results of both sides by a digest of their values, which brings equal ones together.
func (j *judge) compareSinks() ([]job.SinkComparison, error) {
	pairs, pairOf, err := j.pairSinks()
	if err != nil {
		return nil, err
	}
	sorter := savepoint.NewSorter(1, j.scratch())
	defer sorter.Close()
	for side := range j.outcomes {
		if err := j.sortResults(sorter, side, pairs, pairOf[side]); err != nil {
			return nil, err
		}
	}
	var equal equalResults
	err = sorter.Each(j.ctx, func(e *savepoint.Sorted) error {
		equal.add(pairs[e.Operator], e)
		return nil
	})
	if err != nil {
		return nil, err
	}
	equal.count()
	sinks := make([]job.SinkComparison, len(pairs))
	for i, p := range pairs {
		if p.Samples, err = p.samples(); err != nil {
			return nil, err
		}
		sinks[i] = p.SinkComparison
	}
	return sinks, nil
}

// pairSinks matches sinks by their UIDs, or by former ones. PairOf gives the index of the pair of each side's sinks.
func (j *judge) pairSinks() (pairs []*sinkPair, pairOf [2][]int, err error) {
	add := func(uid string, presence job.Presence, was, now *wire.Outcome_Sink) int {
		types, typeErr := newTypePair(was.Results, now.Results)
		err = cmp.Or(err, typeErr)
		pairs = append(pairs, &sinkPair{SinkComparison: job.SinkComparison{UID: uid, Presence: presence}, types: types})
		if types != nil {
			pairs[len(pairs)-1].FieldChanges = types.changes
		}
		return len(pairs) - 1
	}
	pairOf[oldSide] = slices.Repeat([]int{-1}, len(j.Old.Sinks))
	for _, now := range j.New.Sinks {
		before := slices.IndexFunc(j.Old.Sinks, func(was *wire.Outcome_Sink) bool { return was.Uid == now.Uid || slices.Contains(now.Formerly, was.Uid) })
		if before < 0 {
			pairOf[newSide] = append(pairOf[newSide], add(now.Uid, job.Added, now, now))
			continue
		}
		pairOf[oldSide][before] = add(now.Uid, job.InBoth, j.Old.Sinks[before], now)
		pairOf[newSide] = append(pairOf[newSide], pairOf[oldSide][before])
	}
	for i, was := range j.Old.Sinks {
		if pairOf[oldSide][i] < 0 {
			pairOf[oldSide][i] = add(was.Uid, job.Removed, was, was)
		}
	}
	return pairs, pairOf, err
}

// sortResults gives each result a key, which is its digest, and a subkey, which is twice its number plus its side.
func (j *judge) sortResults(sorter *savepoint.Sorter, side int, pairs []*sinkPair, pairOf []int) error {
	var shared, key []byte
	return j.readResults(side, func(r result) (err error) {
		p := pairs[pairOf[r.sink]]
		if p.Presence == job.Added {
			p.AddedResults++
			return nil
		}
		if shared, err = p.types.appendShared(shared[:0], side, r.encoded); err != nil {
			return err
		}
		if len(p.Removed) > 0 { // no result is what it was
			shared = append(shared, byte(side))
		}
		digest := sha256.Sum256(shared)
		place := store.NumberKey(2*int64(r.number) + int64(side))
		key = store.JoinKey(key[:0], digest[:digestBytes], place[:])
		sorted := savepoint.Sorted{Operator: pairOf[r.sink], Entry: store.Entry{Key: key, Value: r.encoded}}
		return sorter.Add(&sorted, store.EntryShape{Nested: true})
	})
}

// equalResults gathers the results of one sink that have one digest.
type equalResults struct {
	pair   *sinkPair
	digest []byte
	counts [2]uint64
	last   [2]result
}

func (g *equalResults) add(p *sinkPair, e *savepoint.Sorted) {
	digest, sub := store.SplitKey(e.Key)
	if p != g.pair || !bytes.Equal(digest, g.digest) {
		g.count()
		g.pair = p
		g.digest = append(g.digest[:0], digest...)
		g.counts = [2]uint64{}
	}
	place := uint64(store.NumberOf(sub))
	side := place % 2
	g.counts[side]++
	g.last[side] = result{number: place / 2, encoded: append(g.last[side].encoded[:0], e.Value...)}
}

// count adds the results that have been gathered to their sink's figures.
func (g *equalResults) count() {
	if g.pair == nil {
		return
	}
	same := min(g.counts[oldSide], g.counts[newSide])
	g.pair.Same += same
	g.pair.OnlyOld += g.counts[oldSide] - same
	g.pair.OnlyNew += g.counts[newSide] - same
	for side, count := range g.counts {
		if count > same {
			g.pair.noteUnmatched(side, g.last[side])
		}
	}
}

func (p *sinkPair) noteUnmatched(side int, r result) {
	kept := p.unmatched[side]
	at, _ := slices.BinarySearchFunc(kept, r.number, func(other result, number uint64) int { return cmp.Compare(other.number, number) })
	if at < candidates {
		r.encoded = bytes.Clone(r.encoded)
		p.unmatched[side] = slices.Insert(kept[:min(len(kept), candidates-1)], at, r)
	}
}

// samples shows the old side's first unmatched results, each beside the new one that is most like it. Any room that is
// left goes to results of the new side alone.
func (p *sinkPair) samples() ([]job.Sample, error) {
	var values [2][]json.RawMessage
	for side, results := range p.unmatched {
		for _, r := range results {
			value, err := p.types.json[side].Append(nil, r.encoded)
			if err != nil {
				return nil, err
			}
			values[side] = append(values[side], value)
		}
	}
	samples := []job.Sample{}
	unused := values[newSide]
	for _, was := range values[oldSide][:min(len(values[oldSide]), maxSamples)] {
		var now json.RawMessage
		if i := p.closest(was, unused); i >= 0 {
			now = unused[i]
			unused = slices.Delete(unused, i, i+1)
		}
		samples = append(samples, p.types.sample(was, now))
	}
	for _, now := range unused[:min(len(unused), maxSamples-len(samples))] {
		samples = append(samples, p.types.sample(nil, now))
	}
	return samples, nil
}

// closest returns the index of the first of the new results that agree with an old one in most fields, or -1 if there are none.
func (p *sinkPair) closest(was json.RawMessage, others []json.RawMessage) int {
	best, mostEqual := -1, -1
	for i, now := range others {
		if _, equal := p.types.differingFields(was, now); equal > mostEqual {
			best = i
			mostEqual = equal
		}
	}
	return best
}
