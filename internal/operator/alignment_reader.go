package operator

import "time"

// This file is the part of alignment that runs on the reader's goroutine.

// MayRead reports whether to call Read now. If not, the wake of Align is called once that changes.
// A reader that cannot pause single splits waits only if all of them are ahead, since
// it may have to finish one before it reads the next.
func (f *Feed) MayRead() bool {
	a := f.alignment
	if a == nil || a.pausable || !a.flowing {
		return true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting = a.lowest > a.limit(a.attention.read())
	return !a.waiting
}

// passPauses tells the reader which splits have been paused or resumed.
func (f *Feed) passPauses() {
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
			f.attention.pause(id, paused)
			f.pauser.Pause(id, paused)
			a.resumed = a.resumed || !paused
		}
	}
}

// HasResumed reports whether the last Read began by resuming a split, whose records are then to be expected soon.
func (f *Feed) HasResumed() bool { return f.alignment != nil && f.alignment.resumed }

// IsAligned reports whether the chain's head is a source whose splits are aligned in event time.
func (e *Env) IsAligned() bool { return e.aligned }

func (a *Alignment) beginRead() {
	if a != nil {
		a.askedAt.Store(new(time.Now()))
	}
}

func (a *Alignment) endRead() {
	if a != nil {
		a.askedAt.Store(nil)
	}
}

// outlookOf judges a Read whose batch had so many records. Most readers do not say whether more follow.
func (a *Alignment) outlookOf(records, limit int, more bool, took time.Duration) outlook {
	if a == nil {
		return outlook{}
	}
	followsAnother := a.flowing
	a.flowing = records > 0
	switch {
	case more:
		return statedOutlook
	case a.pausable: // it would have said so
		return outlook{}
	case records >= limit:
		return outlook{patience: fullPatience, emptyReads: a.emptyReads.Load()}
	case records > 0 && followsAnother && took < quickRead:
		return outlook{patience: quickPatience, emptyReads: a.emptyReads.Load()}
	}
	return outlook{}
}

// noteEmptyRead ends the guesses that splits have more.
func (a *Alignment) noteEmptyRead() {
	if a != nil {
		a.flowing = false
		a.emptyReads.Add(1)
	}
}
