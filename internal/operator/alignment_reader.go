package operator

import "time"

// The methods in this file run on the reader's goroutine.

// MayRead reports whether to call Read now. If it reports false, the wake function given to Align is called when that
// changes. A reader that is not a Pauser waits only if all its splits are ahead, since it may have to finish one split
// before it can read the next.
func (f *Feed) MayRead() bool {
	a := f.alignment
	if a == nil || a.pausable || !a.lastHadRecords {
		return true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting = a.lowest > a.limit(a.pollClock.read())
	return !a.waiting
}

// applyPauses tells the reader which splits have been paused or resumed since the last Read.
func (f *Feed) applyPauses() {
	a := f.alignment
	if a == nil || !a.pausable {
		return
	}
	a.resumed = false
	a.mu.Lock()
	pauses := a.pauses
	a.pauses = nil
	a.mu.Unlock()
	for id, paused := range pauses {
		if f.added[id] {
			f.pollClock.pause(id, paused)
			f.pauser.Pause(id, paused)
			a.resumed = a.resumed || !paused
		}
	}
}

// HasResumed reports whether the last Read began by resuming a split. That split's records should then arrive soon.
func (f *Feed) HasResumed() bool { return f.alignment != nil && f.alignment.resumed }

// IsAligned reports whether the chain's head is a source whose splits are aligned in event time.
func (e *Env) IsAligned() bool { return e.aligned }

func (a *Alignment) beginRead() {
	if a != nil {
		a.readBeganAt.Store(new(time.Now()))
	}
}

func (a *Alignment) endRead() {
	if a != nil {
		a.readBeganAt.Store(nil)
	}
}

// hintFor works out from a Read whether its split has more records ready. Most readers do not say, so it guesses from
// the size of the batch and from how long the Read took.
func (a *Alignment) hintFor(records, limit int, more bool, took time.Duration) pendingHint {
	if a == nil {
		return pendingHint{}
	}
	followsAnother := a.lastHadRecords
	a.lastHadRecords = records > 0
	switch {
	case more:
		return statedHint
	case a.pausable: // a Pauser always says when it has more
		return pendingHint{}
	case records >= limit:
		return pendingHint{timeout: fullTimeout, emptyReads: a.emptyReads.Load()}
	case records > 0 && followsAnother && took < quickRead:
		return pendingHint{timeout: quickTimeout, emptyReads: a.emptyReads.Load()}
	}
	return pendingHint{}
}

// noteEmptyRead records a Read that returned nothing. That ends every hint that was only a guess.
func (a *Alignment) noteEmptyRead() {
	if a != nil {
		a.lastHadRecords = false
		a.emptyReads.Add(1)
	}
}
