package workload

import (
	"slices"
	"time"
)

// model judges each transaction as it is published.
type model struct {
	env   Environment
	input *input

	rows map[rowID]row
	// lastRows has the newest row of each output.
	lastRows map[output]rowID
	// endings has the last rows of each job's latest attempt that reached the end of its input.
	endings  map[string]*ending
	releases map[int]*releaseRecord
	// draining has the jobs that were asked to drain, whose last windows may be cut short.
	draining map[string]bool
	drops    []*Drop
	// droppedBy has the last drop that each job's state must show.
	droppedBy map[string]*Drop
	// resized says that a release has other windows than the one before. Old and new windows may fire in any order.
	resized bool
}

// output is one key's rows in one table, between two consents to duplicates. They must all be of one run.
type output struct{ destination, table, epoch, key int }

type ending struct {
	attempt uint64
	keys    map[int]progress
}

type releaseRecord struct {
	probation   time.Duration
	firstOpened time.Time
	published   bool
	rolledBack  bool
}

func newModel(env Environment, in *input) *model {
	return &model{
		env: env, input: in,
		rows: map[rowID]row{}, lastRows: map[output]rowID{}, endings: map[string]*ending{},
		releases: map[int]*releaseRecord{}, draining: map[string]bool{}, droppedBy: map[string]*Drop{},
	}
}

func (m *model) release(number int) *releaseRecord {
	if m.releases[number] == nil {
		m.releases[number] = new(releaseRecord)
	}
	return m.releases[number]
}

func (m *model) opened(release int) {
	if r := m.release(release); r.firstOpened.IsZero() {
		r.firstOpened = time.Now()
	}
}

func (m *model) publish(t *transaction) {
	if !m.env.Completed(t.task.JobID, t.task.Attempt, t.checkpoint) {
		m.env.Violated("no stale writer: %s is published, and no completed checkpoint covers it", t)
	}
	m.checkProbation(t)
	for _, r := range t.rows {
		previous, found := m.rows[r.Previous]
		if !found && r.Previous != 0 {
			m.env.Violated("exactly once: %s has %+v, whose state comes from a row that is not published", t, r.Item)
		}
		m.checkNext(t, previous, r)
		m.checkOneRun(t, r)
		m.checkTally(t, previous, r)
		m.rows[r.ID] = r
		if r.Item.Stream == endStream {
			m.noteEnd(t, r)
		}
	}
}

func (m *model) checkProbation(t *transaction) {
	r := m.release(t.release.Number)
	r.published = true
	if r.rolledBack {
		m.env.Violated("probation: %s is of release %d, which was rolled back", t, t.release.Number)
	}
	cutShort := !m.input.ended.IsZero() || m.draining[t.task.JobID]
	if ran := time.Since(r.firstOpened); ran < r.probation && !cutShort {
		m.env.Violated("probation: release %d publishes after %s, and its probation is %s", t.release.Number, ran, r.probation)
	}
}

// checkNext checks that a row has its key's next item, and the state that follows from it.
func (m *model) checkNext(t *transaction, previous, r row) {
	it := r.Item
	if want := previous.Progress.after(it); r.Progress != want || previous.ID != 0 && previous.Item.Key != it.Key {
		m.env.Violated("exactly once: %s has the state %+v after %+v, want %+v", t, r.Progress, it, want)
	}
	var want item
	switch {
	case it.Stream == endStream:
		return
	case it.Stream != windowStream:
		want = m.nextRecord(it.Key, it.Stream, previous.Progress.Next[it.Stream])
	case m.resized && m.hasWindow(previous, it.Index):
		m.env.Violated("exactly once: %s has %+v, and the key has had that window", t, it)
		return
	case m.draining[t.task.JobID] && (m.resized || it.Index >= previous.Progress.Next[windowStream]):
		return // CheckEnded checks the sum
	case m.resized:
		want = m.nextWindow(it.Key, it.Index) // CheckEnded finds one that is left out
	default:
		want = m.nextWindow(it.Key, previous.Progress.Next[windowStream])
	}
	if it != want {
		m.env.Violated("exactly once: %s has %+v, and the key's next item is %+v", t, it, want)
	}
}

// hasWindow reports whether a row, or one that its state comes from, is that of a window.
func (m *model) hasWindow(r row, window int) bool {
	for ; r.ID != 0; r = m.rows[r.Previous] {
		if r.Item.Stream == windowStream && r.Item.Index == window {
			return true
		}
	}
	return false
}

func (m *model) nextRecord(key, split, from int) item {
	for _, r := range m.input.arrived(split)[from:] {
		if r.Key == key {
			return item{Key: key, Stream: split, Index: r.Offset}
		}
	}
	return item{}
}

func (m *model) nextWindow(group, from int) item {
	var next item
	for split := range m.input.splits {
		for _, r := range m.input.arrived(split) {
			switch window := windowOf(r.Time); {
			case r.Key%windowGroups != group || window < from:
			case next.Count == 0 || window < next.Index:
				next = item{Key: group, Stream: windowStream, Index: window, Count: 1}
			case window == next.Index:
				next.Count++
			}
		}
	}
	return next
}

// checkOneRun checks that a row's state comes from the last row in its table. So no item is there twice.
func (m *model) checkOneRun(t *transaction, r row) {
	o := output{t.release.Destination, t.release.Table, t.epoch, r.Item.Key}
	last, ancestor := m.lastRows[o], r.Previous
	for ancestor > last {
		ancestor = m.rows[ancestor].Previous
	}
	if ancestor != last {
		m.env.Violated("exactly once: %s has %+v, from a state that does not cover the published %+v", t, r.Item, m.rows[last].Item)
	}
	m.lastRows[o] = r.ID
}

func (m *model) checkTally(t *transaction, previous, r row) {
	if previous.Tally.Rows > 0 && r.Tally.Rows != previous.Tally.Rows+1 {
		consented := slices.ContainsFunc(m.drops, func(d *Drop) bool { return d.countedBetween(previous.Computed, r.Computed) })
		if !consented {
			m.env.Violated("no silent loss: in %s key %d has lost its tally, and no consent counted then", t, r.Item.Key)
		}
	}
	d := m.droppedBy[t.task.JobID]
	if d != nil && r.Tally.Rows > 0 && r.Computed.After(d.spent) && r.Tally.Created.Before(d.given) {
		m.env.Violated("a consent counts once: in %s key %d still has a tally that a start has dropped", t, r.Item.Key)
	}
}

func (m *model) noteEnd(t *transaction, r row) {
	e := m.endings[t.task.JobID]
	if e == nil || e.attempt < t.task.Attempt {
		e = &ending{t.task.Attempt, map[int]progress{}}
		m.endings[t.task.JobID] = e
	}
	if e.attempt == t.task.Attempt {
		e.keys[r.Item.Key] = r.Progress
	}
}

// CheckEnded checks the last rows of a job that has finished. They must account for the whole input, or after a drain for a beginning of each split.
func (w *Workload) CheckEnded(jobID string) {
	m := w.model
	var got map[int]progress
	if e := m.endings[jobID]; e != nil {
		got = e.keys
	}
	if !m.draining[jobID] && m.input.ended.IsZero() {
		m.env.Violated("job %.6s has finished before its input", jobID)
	}
	want := make([]progress, m.input.keys)
	for split := range m.input.splits {
		records := m.input.arrived(split)
		if m.draining[jobID] {
			read := 0
			for _, p := range got {
				read = max(read, p.Next[split])
			}
			records = records[:read]
		}
		for _, r := range records {
			want[r.Key].Next[split] = r.Offset + 1
			group := &want[r.Key%windowGroups]
			group.Next[windowStream] = max(group.Next[windowStream], windowOf(r.Time)+1)
			group.Counted++
		}
	}
	for key := range want {
		if got[key] != want[key] {
			m.env.Violated("exactly once: job %.6s has finished with %+v for key %d, want %+v", jobID, got[key], key, want[key])
		}
	}
}
