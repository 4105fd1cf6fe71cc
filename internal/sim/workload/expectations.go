package workload

import "time"

// The model learns here what the user has asked for, and what weir has answered.

// ExpectDrain says that a job was asked to drain.
func (w *Workload) ExpectDrain(jobID string) { w.model.draining[jobID] = true }

// ExpectProbation says that a release must publish nothing until it has run for so long.
func (w *Workload) ExpectProbation(release int, probation time.Duration) {
	w.model.release(release).probation = probation
}

// ExpectRolledBack says that a release has failed its probation, so none of its rows may ever be published.
func (w *Workload) ExpectRolledBack(release int) {
	r := w.model.release(release)
	r.rolledBack = true
	if r.published {
		w.env.Violated("probation: release %d was rolled back, and has published rows", release)
	}
}

// ExpectResize says that a job may be given windows of another size.
func (w *Workload) ExpectResize() { w.model.resized = true }

// Drop is a consent to drop TallyState.
type Drop struct {
	given time.Time
	// spent is when it was known to count no more, or zero.
	spent time.Time
}

// AllowDrop returns a consent that counts from now.
func (w *Workload) AllowDrop() *Drop {
	d := &Drop{given: time.Now()}
	w.model.drops = append(w.model.drops, d)
	return d
}

// Spend says that the consent counts no more.
func (d *Drop) Spend() {
	if d.spent.IsZero() {
		d.spent = time.Now()
	}
}

func (d *Drop) countedBetween(from, to time.Time) bool {
	return !d.given.After(to) && (d.spent.IsZero() || !d.spent.Before(from))
}

// ExpectDropped says that a start with the consent has succeeded, so the job has no tally from before the consent.
func (w *Workload) ExpectDropped(jobID string, d *Drop) {
	d.Spend()
	w.model.droppedBy[jobID] = d
}

// ExpectRewind says that a job may go back to a snapshot, and so to state that it has dropped.
func (w *Workload) ExpectRewind(jobID string) { delete(w.model.droppedBy, jobID) }
