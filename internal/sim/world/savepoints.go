package world

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/supervisor"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/objstorage"
)

var savepointDisposed = newCounter("command: a savepoint is deleted")

func (d *deployment) takeSavepoint(request job.SavepointRequest) error {
	id := d.id()
	if id == "" {
		return errSkipped
	}
	request.Native = oneIn(2)
	if request.Stop {
		d.stops++
		defer func() { d.stops-- }()
	}
	if request.Drain {
		d.workload.ExpectDrain(id)
	}
	rots := d.weather.rots
	stayedQuiet := d.weather.watch()
	return d.ask(id, fmt.Sprintf("savepoint %+v of %.6s", request, id), func(s *supervisor.Supervisor) error {
		supervised := s.Job(id)
		name, err := s.Savepoint(context.Background(), id, request)
		if err != nil {
			return err
		}
		if request.Stop && supervised != nil && !supervised.Status().State.Ended() {
			d.Violated("stop is safe: job %.6s was stopped, and is %s", id, supervised.Status().State)
		}
		if stayedQuiet() {
			l := d.manifestOf(id)
			l.toldSavepoints = append(l.toldSavepoints, name)
		}
		d.checkNewSavepoint(name, d.weather.rots != rots)
		return nil
	})
}

// checkNewSavepoint checks one whose path has just been printed.
func (d *deployment) checkNewSavepoint(name string, mayHaveRotted bool) {
	s, err := d.verify(name)
	switch {
	case err != nil && mayHaveRotted:
		return
	case err != nil:
		d.Violated("stop is safe: the savepoint %s has succeeded, and cannot be read: %v", name, err)
		return
	case !s.Committed:
		d.Violated("stop is safe: the savepoint %s has succeeded, and has no _committed marker", name)
	}
	completions := d.manifestOf(s.JobId).completions
	i := slices.IndexFunc(completions, func(c completion) bool { return c.checkpoint == s.Checkpoint })
	if i < 0 {
		d.Violated("a job owns its state: the savepoint %s is of checkpoint %d, which its job has not completed", name, s.Checkpoint)
		return
	}
	d.destination.CheckCommitted(s.JobId, completions[i].attempt, s.Checkpoint)
	d.savepoints = append(d.savepoints, name)
}

// someSavepoint returns a folder among the savepoints, which may be unfinished or damaged, or else "". The newest are the likeliest.
func (w *world) someSavepoint() string {
	if len(w.savepoints) > 0 && oneIn(3) {
		return w.savepoints[len(w.savepoints)-1]
	}
	names, _ := w.disk.ReadDir(savepointFolder)
	if len(names) == 0 {
		return ""
	}
	return path.Join(savepointFolder, pick(names...))
}

func (w *world) isDamagedSavepoint(name string) bool {
	if w.weather.rots == 0 || path.Dir(name) != savepointFolder {
		return false
	}
	_, err := w.verify(name)
	return errors.Is(err, objstorage.ErrDamaged)
}

// disposeSavepoint deletes one, which must harm no job.
func (w *world) disposeSavepoint() {
	if len(w.savepoints) == 0 {
		return
	}
	name := pick(w.savepoints...)
	w.savepoints = slices.DeleteFunc(w.savepoints, func(other string) bool { return other == name })
	w.Tracef("DELETE %s", name)
	w.count(savepointDisposed)
	if err := savepoint.Dispose(context.Background(), w.location(name)); err != nil {
		w.Violated("the savepoint %s cannot be deleted: %v", name, err)
	}
}

// checkSavepoints checks that no job, crash or deletion has harmed a savepoint that has succeeded.
func (w *world) checkSavepoints() {
	for _, name := range w.savepoints {
		if s, err := w.verify(name); err != nil || !s.Committed {
			w.Violated("a savepoint stays whole: %s has lost its marker, or cannot be read: %v", name, err)
		}
	}
}
