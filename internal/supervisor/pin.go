package supervisor

import "github.com/weir-io/weir/savepoint"

// pinNewest returns the job's newest checkpoint, which is not deleted until unpin is called. It returns nil if there is none.
// The job's lock keeps a later checkpoint from being reported meanwhile, and a sweep only follows that report.
func (j *Job) pinNewest() (newest *savepoint.Snapshot, unpin func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.newest == nil || j.checkpoints == nil {
		return nil, func() {}
	}
	return j.newest, j.checkpoints.Pin(j.newest)
}
