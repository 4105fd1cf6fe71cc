package operator

import (
	"slices"
	"sort"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/store"
)

// joinSide keeps the records of one side of an interval join. A key's latest lie in its value. Once those
// are many, the older ones are set aside in parts, which have that value's type W and need not stay in memory.
//
// Parts follow each other in time, and the order of each is its last time.
type joinSide[T, W any] struct {
	parts     *store.Collection[W]
	recordsOf func(*W) *[]timed[T]
	records   *codec.Codec[timed[T]]
	strings   codec.Interner[timed[T]]
	// A partner's time is from lower to upper after a record's.
	lower, upper int64
}

func newJoinSide[T, W any](parts *store.Collection[W], recordsOf func(*W) *[]timed[T], lower, upper int64) joinSide[T, W] {
	records := codecOf[timed[T]]()
	return joinSide[T, W]{parts: parts, recordsOf: recordsOf, records: records, strings: records.Interner(), lower: lower, upper: upper}
}

// expiry returns the watermark from which a record can meet no partner.
func (s *joinSide[T, W]) expiry(time int64) int64 { return AddTime(time, s.upper) }

// firstFrom returns the index of the first record at or after a time.
func firstFrom[T any](records []timed[T], time int64) int {
	if len(records) == 0 || records[0].Time >= time {
		return 0
	}
	return sort.Search(len(records), func(i int) bool { return records[i].Time >= time })
}

// insertByTime adds a record after any others of its time.
func insertByTime[T any](records []timed[T], record timed[T]) []timed[T] {
	if len(records) == 0 || records[len(records)-1].Time <= record.Time {
		return append(records, record)
	}
	return slices.Insert(records, firstFrom(records, record.Time+1), record)
}

// isFull takes the last record to stand for all.
func (s *joinSide[T, W]) isFull(records []timed[T]) bool {
	count := len(records)
	return count >= partRecords || count%4 == 0 && count > 0 && count*s.records.Footprint(&records[count-1]) >= partBytes
}

func (s *joinSide[T, W]) addPart(records []timed[T]) {
	var part W
	*s.recordsOf(&part) = slices.Clone(records)
	s.parts.Insert(records[len(records)-1].Time, part, 0)
}

func (s *joinSide[T, W]) keep(latest *[]timed[T], record timed[T]) {
	s.strings.Intern(&record)
	if s.parts.Len() > 0 && record.Time < EndOfTime {
		if p, later := s.parts.From(record.Time + 1); len(later) > 0 {
			s.keepInPart(p, record)
			return
		}
	}
	*latest = insertByTime(*latest, record)
	for s.isFull(*latest) {
		older := min(len(*latest), partRecords) / 2
		s.addPart((*latest)[:older])
		*latest = store.Without(*latest, 0, older)
	}
}

// keepInPart splits a full part before its last time, so that the new one sorts before it.
func (s *joinSide[T, W]) keepInPart(p store.Position, record timed[T]) {
	records := s.recordsOf(s.parts.Edit(p))
	all := insertByTime(*records, record)
	older := 0
	if s.isFull(all) {
		older = min(len(all)/2, firstFrom(all, all[len(all)-1].Time))
	}
	*records = all[older:]
	s.parts.Edited()
	if older > 0 {
		s.addPart(all[:older])
		clear(all[:older])
	}
}

// eachPart visits the parts that may have records from one time to another.
func (s *joinSide[T, W]) eachPart(from, to int64, visit func([]timed[T]) error) error {
	for p, parts := s.parts.From(from); len(parts) > 0; p, parts = s.parts.Next(p) {
		for i := range parts {
			if err := visit(*s.recordsOf(&parts[i].Value)); err != nil || parts[i].Order > to {
				return err
			}
		}
	}
	return nil
}

// lastExpiry returns StartOfTime if there is no record.
func (s *joinSide[T, W]) lastExpiry(latest []timed[T]) int64 {
	if len(latest) > 0 {
		return s.expiry(latest[len(latest)-1].Time)
	}
	if _, part := s.parts.Last(); part != nil {
		return s.expiry(part.Order)
	}
	return StartOfTime
}

// forget removes a part only when all of it has expired.
func (s *joinSide[T, W]) forget(latest *[]timed[T], watermark int64) {
	for p, parts := s.parts.First(); len(parts) > 0 && s.expiry(parts[0].Order) <= watermark; p, parts = s.parts.First() {
		s.parts.Delete(p, 1)
	}
	expired := 0
	for expired < len(*latest) && s.expiry((*latest)[expired].Time) <= watermark {
		expired++
	}
	if expired > 0 {
		*latest = store.Without(*latest, 0, expired)
	}
}
