package files

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/weir-io/weir/jobs"
)

// conflictTimeout is how long to wait for another job's claim to go away. That job's worker may be exiting, or backing
// off for this job.
const conflictTimeout = time.Second

// claim tells other jobs that a job is writing to a folder. The sink's first subtask locks a file there for the length
// of the attempt. The file remains afterwards, and then counts only while its job is restarting.
type claim struct {
	dir, name string

	mu       sync.Mutex
	file     *os.File
	released bool
}

// acquireClaim claims a folder for a job. Two jobs that start together can both pass CheckRewind, so each repeats those
// checks after it has made its claim.
func acquireClaim(ctx context.Context, dir string, task jobs.Task) (*claim, error) {
	c := &claim{dir: dir, name: claimName(task)}
	err := retryOnConflict(func() error {
		if err := c.renew(); err != nil {
			return err
		}
		err := recheckStart(dir, task)
		if err != nil {
			c.withdraw()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, c.release) // job code that hangs can keep a failed attempt from closing its sink
	return c, nil
}

// recheckStart repeats the checks of CheckRewind, and then deletes the claims and receipts that this start makes
// obsolete.
func recheckStart(dir string, task jobs.Task) error {
	found, err := listOutput(dir, nil)
	if err != nil {
		return err
	}
	if start := task.Checked; start != nil {
		if err := checkNoConflict(dir, found, *start); err != nil {
			return err
		}
		// List again after checking the locks, to see every part of another job that has only just ended.
		if found, err = listOutput(dir, start); err != nil {
			return err
		}
		if err := checkCovered(dir, found, *start); err != nil {
			return err
		}
		if err := removeChosen(dir, found.receipts, func(outputFile) bool { return !start.Restored }); err != nil {
			return err
		}
	}
	return removeChosen(dir, found.claims, func(other outputFile) bool {
		if other.job == task.JobID {
			return other.attempt < task.Attempt
		}
		return tryLock(filepath.Join(dir, other.name)) == nil
	})
}

// renew creates and locks the claim's file if the folder does not have it. A consumer may have emptied the folder.
func (c *claim) renew() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.released {
		return nil
	}
	if c.file != nil {
		if _, err := os.Lstat(c.file.Name()); !isGone(err) {
			return err
		}
		c.unlock()
	}
	file, err := createIn(c.dir, c.name)
	if err != nil {
		return unwritable(c.dir, err)
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		discard(file)
		return unwritable(c.dir, os.NewSyscallError("flock", err))
	}
	c.file = file
	return nil
}

// withdraw deletes the claim of a start that was refused.
func (c *claim) withdraw() {
	c.mu.Lock()
	defer c.mu.Unlock()
	discard(c.file)
	c.file = nil
}

// release unlocks the claim, and makes later calls of renew do nothing.
func (c *claim) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.released = true
	c.unlock()
}

func (c *claim) unlock() {
	if c.file != nil {
		_ = c.file.Close()
		c.file = nil
	}
}

// conflictError says that another job is using the folder.
type conflictError struct{ job, dir string }

func (e conflictError) Error() string {
	return fmt.Sprintf("%v: job %s is running and writes to %s; stop it, write to another folder, or run with --allow-duplicates",
		jobs.ErrDuplicates, e.job, e.dir)
}

func (conflictError) Unwrap() error { return jobs.ErrDuplicates }

// checkNoConflict returns a conflictError if another job has a live claim on the folder. The claim of an abandoned
// attempt is not live, even if a disconnected worker still holds its lock.
func checkNoConflict(dir string, found contents, start jobs.Start) error {
	for _, other := range found.claims {
		if other.job == start.JobID || other.isAbandoned(start) {
			continue
		}
		err := tryLock(filepath.Join(dir, other.name))
		if errors.Is(err, syscall.EWOULDBLOCK) || slices.Contains(start.Restarting, other.job) {
			return jobs.Permanent(conflictError{other.job, dir})
		}
		if err != nil && !isGone(err) {
			return fmt.Errorf("cannot tell whether job %s still writes to %s: %w", other.job, dir, err)
		}
	}
	return nil
}

func tryLock(path string) error {
	file, err := open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
}

// retryOnConflict retries for up to conflictTimeout while another job is in the way. The pauses are random, so that one
// of two jobs that back off for each other gets through.
func retryOnConflict(try func() error) error {
	deadline := time.Now().Add(conflictTimeout)
	for {
		err := try()
		_, isConflict := errors.AsType[conflictError](err)
		if !isConflict || time.Now().After(deadline) {
			return err
		}
		time.Sleep(rand.N(conflictTimeout / 10))
	}
}
