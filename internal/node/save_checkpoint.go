package node

import (
	"errors"
	"fmt"

	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// saveNewestCheckpoint returns a savepoint of it, for a job that was not running and is about to give it up. Rewind is
// what the job goes back to, or nil. The path is "" if there is no such checkpoint, or if it is damaged, which may be the reason for a rewind.
func (a *attempt) saveNewestCheckpoint(rewind *savepoint.Snapshot) (path string, err error) {
	j := a.job
	if rewind != nil && j.stoppedWith(rewind) {
		return rewind.Folder.String(), nil
	}
	newest, err := j.ledger.Newest(a.ctx)
	if errors.Is(err, objstorage.ErrDamaged) {
		return "", nil
	} else if err != nil || newest == nil {
		return "", err
	}
	export, err := j.newExport(SavepointRequest{Native: true})
	if err == nil {
		err = j.ledger.Export(a.ctx, newest, export)
	}
	if errors.Is(err, objstorage.ErrDamaged) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("the job's newest checkpoint could not be kept as a savepoint: %w", err)
	}
	j.noteSavepoint(export.Folder, j.ledger.Launch().GetVersion().GetNumber(), true)
	j.log.printf("the job's newest checkpoint is kept as %s", export.Folder)
	return export.Folder.String(), nil
}
