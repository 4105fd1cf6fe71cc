package manifest

import (
	"errors"
	"sync"

	"github.com/weir-io/weir/savepoint/objstorage"
)

const lockFile = "_lock"

// jobLock releases a lock. It is nil where none is held, as in a bucket.
type jobLock func()

func lockJob(folder objstorage.Location) (jobLock, error) {
	release, err := folder.Join(lockFile).Lock()
	switch {
	case errors.Is(err, objstorage.ErrLocked):
		return nil, ErrLive
	case errors.Is(err, errors.ErrUnsupported):
		return nil, nil
	}
	return release, err
}

func (l jobLock) release() {
	if l != nil {
		l()
	}
}

// ownership shows others that a manifest's owner is alive, by a lock or else by a lease.
type ownership struct {
	lock jobLock
	lost chan struct{} // closed once there is known to be another owner
	lose func()

	lease     *objstorage.Location // or nil
	stopLease func()
}

func newOwnership(lock jobLock) *ownership {
	o := &ownership{lock: lock, lost: make(chan struct{}), stopLease: func() {}}
	o.lose = sync.OnceFunc(func() { close(o.lost) })
	return o
}

func (o *ownership) held() bool {
	select {
	case <-o.lost:
		return false
	default:
		return true
	}
}

func (o *ownership) release() {
	o.stopLease()
	o.lock.release()
}
