package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/stored"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// beginning is which job a command line starts, and from what.
type beginning struct {
	id     string
	from   *savepoint.Snapshot // or nil
	launch *wire.Launch
	notes  []string

	// name is nil unless the job has yet to take one. Holder is the ledger of the job
	// that has it, which is claimed so that nobody else starts under that name meanwhile.
	name   *manifest.Name
	holder *manifest.Manifest
	// resumed says that this is that job, and continued that from is its newest checkpoint.
	resumed, continued bool
	// mayHaveName says that taking the name failed, and may have taken effect all the same.
	mayHaveName bool
}

// begin may withdraw consents from the spec.
func begin(ctx context.Context, at site, spec *Spec, checkpoints objstorage.Location, claim manifest.Claim) (*beginning, error) {
	b := &beginning{id: newID(), launch: new(wire.Launch)}
	var err error
	if spec.Name != "" {
		err = b.claimName(ctx, at, spec, checkpoints, claim)
	}
	if err == nil && b.resumed {
		err = b.resume(ctx, spec)
	} else if err == nil && spec.Restore != "" {
		err = b.open(ctx, spec.Restore)
	}
	if err != nil {
		closeLedger(b.holder)
		return nil, fault.Refused.Wrap(err)
	}
	return b, nil
}

func (b *beginning) open(ctx context.Context, path string) (err error) {
	b.from, err = savepoint.OpenPath(ctx, path)
	if err == nil {
		b.launch.Restores = remember(b.launch.Restores, restoreOf(path, b.from))
	}
	return fault.BadSnapshot.Wrap(err)
}

func (b *beginning) claimName(ctx context.Context, at site, spec *Spec, checkpoints objstorage.Location, claim manifest.Claim) (err error) {
	if b.name, err = manifest.ReadName(ctx, checkpoints, spec.Name); err != nil || b.name.JobID == "" {
		return err
	}
	id, folder := b.name.JobID, checkpoints.Join(b.name.JobID)
	err = b.claimHolder(ctx, at, spec.Name, checkpoints, claim)
	switch chosen := spec.Fresh || spec.Restore != "" && !spec.Resume; {
	case errors.Is(err, manifest.ErrLive):
		return fault.WrongState.Wrap(fmt.Errorf("job %s is running under the name %q; stop it first, or choose another --name", id, spec.Name))
	case chosen && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, objstorage.ErrDamaged)):
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("job %s has the name %q, but its checkpoints in %s are gone; "+
			"without --resume, -s starts it anew from a savepoint, and --fresh with empty state", id, spec.Name, folder)
	case err != nil:
		return err
	case spec.Resume && (b.holder.NewestID() != 0 || spec.Restore == ""):
		b.id, b.resumed, b.name = id, true, nil
	case !chosen && b.holder.NewestID() != 0:
		return fmt.Errorf("job %s has the name %q, and checkpoints in %s; --resume goes on from them, and --fresh starts with empty state", id, spec.Name, folder)
	}
	return nil
}

func (b *beginning) claimHolder(ctx context.Context, at site, name string, checkpoints objstorage.Location, claim manifest.Claim) (err error) {
	if _, err := at.read(b.name.JobID); errors.Is(err, stored.ErrNewer) {
		return err
	}
	var live bool
	if claim.Dead, live = owner(at, b.name.JobID); live && !claim.ReadOnly {
		return manifest.ErrLive
	}
	if b.holder, err = manifest.Acquire(ctx, checkpoints.Join(b.name.JobID), claim); err != nil {
		return err
	}
	now, err := manifest.ReadName(ctx, checkpoints, name)
	if err == nil && now.JobID != b.name.JobID {
		return manifest.ErrLive
	}
	return err
}

// resume goes on from the newest checkpoint, unless -s names a snapshot that the job has not been run with.
func (b *beginning) resume(ctx context.Context, spec *Spec) (err error) {
	last := b.holder.Launch()
	b.launch.Restores, b.launch.Replaced = last.GetRestores(), last.GetReplaced()
	if spec.Restore != "" && !spentAt(last, spec.Restore) {
		if err := b.open(ctx, spec.Restore); err != nil {
			return err
		}
		if !spentSnapshot(last, b.from) {
			b.notes = []string{fmt.Sprintf("warning: -s names a snapshot that job %s has not been run with, so the job is rewound to it, this once", b.id)}
			return nil
		}
	}
	b.continued, b.notes = true, []string{"resuming job " + b.id}
	if spec.Restore != "" {
		b.notes[0] += ", whose newest checkpoint wins over a -s that has had its effect"
	}
	spent := slices.DeleteFunc(spec.consents(), func(flag string) bool { return !slices.Contains(spelled(last.GetSpent()), flag) })
	for _, flag := range spent {
		b.notes = append(b.notes, fmt.Sprintf(`%s has had its effect, and is ignored; "weir resume" takes it anew`, flag))
	}
	spec.withdraw(spent)
	b.launch.Spent = consentsOf(spent)
	// A flag that is left out is forgotten even if this start is refused, so that it can be given again.
	if last != nil {
		remembered := proto.CloneOf(last)
		remembered.Spent = consentsOf(spent)
		b.holder.NoteLaunch(remembered)
	}
	b.from, err = savepoint.NewCheckpoints(b.holder).Newest(ctx)
	return fault.BadSnapshot.Wrap(err)
}

// atEnd reports whether the job is to go on from the end of its input, where only commits are left to do.
func (b *beginning) atEnd(spec *Spec) bool {
	return b.continued && b.from != nil && b.from.Drained && !spec.Consent.AllowDrained
}

// abandoned adds the attempts of other jobs whose staged output nobody can still commit.
func (b *beginning) abandoned(ctx context.Context, at site, attempts map[string]uint64) {
	if b.holder != nil && !b.resumed {
		id, newest := b.name.JobID, b.holder.NewestID()
		if newest == 0 || b.from != nil && b.from.JobId == id && b.from.Checkpoint == newest {
			attempts[id] = b.holder.Attempt()
		}
	}
	if b.from != nil && b.from.JobId != b.id {
		dead, _ := owner(at, b.from.JobId)
		if last, proven := b.from.EndedAt(ctx, dead); proven {
			attempts[b.from.JobId] = last
		}
	}
}
