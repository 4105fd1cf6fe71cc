package operator

// microBatchSize is the most records in a micro-batch.
const microBatchSize = 256

// microBatch describes consecutive records of a source during which its watermark does not move. If the source feeds a
// key-by directly, each step (key, hash, copy) is done for all of them before the next step. That is faster than taking
// each record through all the steps.
type microBatch struct {
	at      int // the index of the record that job code is working on
	origins [microBatchSize]origin
	times   [microBatchSize]int64
}

// microBatchPort is a Port that takes single records and also micro-batches.
type microBatchPort[T any] struct {
	one  emit[T]
	many func([]T, *microBatch)
	// minRecords is the size below which single records are faster.
	minRecords int
}

func (microBatchPort[T]) port() {}

// takeMicroBatches processes a batch in micro-batches, with the same result as record by record. The split must have no
// records to skip.
func (h *sourceHead[T, R]) takeMicroBatches(records []T, maxTime int64) {
	c := h.chain
	r := &h.microBatch
	c.microBatchSource = h
	for h.index = 0; h.index < len(records) && c.err == nil; {
		some := records[h.index:min(h.index+microBatchSize, len(records))]
		last := int64(StartOfTime)
		if h.TimeOf != nil {
			some = some[:h.readTimes(some, maxTime)]
			last = r.times[len(some)-1]
		}
		if last > maxTime {
			h.emitMicroBatch(some[:len(some)-1])
			c.origin = h.currentOrigin()
			h.rejectAhead(records[h.index], last)
			h.index++
		} else {
			h.emitMicroBatch(some)
			if h.TimeOf != nil {
				h.advanceWatermark(last)
			}
		}
	}
	c.microBatchSource = nil
}

// currentOrigin returns the origin of the record that job code is working on.
func (h *sourceHead[T, R]) currentOrigin() origin { return h.split.origin.at(h.number()) }

// readTimes computes the times of the next micro-batch, and returns its length. It ends with the first record that
// moves the watermark or is later than maxTime.
func (h *sourceHead[T, R]) readTimes(records []T, maxTime int64) int {
	r := &h.microBatch
	timeOf := h.TimeOf
	lastUnmoving := min(AddTime(h.split.input.watermark, h.Delay+1), maxTime)
	for i := range records {
		r.at = i
		t := max(timeOf(records[i]), StartOfTime+1)
		r.times[uint8(i)] = t
		if t > lastUnmoving {
			return i + 1
		}
	}
	return len(records)
}

func (h *sourceHead[T, R]) emitMicroBatch(records []T) {
	c := h.chain
	r := &h.microBatch
	r.setOrigins(h.split, h.offsets, h.index, len(records))
	if len(records) >= h.consumer.minRecords {
		h.consumer.many(records, r)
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

// setOrigins sets the origins of a micro-batch that starts at index from of its batch.
func (r *microBatch) setOrigins(s *split, offsets []int64, from, records int) {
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
