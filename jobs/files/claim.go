package files

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/weir-io/weir/jobs"
)

// rivalPatience is how long another job's claim may take to go: its worker may
// be on the way out, or be giving way to this job.
const rivalPatience = time.Second

// enter claims the folder for a subtask. Two jobs that start together both pass
// CheckRewind, so each makes its checks again behind its claim.
func enter(ctx context.Context, dir string, task jobs.Task) (release func(), err error) {
	if task.Checked == nil {
		return claim(ctx, dir, task)
	}
	err = outwaitRival(func() (err error) {
		if release, err = claim(ctx, dir, task); err != nil {
			return err
		}
		if err = checkNoRival(dir, *task.Checked); err != nil {
			release()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := checkCovered(dir, *task.Checked); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// claim shows other jobs that a subtask writes to a folder. It is a locked file,
// so it counts for nothing once its process has died. It also ends with ctx, in
// case job code keeps a failed attempt from closing its sink.
func claim(ctx context.Context, dir string, task jobs.Task) (release func(), err error) {
	file, err := os.Create(filepath.Join(dir, claimName(task)))
	if err != nil {
		return nil, unwritable(dir, err)
	}
	end := sync.OnceFunc(func() {
		_ = os.Remove(file.Name())
		file.Close()
	})
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		end()
		return nil, unwritable(dir, os.NewSyscallError("flock", err))
	}
	forget := context.AfterFunc(ctx, end)
	return func() {
		forget()
		end()
	}, nil
}

// checkNoRival wraps jobs.ErrDuplicates if another job has a live claim on the folder.
// That of an abandoned attempt is none, though a worker that was cut off may still lock it.
func checkNoRival(dir string, start jobs.Start) error {
	entries, err := listOutput(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		other, attempt, ok := claimant(entry.Name())
		if !ok || other == start.JobID || atMost(attempt, start.Abandoned, other) {
			continue
		}
		switch err := tryLock(filepath.Join(dir, entry.Name())); {
		case errors.Is(err, syscall.EWOULDBLOCK):
			return refuse("%w: job %s is running and writes to %s; stop it, give another --output, or run with --allow-duplicates",
				jobs.ErrDuplicates, other, dir)
		case err != nil && !isGone(err):
			return classify(fmt.Errorf("cannot tell whether job %s still writes to %s: %w", other, dir, err))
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
		if err := try(); !errors.Is(err, jobs.ErrDuplicates) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(rand.N(rivalPatience / 10))
	}
}
