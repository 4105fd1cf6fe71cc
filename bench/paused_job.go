package bench

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// pausedJob is a running job whose source pauses after each pass over the keys, until it is told to continue.
type pausedJob struct {
	Config
	scratch
	job     *exec.Cmd
	ended   chan error
	passes  uint64
	watched func() memory
}

// load starts a job, and returns it and its figures once it has read the first pass. Unless it fails, the caller must
// call end.
func (c Config) load(ctx context.Context, s scratch) (_ *pausedJob, r Report, err error) {
	j := &pausedJob{Config: c, scratch: s, ended: make(chan error, 1), passes: 1}
	args := append(c.runArgs(MaxSize, s.results), "--pass", strconv.FormatUint(c.Keys, 10))
	j.job = c.weir(ctx, s.home, append([]string{"run"}, args...)...)
	j.job.Stdout = io.Discard
	launched := time.Now()
	if err := j.job.Start(); err != nil {
		return nil, r, err
	}
	j.watched = watchMemory([]int{j.job.Process.Pid})
	go func() { j.ended <- j.job.Wait() }()
	var o outcome
	if o.first, o.lastResult, err = j.awaitPass(ctx); err != nil {
		j.end(ctx)
		return nil, r, err
	}
	c.Events = c.Keys
	return j, newReport(c, launched, o, memory{}), nil
}

// again makes the job write every key once more.
func (j *pausedJob) again(ctx context.Context) error {
	if err := j.results.allowPass(j.passes); err != nil {
		return err
	}
	j.passes++
	_, _, err := j.awaitPass(ctx)
	return err
}

func (j *pausedJob) awaitPass(ctx context.Context) (first mark, done time.Time, err error) {
	for {
		if first, _, err = j.results.marks(j.passes * j.Keys); err == nil {
			return first, time.Now(), nil
		}
		select {
		case <-j.ended:
			close(j.ended)
			return first, done, failed(ctx, errors.New("it ended before it had written every key"))
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// awaitQuiet waits, for at most ten seconds, until the job's background work has stopped.
func (j *pausedJob) awaitQuiet() {
	for range 40 {
		before := cpuTime(j.job.Process.Pid)
		time.Sleep(250 * time.Millisecond)
		if cpuTime(j.job.Process.Pid)-before <= 30*time.Millisecond {
			return
		}
	}
}

// end cancels the job, and returns the most memory that it took.
func (j *pausedJob) end(ctx context.Context) memory {
	c := j.Config
	c.Log = nil
	if c.weir(ctx, j.home, "cancel", jobName).Run() != nil {
		_ = j.job.Process.Signal(syscall.SIGKILL)
	}
	<-j.ended
	return j.watched()
}
