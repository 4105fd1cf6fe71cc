package operator

import (
	"slices"
	"sort"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/store"
)

// joinSide stores the records of one side of an interval join. A key's latest records are in its buffer. When there
// are many, the older ones move to parts, which can be evicted from memory. A part has the buffer's type W.
//
// The parts do not overlap in time, and each one's order in the collection is the time of its last record.
type joinSide[T, W any] struct {
	parts     *store.Collection[W]
	recordsOf func(*W) *[]timed[T]
	records   *codec.Codec[timed[T]]
	strings   codec.Interner[timed[T]]
	// A record at time t matches those of the other side from t+lower to t+upper.
	lower, upper int64
}

func newJoinSide[T, W any](parts *store.Collection[W], recordsOf func(*W) *[]timed[T], lower, upper int64) joinSide[T, W] {
	records := codecOf[timed[T]]()
	return joinSide[T, W]{parts: parts, recordsOf: recordsOf, records: records, strings: records.Interner(), lower: lower, upper: upper}
}

// expiry returns the watermark at which a record with the given time can have no more matches.
func (s *joinSide[T, W]) expiry(time int64) int64 { return AddTime(time, s.upper) }

// firstFrom returns the index of the first record at or after a time.
func firstFrom[T any](records []timed[T], time int64) int {
	if len(records) == 0 || records[0].Time >= time {
		return 0
	}
	return sort.Search(len(records), func(i int) bool { return records[i].Time >= time })
}

// insertByTime inserts a record, after any others with the same time.
func insertByTime[T any](records []timed[T], record timed[T]) []timed[T] {
	if len(records) == 0 || records[len(records)-1].Time <= record.Time {
		return append(records, record)
	}
	return slices.Insert(records, firstFrom(records, record.Time+1), record)
}

// isFull reports whether records should be split into a part. It assumes that all are as large as the last.
func (s *joinSide[T, W]) isFull(records []timed[T]) bool {
	count := len(records)
	return count >= partRecords || count%4 == 0 && count > 0 && count*s.records.Footprint(&records[count-1]) >= partBytes
}

func (s *joinSide[T, W]) addPart(records []timed[T]) {
	var part W
	*s.recordsOf(&part) = slices.Clone(records)
	s.parts.Insert(records[len(records)-1].Time, part, 0)
}

func (s *joinSide[T, W]) add(latest *[]timed[T], record timed[T]) {
	s.strings.Intern(&record)
	if s.parts.Len() > 0 && record.Time < EndOfTime {
		if p, later := s.parts.From(record.Time + 1); len(later) > 0 {
			s.addToPart(p, record)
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

// addToPart inserts an out-of-order record into an existing part. If that makes the part full, it moves the older half
// to a new part. The cut is before the part's last time, so that the new part sorts before it.
func (s *joinSide[T, W]) addToPart(p store.Position, record timed[T]) {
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

// eachPart visits the parts that may have records with times between from and to.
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

// lastExpiry returns the expiry of the newest record, or StartOfTime if there are no records.
func (s *joinSide[T, W]) lastExpiry(latest []timed[T]) int64 {
	if len(latest) > 0 {
		return s.expiry(latest[len(latest)-1].Time)
	}
	if _, part := s.parts.Last(); part != nil {
		return s.expiry(part.Order)
	}
	return StartOfTime
}

// removeExpired removes the records that have expired by a watermark. A part is removed only when all its records have.
func (s *joinSide[T, W]) removeExpired(latest *[]timed[T], watermark int64) {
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
