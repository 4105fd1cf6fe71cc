package compare

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/weir-io/weir/internal/wire"
)

// schedule decides which records each round has. It does no I/O.
//
// A source that both versions have gives only the records that both have read. One that a single version has gives that
// version all that it reads, and those records are not counted.
type schedule struct {
	sources []*sourcePair
	// records counts those that both sides have been given.
	records uint64
	// first is the place among the splits at which the next round begins, so that small rounds reach them all.
	first int
}

// sourcePair is a source of both sides, or of one.
type sourcePair struct {
	// uids has "" for a side that lacks the source.
	uids  [2]string
	input [2]*wire.Compared_Source
	// finished has each split that has had a turn, and whether the last one finished it.
	finished map[string]bool
}

// newSchedule matches sources by their UIDs, or by former ones.
func newSchedule(was, now *wire.Declared) *schedule {
	s := new(schedule)
	for _, o := range sourcesOf(was) {
		s.sources = append(s.sources, &sourcePair{uids: [2]string{oldSide: o.Uid}, finished: map[string]bool{}})
	}
	for _, o := range sourcesOf(now) {
		i := slices.IndexFunc(s.sources, func(p *sourcePair) bool {
			return p.uids[oldSide] == o.Uid || slices.Contains(o.Formerly, p.uids[oldSide])
		})
		if i < 0 {
			i = len(s.sources)
			s.sources = append(s.sources, &sourcePair{finished: map[string]bool{}})
		}
		s.sources[i].uids[newSide] = o.Uid
	}
	return s
}

func sourcesOf(d *wire.Declared) []*wire.Operator {
	return slices.DeleteFunc(slices.Clone(d.Operators), func(o *wire.Operator) bool { return len(o.States) == 0 || o.States[0].Kind != wire.State_SPLITS })
}

// update takes what the sides have read ahead.
func (s *schedule) update(answers [2]*wire.Compared) {
	for side, answer := range answers {
		for _, input := range answer.GetInput() {
			i := slices.IndexFunc(s.sources, func(p *sourcePair) bool { return p.uids[side] == input.Uid })
			s.sources[i].input[side] = input
		}
	}
	for _, p := range s.sources {
		if side := slices.Index(p.uids[:], ""); side >= 0 {
			p.input[side] = p.input[1-side] // as if it had read the same
		}
	}
}

func (p *sourcePair) isShared() bool { return !slices.Contains(p.uids[:], "") }

// offer is the records of one split that both sides have.
type offer struct {
	source  *sourcePair
	split   string
	records int
	// last says that one side has none after them.
	last bool
}

func (p *sourcePair) offers() (offers []offer) {
	for _, id := range slices.Sorted(maps.Keys(p.input[oldSide].Splits)) {
		was, now := p.input[oldSide].Splits[id], p.input[newSide].Splits[id]
		if now == nil {
			continue
		}
		records := min(was.Waiting, now.Waiting)
		offers = append(offers, offer{p, id, int(records), was.Finished && was.Waiting == records || now.Finished && now.Waiting == records})
	}
	return offers
}

func hasRecords(o offer) bool { return o.records > 0 }

// next returns each side's turns in a round of at most so many records, and how many it has. The splits share them evenly.
func (s *schedule) next(limit int) (turns [2][]*wire.Compare_Turn, taken int) {
	var offers []offer
	for _, p := range s.sources {
		offers = append(offers, p.offers()...)
	}
	waiting := len(slices.DeleteFunc(slices.Clone(offers), func(o offer) bool { return !hasRecords(o) }))
	first := s.first
	for i := range offers {
		place := (first + i) % len(offers)
		o := offers[place]
		records := 0
		if hasRecords(o) {
			share := (limit - taken + waiting - 1) / waiting
			records = min(o.records, share)
			waiting--
		}
		if records > 0 {
			s.first = place + 1
		}
		taken += records
		s.addTurn(&turns, o, records)
	}
	return turns, taken
}

// addTurn adds none that would tell the sides nothing new.
func (s *schedule) addTurn(turns *[2][]*wire.Compare_Turn, o offer, records int) {
	p := o.source
	finished := o.last && records == o.records
	if before, known := p.finished[o.split]; records == 0 && known && before == finished {
		return
	}
	p.finished[o.split] = finished
	for side, uid := range p.uids {
		if uid != "" {
			turns[side] = append(turns[side], &wire.Compare_Turn{Source: uid, Split: o.split, Records: uint32(records), Finished: finished})
		}
	}
	if p.isShared() {
		s.records += uint64(records)
	}
}

// isOver reports whether no round can have another record.
func (s *schedule) isOver() bool {
	return !slices.ContainsFunc(s.sources, func(p *sourcePair) bool { return !p.isOver() })
}

func (p *sourcePair) isOver() bool {
	was, now := p.input[oldSide], p.input[newSide]
	return isUsedUp(was) || isUsedUp(now) || was.Exhausted && now.Exhausted && !slices.ContainsFunc(p.offers(), hasRecords)
}

func isUsedUp(input *wire.Compared_Source) bool {
	for _, split := range input.Splits {
		if split.Waiting > 0 {
			return false
		}
	}
	return input.Exhausted
}

// leftOut describes the input that only one side has, and that was therefore not compared.
func (s *schedule) leftOut() []string {
	notes := []string{}
	for _, p := range s.sources {
		for side, uid := range p.uids {
			if uid != "" && !p.isShared() {
				notes = append(notes, fmt.Sprintf("only the %s version has source %q", sideNames[side], uid))
			}
			if splits := p.splitsWithSurplus(side); len(splits) > 0 {
				notes = append(notes, fmt.Sprintf("in %s of source %q, such as %q, the %s version reads records that the other does not; they were left out",
					english.Plural(len(splits), "split", ""), uid, slices.Min(splits), sideNames[side]))
			}
		}
	}
	return notes
}

// splitsWithSurplus returns those of which one side has records that the other will never have.
func (p *sourcePair) splitsWithSurplus(side int) (splits []string) {
	for id, own := range p.input[side].Splits {
		other := p.input[1-side].Splits[id]
		if own.Waiting > other.GetWaiting() && (other == nil || other.Finished) {
			splits = append(splits, id)
		}
	}
	return splits
}
