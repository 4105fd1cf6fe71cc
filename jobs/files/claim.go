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

// rivalPatience is how long another job's claim may take to go: its worker may
// be on the way out, or be giving way to this job.
const rivalPatience = time.Second

// claim shows other jobs that a job writes to a folder. The first subtask of its sink locks a file there
// while the attempt lasts. The file stays afterwards, and then counts only while its job is restarting.
type claim struct {
	dir, name string

	mu       sync.Mutex
	file     *os.File
	released bool
}

// enter claims the folder for a job. Two jobs that start together both pass
// CheckRewind, so each makes its checks again behind its claim.
func enter(ctx context.Context, dir string, task jobs.Task) (*claim, error) {
	c := &claim{dir: dir, name: claimName(task)}
	err := outwaitRival(func() error {
		if err := c.renew(); err != nil {
			return err
		}
		err := admit(dir, task)
		if err != nil {
			c.withdraw()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, c.release) // job code may keep a failed attempt from closing its sink
	return c, nil
}

// admit makes a start's checks again, and then deletes the claims and receipts that the start makes void.
func admit(dir string, task jobs.Task) error {
	found, err := listOutput(dir, nil)
	if err != nil {
		return err
	}
	if start := task.Checked; start != nil {
		if err := checkNoRival(dir, found, *start); err != nil {
			return err
		}
		// This listing comes after the look at the locks, so it has every part of a rival that has just ended.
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

// renew creates and locks the claim's file, unless the folder has it. A consumer may have emptied the folder.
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

// release ends the lock for good.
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

// rivalError says that another job is using the folder.
type rivalError struct{ job, dir string }

func (e rivalError) Error() string {
	return fmt.Sprintf("%v: job %s is running and writes to %s; stop it, write to another folder, or run with --allow-duplicates",
		jobs.ErrDuplicates, e.job, e.dir)
}

func (rivalError) Unwrap() error { return jobs.ErrDuplicates }

// checkNoRival returns a rivalError if another job has a claim on the folder that counts.
// That of an abandoned attempt does not, though a worker that was cut off may still lock it.
func checkNoRival(dir string, found contents, start jobs.Start) error {
	for _, other := range found.claims {
		if other.job == start.JobID || other.isAbandoned(start) {
			continue
		}
		err := tryLock(filepath.Join(dir, other.name))
		if errors.Is(err, syscall.EWOULDBLOCK) || slices.Contains(start.Restarting, other.job) {
			return jobs.Permanent(rivalError{other.job, dir})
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

// outwaitRival tries again for a while if a rival is in the way. The pauses are
// random, so that of two jobs that give way to each other one gets through.
func outwaitRival(try func() error) error {
	deadline := time.Now().Add(rivalPatience)
	for {
		err := try()
		_, inTheWay := errors.AsType[rivalError](err)
		if !inTheWay || time.Now().After(deadline) {
			return err
		}
		time.Sleep(rand.N(rivalPatience / 10))
	}
}
