package operator

// This file is what a source's chain tells its Alignment, which is nil if the source is not aligned.

// add takes a new split. That of a Pauser is pending until its first batch.
func (a *Alignment) add(id string, watermark int64) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	s := &alignedSplit{outlook: statedOutlook, heard: a.attention.read(), paused: a.paused.add(resting)}
	s.pending = a.pending.add(progress{watermark: watermark, idle: !a.pausable})
	s.pending.split, s.paused.split = id, id
	a.splits[id] = s
	a.lowest = min(a.lowest, watermark)
	a.resume(s.heard)
	a.stir()
}

// took takes note of a batch that the chain has processed, and pauses its split if that is ahead.
// lowest is the watermark of the whole subtask.
//
// A split is ahead by the time of its last record, and not by its watermark. Otherwise one
// wrong time would have it wait until the records that follow were late.
func (a *Alignment) took(taken *split, records int, next outlook, lowest int64) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	s, now, watermark := a.splits[taken.id], a.attention.read(), taken.input.watermark
	if records > 0 {
		s.heard, s.span = now, TimeBetween(s.pending.watermark, watermark)
	}
	s.outlook = next
	a.lowest = min(lowest, taken.last)
	isPending := next.patience > 0
	a.pending.move(s.pending, progress{watermark: watermark, idle: !isPending})
	if a.pausable && isPending && taken.last > a.limit(now) {
		a.pause(s, taken.last)
	} else {
		a.unpause(s, now)
	}
	a.resume(now)
	if isPending {
		a.stir()
	}
}

func (a *Alignment) pause(s *alignedSplit, at int64) {
	if s.paused.idle {
		a.tellReader(s.paused.split, true)
	}
	a.paused.follow(s.paused, progress{watermark: at})
	a.pending.move(s.pending, progress{watermark: at}) // limit may just have dropped it
}

// rest takes note of splits that have gone idle or have finished.
func (a *Alignment) rest(ids []string, subtask progress) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.attention.read()
	for _, id := range ids {
		a.pending.move(a.splits[id].pending, resting)
		a.unpause(a.splits[id], now)
	}
	a.lowest = subtask.watermark
	if subtask.idle {
		a.lowest = StartOfTime
	}
	a.resume(now)
}

// forget lets go of a split that is idle.
func (a *Alignment) forget(id string) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.splits, id)
	delete(a.pauses, id)
}
