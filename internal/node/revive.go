package node

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// Revive upgrades a job that has ended, from its newest checkpoint. Unless that
// succeeds, the job stays as it was and none is returned.
func (h Home) Revive(ctx context.Context, id string, request UpgradeRequest, console Console) (*Job, Upgraded, error) {
	return h.supervisor().revive(ctx, id, request, console)
}

func (s *Supervisor) revive(ctx context.Context, id string, request UpgradeRequest, console Console) (*Job, Upgraded, error) {
	var j *Job
	var b *beginning
	r, err := s.site.read(id)
	if err == nil && !r.Status.State.Ended() {
		err = manifest.ErrLive
	} else if err == nil {
		j, b, err = s.reopen(ctx, r, console, request.Rewind || request.Restore != "")
	}
	if errors.Is(err, manifest.ErrLive) {
		err = fault.WrongState.Wrap(fmt.Errorf("job %s is running again, here or on another machine", id))
	}
	if err != nil {
		return nil, Upgraded{}, fault.Refused.Wrap(err)
	}
	result, err := j.upgradeBy(ctx, &upgrade{UpgradeRequest: request, reviving: true, tell: func(string) {}}, func(u *upgrade) error {
		go j.revive(u)
		return nil
	})
	switch {
	case j.current().Number == result.Version && err != nil:
		j.Cancel()
	case err != nil || request.DryRun:
		j.abandon(b)
	default:
		return j, result, nil
	}
	return nil, result, err
}

// revive goes on to supervise the job only if the new version has become its own.
func (j *Job) revive(u *upgrade) {
	out := j.try(u)
	if out.unsettled != nil && j.candidate != nil {
		if _, err := j.ledger.NextAttempt(j.ctx); err == nil {
			j.settleVersion()
		}
	}
	if out.unsettled != nil {
		passed := j.current() == u.version
		if u.fail(out.err, "The job is not running. Its checkpoints are kept."); !passed {
			return
		}
		out.unsettled = nil
	}
	j.supervise(out)
}

// reopen takes over the ledger of a job that has no supervisor, with the version that it names.
// Rewinds says that the job will not go on from its newest checkpoint, which may therefore be damaged.
func (s *Supervisor) reopen(ctx context.Context, r record, console Console, rewinds bool) (*Job, *beginning, error) {
	id := r.Status.ID
	checkpoints, err := s.site.locate(&r.Settings)
	if err != nil {
		return nil, nil, err
	}
	b := &beginning{id: id, resumed: true, continued: true}
	claim := s.newClaim(r.Settings, console.Log)
	claim.Dead = r.Owner
	if b.holder, err = manifest.Acquire(ctx, checkpoints.Join(id), claim); err == nil {
		err = b.checkRevivable(ctx, checkpoints, r.Settings.Name)
	}
	if err == nil {
		err = b.openNewest(ctx, &r.Status, rewinds)
	}
	if err != nil {
		closeLedger(b.holder)
		return nil, nil, err
	}
	stored := proto.CloneOf(b.holder.Launch().Version)
	v := &version{Version: stored, file: s.site.plugin(id, stored.Plugin), skips: r.Skips, lineage: b.lineage(false)}
	j := s.newJob(r.Settings, v, b, checkpoints, claim)
	if j.established = !r.Status.State.Ended(); j.established { // it has only changed leaders
		j.status, j.activity, j.wasSuspended = r.Status, r.Activity.clone(), r.WasSuspended
		j.status.Log = s.home.LogFile(id)
		j.status.show(v, false)
	}
	j.status.State, j.status.Error, j.newest, j.dir = Restarting, r.Status.Error, b.from, r.Settings.Dir
	if b.from != nil {
		j.status.LastCheckpoint = checkpointOf(b.from)
	}
	if err = j.create(console); err == nil {
		err = j.settleIn()
	}
	if err != nil {
		j.abandon(b)
		return nil, nil, err
	}
	return j, b, nil
}

func (b *beginning) checkRevivable(ctx context.Context, checkpoints objstorage.Location, name string) error {
	if b.holder.Launch().GetVersion() == nil {
		return fault.Permanent(fmt.Errorf("job %s never began to run, so there is nothing to go on from; use \"weir run\"", b.id))
	}
	if name != "" {
		if holder, err := manifest.ReadName(ctx, checkpoints, name); err != nil {
			return err
		} else if holder.JobID != b.id {
			return fault.Permanent(fmt.Errorf("job %s no longer has the name %q; start a new job from its checkpoints with \"weir run -s %s\"", b.id, name, b.holder.Folder()))
		}
	}
	return nil
}

func (b *beginning) openNewest(ctx context.Context, status *Status, rewinds bool) (err error) {
	b.from, err = savepoint.NewCheckpoints(b.holder).Newest(ctx)
	if errors.Is(err, objstorage.ErrDamaged) {
		if rewinds {
			return nil
		}
		err = fmt.Errorf("%w\n%s", err, wayPastDamage(status))
	}
	return fault.BadSnapshot.Wrap(err)
}
