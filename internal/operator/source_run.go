package operator

// runRecords is the most in a run.
const runRecords = 256

// run is consecutive records of a source, between two moves of its watermark. Where they go straight to
// an exchange they take each step together, which costs less than taking each record through all.
type run struct {
	at      int // the record that job code has in hand
	origins [runRecords]origin
	times   [runRecords]int64
}

// runPort is a Port that also takes runs.
type runPort[T any] struct {
	one  emit[T]
	many func([]T, *run)
	// fewest are the records for which a run pays.
	fewest int
}

func (runPort[T]) port() {}

// takeRuns does what take would, record by record. No record may be one to skip.
func (h *sourceHead[T, R]) takeRuns(records []T, horizon int64) {
	c := h.chain
	r := &h.run
	c.inRun = h
	for h.index = 0; h.index < len(records) && c.err == nil; {
		some := records[h.index:min(h.index+runRecords, len(records))]
		last := int64(StartOfTime)
		if h.TimeOf != nil {
			some = some[:h.timeRun(some, horizon)]
			last = r.times[len(some)-1]
		}
		if last > horizon {
			h.passRun(some[:len(some)-1])
			c.origin = h.inHand()
			h.rejectAhead(records[h.index], last)
			h.index++
		} else {
			h.passRun(some)
			if h.TimeOf != nil {
				h.reach(last)
			}
		}
	}
	c.inRun = nil
}

// inHand returns the origin of the record that job code has in hand.
func (h *sourceHead[T, R]) inHand() origin { return h.split.origin.at(h.number()) }

// timeRun returns how many records there are up to the first that moves the watermark, or is beyond the horizon.
func (h *sourceHead[T, R]) timeRun(records []T, horizon int64) int {
	r, timeOf, still := &h.run, h.TimeOf, min(AddTime(h.split.input.watermark, h.Delay+1), horizon)
	for i := range records {
		r.at = i
		t := max(timeOf(records[i]), StartOfTime+1)
		r.times[uint8(i)] = t
		if t > still {
			return i + 1
		}
	}
	return len(records)
}

func (h *sourceHead[T, R]) passRun(records []T) {
	c := h.chain
	r := &h.run
	r.number(h.split, h.offsets, h.index, len(records))
	if len(records) >= h.runs.fewest {
		h.runs.many(records, r)
	} else {
		for r.at = 0; r.at < len(records); r.at++ {
			c.origin = r.origins[r.at]
			if h.TimeOf != nil {
				c.time = r.times[r.at]
			}
			h.next(records[r.at])
		}
	}
	h.index += len(records)
	r.at = 0
}

// number sets the origins of some records of a batch.
func (r *run) number(s *split, offsets []int64, from, records int) {
	of := s.origin
	origins := r.origins[:records]
	if len(offsets) > 0 {
		for i, offset := range offsets[from:][:records] {
			origins[i] = of.at(offset)
		}
		return
	}
	first := int64(s.records) + int64(from) + 1
	for i := range origins {
		origins[i] = of.at(first + int64(i))
	}
}
