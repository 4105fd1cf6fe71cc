package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// Save writes the manifest as it is.
func (m *Manifest) Save(ctx context.Context) error { return m.update(ctx, func(*wire.Manifest) {}) }

// IsCurrent reports whether no newer manifest is known to be stored, by a successor or by a write whose outcome is unknown.
// Only then may files be deleted because the manifest does not name them.
func (m *Manifest) IsCurrent() bool { return !m.inDoubt && m.ownership.held() }

// RemoveDrafts deletes what interrupted writes of the manifest have left.
func (m *Manifest) RemoveDrafts(ctx context.Context) {
	manifestOf(m.folder).removeDrafts(ctx, m.generation)
}

// update writes a changed record. Change may be applied twice: if an earlier
// write turns out to have taken effect, this one builds on it.
func (m *Manifest) update(ctx context.Context, change func(*wire.Manifest)) error {
	for m.ownership.held() {
		next := proto.CloneOf(m.record)
		change(next)
		switch err := m.write(ctx, next); {
		case errors.Is(err, errRemoved) && m.ownership.lock == nil:
			// With no lock to prevent it, another may have taken the job over, ended it and removed it.
			m.ownership.lose()
			_ = manifestOf(m.folder).file(m.generation + 1).Remove(context.WithoutCancel(ctx))
			return ErrDeposed
		case err == nil, errors.Is(err, errRemoved):
			m.record = next
			m.generation++
			m.inDoubt = false
			return nil
		case errors.Is(err, errConflict):
			if err := m.reload(ctx); err != nil {
				return err
			}
		default:
			m.inDoubt = m.inDoubt || errors.Is(err, objstorage.ErrUnknownOutcome)
			return err
		}
	}
	return ErrDeposed
}

// reload reads the version that a write was in conflict with. That is a successor's, or this owner's own earlier write.
func (m *Manifest) reload(ctx context.Context) error {
	m.inDoubt = true
	newest, generation, err := readRecord(ctx, m.folder)
	if err != nil {
		return objstorage.UnknownOutcome(err)
	}
	if newest.Owner != m.record.Owner {
		m.ownership.lose()
		return ErrDeposed
	}
	newest.Committed = max(newest.Committed, m.record.Committed)
	newest.Checkpoint = max(newest.Checkpoint, m.record.Checkpoint)
	m.record = newest
	m.generation = generation
	return nil
}

// write checks the fence twice. The first check keeps a deposed supervisor from writing. The second proves
// that no successor had read the manifest yet, even if this host's view of the folder is stale.
func (m *Manifest) write(ctx context.Context, next *wire.Manifest) error {
	if m.claim.Fence != nil {
		if err := cmp.Or(m.claim.Fence(ctx), m.checkMounted(ctx)); err != nil {
			return err
		}
	}
	versions := manifestOf(m.folder)
	if err := versions.folder.MakeDir(); err != nil {
		return err
	}
	if err := versions.write(ctx, m.generation, next); err != nil {
		return err
	}
	if err := m.claim.checkFence(ctx); err != nil {
		return objstorage.UnknownOutcome(err)
	}
	return nil
}

// checkMounted fails while a folder that has held the manifest is not there. A write would make the folder
// anew, and its checkpoints would then seem damaged or taken over, when they may only be out of reach.
func (m *Manifest) checkMounted(ctx context.Context) error {
	if m.generation == 0 || !m.folder.OnDisk() {
		return nil
	}
	if _, err := m.folder.List(ctx); errors.Is(err, fs.ErrNotExist) {
		return notThere(m.folder)
	}
	return nil
}

func notThere(job objstorage.Location) error {
	return fmt.Errorf("the job's checkpoints in %s are not there; if their storage is unmounted, mount it again", job)
}
