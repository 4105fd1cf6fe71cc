package node

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/stored"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// errHandedOver ends the supervision of a job that is to go on under a cluster's next leader.
var errHandedOver = fault.Permanent(errors.New("the cluster's leader has changed"))

// unloadable says that this build of weir cannot run a job's code.
type unloadable struct{ error }

func (u unloadable) Unwrap() error { return u.error }

// takeover is a job that a new leader has yet to resume.
type takeover struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (r *record) end(state State, cause string) {
	r.Status.State, r.Status.Error, r.Status.Ended, r.Established = state, cause, time.Now().UTC(), false
	r.Activity = r.Activity.clone()
	r.Activity.enter(state)
}

// takeOver resumes the jobs of earlier leaders, in the background. Runnable says why this weir cannot run a version.
func (s *Supervisor) takeOver(runnable func(context.Context, *version) error) error {
	all, err := s.site.records()
	if err != nil {
		return err
	}
	for _, r := range all {
		if r.Status.State.over() {
			continue
		}
		if err := s.site.write(r.inherited()); err != nil {
			return err
		}
		if r.Established || r.Status.State == Suspended {
			ctx, cancel := context.WithCancel(s.site.lifetime())
			t := &takeover{cancel, make(chan struct{})}
			s.awaited[r.Status.ID] = t
			go func() {
				defer close(t.done)
				s.keepResuming(ctx, r.Status.ID, runnable)
			}()
		}
	}
	return nil
}

// inherited returns a record as it stands now that its supervisor is gone.
func (r record) inherited() record {
	s := &r.Status
	crew{}.show(s)
	r.Activity = r.Activity.clone()
	r.Activity.interrupt()
	s.forgetCounts()
	switch s.Probation = false; {
	case s.State == Suspended: // this may be a build that can run it again
		s.State, s.Error, s.Ended, r.Established = Restarting, "", time.Time{}, true
		r.WasSuspended = true
	case !r.Established: // whoever started it was not told that it runs
		r.end(Failed, "the cluster lost its leader while the job was starting")
	case r.HandedOver:
		r.HandedOver = false
	default:
		s.State, s.Restarts, s.Error = Restarting, s.Restarts+1, "the cluster lost its leader"
		r.Activity.fail(s.Error)
		// No record is written at a checkpoint. The last that it names is long deleted, and a count
		// that stepped back only part of the way would look like a burst to whoever takes its rate.
		s.LastCheckpoint, s.CheckpointsCompleted, s.CheckpointsFailed = nil, 0, 0
	}
	return r
}

// keepResuming tries for as long as the fault may be the storage's.
func (s *Supervisor) keepResuming(ctx context.Context, id string, runnable func(context.Context, *version) error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := s.resume(ctx, id, runnable)
		if err == nil || ctx.Err() != nil {
			return
		}
		r, _ := s.site.read(id)
		switch r.Status.Error = err.Error(); {
		case errors.As(err, new(unloadable)):
			r.end(Suspended, err.Error()+"\nThen \"weir upgrade\" resumes the job from its newest checkpoint.")
		case errors.Is(err, stored.ErrNewer):
			r.end(Suspended, err.Error())
		case errors.Is(err, manifest.ErrLive), errors.Is(err, objstorage.ErrDamaged), fault.IsPermanent(err):
			r.end(Failed, "the cluster's new leader could not resume it: "+err.Error())
		case errors.Is(err, fs.ErrNotExist):
			r.Status.Error = "the cluster's leader cannot find its checkpoints, and waits for their storage to be mounted: " + err.Error()
		}
		if r.Status.State.Ended() {
			r.Status.lookUpCheckpoint(ctx)
		}
		if s.site.write(r) == nil && r.Status.State.Ended() {
			return
		}
		select {
		case <-time.After(jittered(pause)):
		case <-ctx.Done():
			return
		}
	}
}

func (s *Supervisor) resume(ctx context.Context, id string, runnable func(context.Context, *version) error) error {
	r, err := s.site.read(id)
	if err != nil {
		return err
	}
	console, _ := s.console(nil)
	j, b, err := s.reopen(ctx, r, console, false)
	if err != nil {
		return err
	}
	if err := runnable(ctx, j.version); err != nil {
		j.abandon(b)
		return err
	}
	j.log.printf("resuming job %s under a new leader", id)
	go func() { j.supervise(j.restart(func(error) {})) }()
	return nil
}

// giveUpTakeover returns once the job is either supervised or will not be.
func (s *Supervisor) giveUpTakeover(id string) {
	if t := s.awaited[id]; t != nil {
		t.cancel()
		<-t.done
	}
}

// closeLedgerOf records the end of a cluster's job that nothing supervises, unless the storage is down. A takeover that
// was given up may have left an owner there whom the record does not name, and no successor would clear what the job staged.
func (s *Supervisor) closeLedgerOf(r *record) {
	claim := s.newClaim(r.Settings, io.Discard)
	folder, err := objstorage.Parse(r.Status.Checkpoints)
	if claim.Dead = r.Owner; err != nil || claim.Cluster == "" {
		return
	}
	ctx, cancel := context.WithTimeout(s.site.lifetime(), closeTimeout)
	defer cancel()
	if ledger, err := manifest.Acquire(ctx, folder, claim); err == nil {
		r.Owner = claim.Owner // in case the ledger cannot be closed
		closeLedger(ledger)
	}
}

// letGo returns once no job is supervised here. When ctx ends, those that have not stopped for a hand-over yet are cut short.
func (s *Supervisor) letGo(ctx context.Context) {
	for id := range s.awaited {
		s.giveUpTakeover(id)
	}
	for {
		s.mu.Lock()
		jobs := slices.Collect(maps.Values(s.live))
		s.mu.Unlock()
		if len(jobs) == 0 {
			return
		}
		var all sync.WaitGroup
		for _, j := range jobs {
			all.Go(func() { j.yield(ctx) })
		}
		all.Wait()
	}
}

// yield waits only for an attempt that has a checkpoint to take, since every other job stands still meanwhile.
func (j *Job) yield(ctx context.Context) {
	j.mu.Lock()
	state, settled := j.status.State, j.settled
	j.mu.Unlock()
	if state != Restarting {
		select {
		case <-settled:
		case <-j.done:
		case <-ctx.Done():
		}
	}
	j.cancel(errHandedOver)
	<-j.done
}

// handOver leaves the job as the next leader is to find it.
func (j *Job) handOver() {
	j.closeLedger()
	j.record(func(s *Status) { s.State, j.handedOver, j.err = Restarting, true, errHandedOver })
	j.log.printf("job %s passes to the cluster's next leader", j.id)
	j.release()
}
