package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
	"github.com/weir-io/weir/savepoint/plan"
)

// Supervisor is the jobs of a cluster, on its leader, or the one job of "weir run". Its methods may be called concurrently.
type Supervisor struct {
	home Home
	site site
	// only is the id of the one job, or "" for a cluster.
	only string
	// checkPlugin says why this weir could not load a file.
	checkPlugin func(file string) error
	// awaited is filled before the supervisor is used.
	awaited map[string]*takeover

	mu   sync.Mutex
	live map[string]*Job
	busy map[string]bool // the names, or else ids, of the jobs that are being started or removed
}

func newSupervisor(home Home, at site, checkPlugin func(string) error) *Supervisor {
	return &Supervisor{home: home, site: at, checkPlugin: checkPlugin, live: map[string]*Job{}, awaited: map[string]*takeover{}, busy: map[string]bool{}}
}

// Only returns the supervisor of one job. CheckPlugin says why this weir could not load a file.
func Only(job *Job, checkPlugin func(file string) error) *Supervisor {
	s := newSupervisor(job.home, job.site, checkPlugin)
	s.only, s.live[job.id] = job.id, job
	return s
}

var errOnlyOne = fault.Refused.Wrap(errors.New(`this is the address of one job's "weir run", which starts and removes no job; "weir node" does`))

func (s *Supervisor) running(id string) *Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.live[id]
}

// Detail is Find for a whole id, so that no job's name can stand in the way.
// It prefers a live job's figures to its record's. But on a cluster a job has ended only once its record says so.
func (s *Supervisor) Detail(id string) (Detail, error) {
	if j := s.running(id); j != nil {
		if d := j.detail(); s.only != "" || !d.State.Ended() {
			return d, nil
		}
	}
	r, err := s.record(id)
	return Detail{r.Status, r.Activity.clone()}, err
}

func (s *Supervisor) record(id string) (r record, err error) {
	if err = fs.ErrNotExist; s.only == "" || s.only == id {
		r, err = s.site.read(id)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.NotFound.Wrap(fmt.Errorf("no job here has the id %q", id))
	}
	return r, err
}

// Jobs returns the status of every job, oldest first.
func (s *Supervisor) Jobs() ([]Status, error) {
	if s.only != "" {
		return []Status{s.running(s.only).Status()}, nil
	}
	all, err := statuses(s.site)
	for i, job := range all {
		if d, gone := s.Detail(job.ID); gone == nil {
			all[i] = d.Status
		}
	}
	return append([]Status{}, all...), err
}

// Find returns the job that has a name, or an id that begins so.
func (s *Supervisor) Find(reference string) (Detail, error) {
	if s.only == "" {
		job, err := find(s.site, reference, "the cluster")
		if err != nil {
			return Detail{}, err
		}
		return s.Detail(job.ID)
	}
	d, err := s.Detail(s.only)
	if reference == "" || d.Name != reference && !strings.HasPrefix(d.ID, reference) {
		return Detail{}, fault.NotFound.Wrap(fmt.Errorf("no job here has the id or name %q; the only one is %s", reference, s.only))
	}
	return d, err
}

// History returns a job's history.
func (s *Supervisor) History(ctx context.Context, id string) (History, error) {
	r, err := s.record(id)
	if err != nil {
		return History{}, err
	}
	return r.history(ctx)
}

// Savepoint is Job.Savepoint.
func (s *Supervisor) Savepoint(id string, request SavepointRequest) (string, error) {
	if j := s.running(id); j != nil {
		return j.Savepoint(request)
	}
	r, err := s.record(id)
	return "", cmp.Or(err, notRunning(id, r.Status.State))
}

// SaveAndCancel is a stop after which the job is CANCELED, as after Flink's "cancel -s". No output follows the savepoint.
func (s *Supervisor) SaveAndCancel(id string, request SavepointRequest) (string, error) {
	if j := s.running(id); j != nil {
		j.cancelling.Add(1)
		defer j.cancelling.Add(-1)
	}
	request.Stop = true
	return s.Savepoint(id, request)
}

// Cancel ends a job without a savepoint, and returns how it has ended, which may be otherwise.
func (s *Supervisor) Cancel(id string) (Status, error) {
	s.giveUpTakeover(id)
	for {
		if j := s.running(id); j != nil {
			if j.Cancel(); errors.Is(j.err, errHandedOver) {
				return j.Status(), notCancelled(id)
			} else if s.only != "" || j.Status().State.Ended() {
				return j.Status(), nil
			}
		}
		// Giving up on a name that is busy would leave the job neither resumed nor ended.
		if status, err := s.cancelRecord(id); !errors.Is(err, errBusy) {
			return status, err
		}
		select {
		case <-time.After(recruitPause):
		case <-s.site.lifetime().Done():
			return Status{}, notCancelled(id)
		}
	}
}

func notCancelled(id string) error {
	return fault.WrongState.Wrap(fmt.Errorf("job %s was not cancelled: %w; try again", id, errHandedOver))
}

// cancelRecord cancels a job that nothing supervises.
func (s *Supervisor) cancelRecord(id string) (Status, error) {
	if r, err := s.record(id); err != nil || r.Status.State.over() {
		return r.Status, err
	}
	r, release, err := s.reserveJob(id)
	if err != nil {
		return Status{}, err
	}
	defer release()
	if s.running(id) != nil {
		return Status{}, errBusy
	} else if !r.Status.State.over() {
		r.end(Canceled, r.Status.Error)
		s.closeLedgerOf(&r)
		r.Status.lookUpCheckpoint(s.site.lifetime())
		err = s.site.write(r)
	}
	return r.Status, err
}

// Upgrade is Job.Upgrade. On a cluster it also revives a job that has ended.
func (s *Supervisor) Upgrade(ctx context.Context, id string, request UpgradeRequest, tell func(line string)) (Upgraded, error) {
	if err := request.check(); err != nil {
		return Upgraded{}, err
	}
	if j := s.running(id); j != nil {
		result, err := j.Upgrade(ctx, request, tell)
		if !errors.Is(err, ErrEnded) || s.only != "" {
			return result, err
		}
		<-j.done
	}
	r, release, err := s.reserveJob(id)
	if err != nil {
		return Upgraded{}, err
	}
	defer release()
	if !r.Status.State.Ended() {
		return Upgraded{}, fault.WrongState.Wrap(fmt.Errorf("job %s is passing to a new leader; try again once it is RUNNING", id))
	}
	console, hangUp := s.console(tell)
	defer hangUp()
	_, result, err := s.revive(ctx, id, request, console)
	return result, err
}

// Submit returns once a new job is running on the cluster, with all of its state restored. Tell hears its log until then.
func (s *Supervisor) Submit(ctx context.Context, spec Spec, tell func(line string)) (id string, err error) {
	if err := s.admit(&spec); err != nil {
		return "", err
	}
	release, err := s.reserve(cmp.Or(spec.Name, newID()))
	if err != nil {
		return "", err
	}
	defer release()
	console, hangUp := s.console(tell)
	defer hangUp()
	j, err := s.start(ctx, spec, console)
	if err != nil {
		return "", err
	}
	if s.site.lifetime().Err() != nil {
		return "", fmt.Errorf("job %s began, but %w, and may not know of that; see \"weir list -a\"", j.id, errHandedOver)
	}
	return j.id, nil
}

// DryRun returns the plan that Submit would follow, and the snapshot that it is for, or "".
func (s *Supervisor) DryRun(ctx context.Context, spec Spec, tell func(line string)) (_ *plan.Plan, from string, err error) {
	if err := s.admit(&spec); err != nil {
		return nil, "", err
	}
	console, hangUp := s.console(tell)
	defer hangUp()
	return s.dryRun(ctx, spec, console.Log, console.Log)
}

func (s *Supervisor) admit(spec *Spec) error {
	if s.only != "" {
		return errOnlyOne
	}
	return spec.check()
}

// Remove deletes an ended job's checkpoints, working state, log and record.
func (s *Supervisor) Remove(ctx context.Context, id string) error {
	if s.only != "" {
		return errOnlyOne
	}
	r, release, err := s.reserveJob(id)
	if err != nil {
		return err
	}
	defer release()
	if !r.Status.State.over() {
		return fault.WrongState.Wrap(fmt.Errorf("job %s is %s; stop or cancel it first", id, r.Status.State))
	}
	checkpoints, err := objstorage.Parse(r.Status.Checkpoints)
	if err != nil {
		return err
	}
	claim := manifest.Claim{Dead: r.Owner}
	s.site.sign(&claim)
	if err := savepoint.RemoveJob(ctx, checkpoints, r.Settings.Name, claim); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(s.home.workDir(r.Settings, id)), s.site.forget(id))
}

var errBusy = errors.New("is being started or removed just now; wait for that to end")

// reserve keeps two requests from taking over one ledger, which does not tell a leader from itself.
func (s *Supervisor) reserve(name string) (release func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.busy[name] {
		return nil, fault.WrongState.Wrap(fmt.Errorf("job %q %w", name, errBusy))
	}
	s.busy[name] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.busy, name)
	}, nil
}

func (s *Supervisor) reserveJob(id string) (r record, release func(), err error) {
	if r, err = s.record(id); err == nil {
		release, err = s.reserve(cmp.Or(r.Settings.Name, id))
	}
	if err != nil {
		return r, nil, err
	}
	if r, err = s.record(id); err != nil {
		release()
	}
	return r, release, err
}

// console makes a job one of the supervisor's, and tells its log until hangUp is called.
func (s *Supervisor) console(tell func(line string)) (_ Console, hangUp func()) {
	lines := &teller{tell: tell}
	return Console{Log: lines, Created: func(j *Job) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.live[j.id] = j
		j.released = func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.live[j.id] == j {
				delete(s.live, j.id)
			}
		}
		return nil
	}}, lines.hangUp
}

// teller passes on what is written to it, line by line.
type teller struct {
	mu   sync.Mutex
	tell func(line string) // or nil
}

func (t *teller) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tell != nil {
		for line := range strings.Lines(string(text)) {
			t.tell(strings.TrimSuffix(line, "\n"))
		}
	}
	return len(text), nil
}

func (t *teller) hangUp() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tell = nil
}
