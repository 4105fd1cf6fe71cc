package operator

// The methods in this file are called by the source's chain. They do nothing on a nil Alignment, which an unaligned
// source has.

// add registers a new split. If the reader is a Pauser, the split counts as pending until its first batch.
func (a *Alignment) add(id string, watermark int64) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	s := &alignedSplit{pendingHint: statedHint, lastActive: a.pollClock.read(), paused: a.paused.add(idleProgress)}
	s.pending = a.pending.add(progress{watermark: watermark, idle: !a.pausable})
	s.pending.split = id
	s.paused.split = id
	a.splits[id] = s
	a.lowest = min(a.lowest, watermark)
	a.resume(s.lastActive)
	a.onPending()
}

// onBatch records a batch that the chain has processed, and pauses its split if that is ahead of the limit. lowest is
// the watermark of the whole subtask.
//
// A split is judged by the time of its last record, and not by its watermark. Otherwise one record with a wrong time,
// far in the future, would pause the split until the records after it were all late.
func (a *Alignment) onBatch(taken *split, records int, next pendingHint, lowest int64) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.splits[taken.id]
	now := a.pollClock.read()
	watermark := taken.input.watermark
	if records > 0 {
		s.lastActive = now
		s.lastAdvance = TimeBetween(s.pending.watermark, watermark)
	}
	s.pendingHint = next
	a.lowest = min(lowest, taken.last)
	isPending := next.timeout > 0
	a.pending.move(s.pending, progress{watermark: watermark, idle: !isPending})
	if a.pausable && isPending && taken.last > a.limit(now) {
		a.pause(s, taken.last)
	} else {
		a.unpause(s, now)
	}
	a.resume(now)
	if isPending {
		a.onPending()
	}
}

func (a *Alignment) pause(s *alignedSplit, at int64) {
	if s.paused.idle {
		a.queuePause(s.paused.split, true)
	}
	a.paused.set(s.paused, progress{watermark: at})
	a.pending.move(s.pending, progress{watermark: at}) // the call of limit may have timed it out
}

// onIdle records that splits have gone idle or have finished.
func (a *Alignment) onIdle(ids []string, subtask progress) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.pollClock.read()
	for _, id := range ids {
		a.pending.move(a.splits[id].pending, idleProgress)
		a.unpause(a.splits[id], now)
	}
	a.lowest = subtask.watermark
	if subtask.idle {
		a.lowest = StartOfTime
	}
	a.resume(now)
}

// forget removes a split, which must be idle.
func (a *Alignment) forget(id string) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.splits, id)
	delete(a.pauses, id)
}
