package operator

import (
	"fmt"
	"strconv"
	"time"

	"github.com/weir-io/weir/internal/fault"
)

// sourceHead passes a source's batches into its chain.
type sourceHead[T, R any] struct {
	*Source[T, R]
	chain    *Chain
	feed     *Feed
	limit    *readLimit
	next     func(T)
	runs     runPort[T] // zero unless its one consumer takes runs
	rejected func(R)
	skipped  uint64 // malformed records

	// The record in hand.
	split   *split
	offsets []int64
	index   int
	last    int64 // the split's, which is stored once for each batch
	run     run   // which begins at index
	_       apart
}

func (h *sourceHead[T, R]) take(_ *Inlet, offered Batch, _, to int) int {
	if quiet, ok := offered.(*quietSplits); ok {
		h.feed.ended = h.feed.ended || quiet.last
		h.feed.markIdle(quiet.ids...)
		return to
	}
	b := offered.(*SourceBatch[T])
	c := h.chain
	h.limit.begin(len(b.Records) + len(b.Rejected))
	s := h.feed.hold(b.Split)
	h.split, h.offsets, c.origin = s, b.Offsets, s.origin.at(int64(s.records))
	h.last = s.last
	counted := len(b.Offsets) == 0 && len(s.skips) == 0 && s.origin.at(int64(s.records)+int64(len(b.Records))) != noOrigin
	horizon := int64(EndOfTime)
	if h.MaxAhead > 0 {
		horizon = AddTime(c.Now(), h.MaxAhead)
	}
	switch {
	case h.runs.many != nil && len(s.skips) == 0:
		h.takeRuns(b.Records, horizon)
	case h.TimeOf != nil:
		h.takeTimed(b.Records, counted, horizon)
	default:
		for h.index = 0; h.index < len(b.Records) && c.err == nil; h.index++ {
			c.origin++
			if counted || h.admit() {
				h.next(b.Records[h.index])
			}
		}
	}
	h.split = nil
	c.origin = noOrigin
	if c.err != nil {
		return to
	}
	for _, r := range b.Rejected {
		r.Split = b.Split
		if !h.passes(s, r.ID) {
			h.reject(r)
		}
	}
	s.position = b.Position
	s.records += uint64(len(b.Records))
	s.last = h.last
	c.Counts.Read.Add(uint64(len(b.Records)))
	h.feed.alignment.took(s, len(b.Records)+len(b.Rejected), b.outlook, h.feed.frontier.combine().watermark)
	if b.Finished {
		h.feed.ended = b.last
		h.feed.markIdle(b.Split)
	}
	if b.Forget {
		h.feed.forget(s)
	}
	if b.Checkpoint {
		c.WantCheckpoint()
	}
	return to
}

// takeTimed moves the watermark after each record, so that the record itself is judged by the one before.
func (h *sourceHead[T, R]) takeTimed(records []T, counted bool, horizon int64) {
	c := h.chain
	for h.index = 0; h.index < len(records) && c.err == nil; h.index++ {
		c.origin++
		if !counted && !h.admit() {
			continue
		}
		t := max(h.TimeOf(records[h.index]), StartOfTime+1)
		if t > horizon {
			h.rejectAhead(records[h.index], t)
			continue
		}
		c.time = t
		h.next(records[h.index])
		h.reach(t)
	}
}

func (h *sourceHead[T, R]) reach(t int64) {
	watermark := AddTime(t, -h.Delay-1)
	h.last = watermark
	if watermark > h.split.input.watermark {
		if h.split.input.watermark == StartOfTime {
			h.checkFirstTime(t)
		}
		h.feed.move(h.split, progress{watermark: watermark})
	}
}

// checkFirstTime fails the job if the first time of a split seems to be in another unit.
func (h *sourceHead[T, R]) checkFirstTime(t int64) {
	if err := h.checkTime(t); err != nil {
		h.chain.failAnywhere(h.feed.id, fault.Permanent(fmt.Errorf("the first record of split %q: %w", h.split.id, err)))
	}
}

func (h *sourceHead[T, R]) checkTime(t int64) error {
	if h.CheckTime == nil {
		return nil
	}
	return h.CheckTime(t)
}

// admit sets the origin of a record where counting does not give it, and reports whether the job is to see it.
func (h *sourceHead[T, R]) admit() bool {
	h.chain.origin = h.inHand()
	return len(h.split.skips) == 0 || !h.passes(h.split, strconv.FormatInt(h.number(), 10))
}

// passes reports whether --skip names a record.
func (h *sourceHead[T, R]) passes(s *split, position string) bool {
	if !s.skips[position] {
		return false
	}
	h.chain.Counts.Rejected.Add(1)
	h.chain.Warn("passing over " + recordName(h.feed.id.UID, s.id, position) + ", as --skip asks")
	return true
}

func (h *sourceHead[T, R]) rejectAhead(record T, t int64) {
	id := strconv.FormatInt(h.number(), 10)
	cause := fmt.Sprintf("its time, %s, is more than %s ahead of the clock, and would make the records after it late",
		time.UnixMilli(t).UTC().Format(time.RFC3339), time.Duration(h.MaxAhead)*time.Millisecond)
	if err := h.checkTime(t); err != nil {
		cause = err.Error()
	}
	h.reject(Rejected{Split: h.split.id, ID: id, Position: h.split.id + ": record " + id, Bytes: fmt.Appendf(nil, "%+v", record), Cause: cause})
}

func (h *sourceHead[T, R]) reject(r Rejected) {
	switch {
	case h.rejected != nil:
		h.chain.Counts.Rejected.Add(1)
		h.chain.untimed()
		h.rejected(h.AsRejected(r))
	case h.Skip:
		h.chain.Counts.Rejected.Add(1)
		h.logSkipped(r)
	default:
		way := "mend or remove the record"
		if r.ID != "" {
			way += ", or pass over it with " + skipFlag(h.feed.id.UID, r.Split, r.ID)
		}
		h.chain.failAnywhere(h.feed.id, fault.Permanent(fmt.Errorf("%s: %s; %s", r.Position, r.Cause, way)))
	}
}

func (h *sourceHead[T, R]) logSkipped(r Rejected) {
	h.skipped++
	if note, ok := h.chain.sampled(h.skipped); ok {
		h.chain.Warn(fmt.Sprintf("%s skips a malformed record: %s: %.*s%s", h.feed.id, r.Position, longestLoggedCause, r.Cause, note))
	}
}

func (h *sourceHead[T, R]) number() int64 {
	if len(h.offsets) > 0 {
		return h.offsets[h.index+h.run.at]
	}
	return int64(h.split.records) + int64(h.index+h.run.at) + 1
}

func (h *sourceHead[T, R]) place() string {
	if h.split == nil {
		return ""
	}
	return recordName(h.feed.id.UID, h.split.id, strconv.FormatInt(h.number(), 10))
}

// advance is first called after a batch when all that came of it has been sent.
func (h *sourceHead[T, R]) advance(progress) bool {
	h.limit.end()
	return false
}

func (*sourceHead[T, R]) waiting() bool { return false }
