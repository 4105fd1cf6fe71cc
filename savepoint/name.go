package savepoint

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"

	"github.com/weir-io/weir/internal/wire"
)

const namesFolder = "_names"

// MaxNameBytes keeps a job's name, once escaped, within the limit of a file's.
const MaxNameBytes = 80

// Name is a job's lasting identity under a location of checkpoints, as it was when it was read.
type Name struct {
	// JobID is the job that has it, or "".
	JobID      string
	register   register
	generation uint64
}

// ReadName finds out which job has a name.
func ReadName(ctx context.Context, checkpoints Location, name string) (*Name, error) {
	n := &Name{register: register{checkpoints.Join(namesFolder).Join(url.QueryEscape(name) + ".name"), nameMagic}}
	var record wire.Name
	var err error
	n.generation, err = n.register.read(ctx, &record)
	if n.JobID = record.JobId; err == nil && !isJobID(n.JobID) {
		return nil, damaged(n.register.file(n.generation), "%q is not the id of a job", n.JobID)
	}
	return n, ignoreMissing(err)
}

func isJobID(id string) bool {
	for _, digit := range id {
		if (digit < '0' || digit > '9') && (digit < 'a' || digit > 'f') {
			return false
		}
	}
	return id != ""
}

// Give passes the name to a job. It wraps ErrLive if another has taken it since it
// was read, and ErrUnknownOutcome if the job may have it in spite of the error.
func (n *Name) Give(ctx context.Context, jobID string) error {
	if err := n.register.folder.makePath(); err != nil {
		return err
	}
	unlock, err := lockJob(n.register.folder)
	if err != nil {
		return err
	}
	defer unlock.release()
	if err := n.register.write(ctx, n.generation, &wire.Name{JobId: jobID}); errors.Is(err, errRemoved) {
		return nil
	} else if !errors.Is(err, errOvertaken) {
		return err
	}
	var record wire.Name
	if _, err := n.register.read(ctx, &record); err != nil {
		return unknownOutcome{err}
	} else if record.JobId == jobID {
		return nil
	}
	return fmt.Errorf("%w: job %s took the name meanwhile", ErrLive, record.JobId)
}

// forgetName frees a name if the job in a folder still has it.
func forgetName(ctx context.Context, job Location, name string) error {
	if name == "" {
		return nil
	}
	n, err := ReadName(ctx, job.parent(), name)
	if err != nil || n.JobID != path.Base(job.path) {
		return err
	}
	return n.register.folder.removeWithDrafts(ctx)
}
