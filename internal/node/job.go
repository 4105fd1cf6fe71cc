package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/weir-io/weir/actors"
	"github.com/weir-io/weir/barrier"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// Job is a job under supervision.
type Job struct {
	home                    Home
	site                    site
	id, name                string
	settings                Settings
	dir                     string // of its workers, unless that is the supervisor's
	checkpoints, savepoints objstorage.Location
	claim                   manifest.Claim
	earlier                 *record // of a resumed job, if the site has one
	lock                    *flock.Flock
	log                     *jobLog
	stdout                  *os.File // nil for the log

	ledger *savepoint.Checkpoints
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}
	err    error // set before done is closed
	// released is called just before that, if it is set.
	released func()

	upgrades chan *upgrade // each is prepared
	// candidate is an upgrade that the ledger may have passed. It belongs to whoever has the ledger.
	candidate         *upgrade
	duplicatesAllowed atomic.Bool
	cancelling        atomic.Int32 // stops under way that are to count as cancellations

	recording               sync.Mutex
	mu                      sync.Mutex
	status                  Status
	history                 History
	activity                Activity
	established, handedOver bool // as in its record
	version                 *version
	upgrade                 *upgrade // under way
	ending                  bool
	wasSuspended            bool                // as in its record
	newest                  *savepoint.Snapshot // complete checkpoint, or nil
	coordinator             *actors.Coordinator // while the job is running
	moving                  *actors.Coordinator // the last whose attempt was asked to move
	settled                 chan struct{}       // closed once the status says what became of the running attempt
	restarts                restartPolicy
}

// ErrCanceled is the end of a job that was cancelled.
var ErrCanceled = errors.New("the job was cancelled")

// ID returns the job's id.
func (j *Job) ID() string { return j.id }

func (j *Job) workDir() string { return j.home.workDir(j.settings, j.id) }

func (j *Job) current() *version {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.version
}

// Status returns the job's status as it is now.
func (j *Job) Status() Status {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.status // its slices are replaced, and never changed
}

func (j *Job) detail() Detail {
	j.mu.Lock()
	defer j.mu.Unlock()
	return Detail{j.status, j.activity.clone()}
}

// Done is closed when the job has ended and its record says so.
func (j *Job) Done() <-chan struct{} { return j.done }

// Err returns, after Done, why the job failed, or ErrCanceled, or nil if it finished.
func (j *Job) Err() error { return j.err }

// Cancel ends the job without a savepoint, and waits for that.
func (j *Job) Cancel() {
	j.cancel(ErrCanceled)
	<-j.done
}

// SavepointRequest asks for a savepoint.
type SavepointRequest struct {
	// Folder is the location to make it in, or "" for the job's default.
	Folder string `json:"folder,omitempty"`
	Native bool   `json:"native,omitempty"`
	// Stop ends the job with it.
	Stop bool `json:"stop,omitempty"`
	// Drain, with Stop, first ends the job's input, so that every window fires.
	Drain bool `json:"drain,omitempty"`
}

func (r SavepointRequest) kind() barrier.Kind {
	switch {
	case r.Stop && r.Drain:
		return barrier.Drain
	case r.Stop:
		return barrier.Stop
	}
	return barrier.Continue
}

// Savepoint returns the path of a savepoint that is durable and whose output is
// committed. With Stop the job has then ended. After an error it runs on. A stop first rolls back any upgrade.
func (j *Job) Savepoint(request SavepointRequest) (path string, err error) {
	j.mu.Lock()
	coordinator, moving, state, settled, u := j.coordinator, j.moving, j.status.State, j.settled, j.upgrade
	j.mu.Unlock()
	if u != nil && !request.Stop {
		return "", u.inTheWay()
	} else if u != nil {
		u.abort(errors.New("the job was asked to stop"))
		<-u.done
		return j.Savepoint(request)
	}
	switch coordinator {
	case nil:
		return "", notRunning(j.id, state)
	case moving:
		return "", fault.WrongState.Wrap(fmt.Errorf("job %s is moving, since %w; try again once it has", j.id, errMoving))
	}
	export, err := j.newExport(request)
	if err == nil {
		err = coordinator.Savepoint(export, request.kind())
	}
	if errors.Is(err, actors.ErrInterrupted) {
		select {
		case <-settled:
		case <-j.done:
		}
	}
	if err != nil {
		return "", fault.SavepointFailed.Wrap(fmt.Errorf("the savepoint failed: %w", err))
	}
	if request.Stop {
		if <-j.done; errors.Is(j.err, errHandedOver) {
			return "", fault.WrongState.Wrap(fmt.Errorf("%s is whole, but the job may go on from it: %w before the job's end was recorded", export.Folder, j.err))
		}
	}
	return export.Folder.String(), nil
}

func notRunning(id string, state State) error {
	return fault.WrongState.Wrap(fmt.Errorf("job %s is %s, and only a running job can take a savepoint", id, state))
}

func (j *Job) newExport(request SavepointRequest) (_ *savepoint.Export, err error) {
	parent, kind := j.savepoints, wire.Metadata_CANONICAL
	if request.Native {
		kind = wire.Metadata_NATIVE
	}
	if request.Folder != "" {
		if parent, err = objstorage.Parse(request.Folder); err != nil {
			return nil, err
		}
	}
	return savepoint.NewExport(j.ctx, parent, j.ID(), kind, request.Stop)
}

// note changes the status.
func (j *Job) note(change func(*Status)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	was := j.status.State
	if change(&j.status); j.status.State != was {
		j.activity.enter(j.status.State)
	}
}

// record changes the status and writes it to the site.
func (j *Job) record(change func(*Status)) {
	if err := j.tryRecord(change); err != nil && j.site.lifetime().Err() == nil {
		j.log.printf("warning: the job's record is out of date: %v", err)
	}
}

func (j *Job) tryRecord(change func(*Status)) error {
	j.recording.Lock()
	defer j.recording.Unlock()
	j.note(change)
	return j.site.write(j.asRecord())
}

func (j *Job) asRecord() record {
	j.mu.Lock()
	defer j.mu.Unlock()
	return record{
		Status: j.status, Settings: j.settings, History: j.history.clone(), Activity: j.activity.stored(),
		Skips: j.version.skips, DuplicatesAllowed: j.duplicatesAllowed.Load(), Owner: j.claim.Owner,
		Established: j.established && !j.status.State.Ended(), HandedOver: j.handedOver, WasSuspended: j.wasSuspended,
	}
}
