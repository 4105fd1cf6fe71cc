package bench

import (
	"context"
	"math"
	"time"
)

// idleIntervals is how many checkpoints an idle job is watched for.
const idleIntervals = 4

// measureIdle loads every key, and then watches what the job's processes do with no input.
func measureIdle(ctx context.Context, c Config, s scratch) (Report, error) {
	job, r, err := c.load(ctx, s)
	if err != nil {
		return r, err
	}
	if _, err = job.save(ctx, "native"); err == nil { // otherwise the first checkpoint would write the loaded keys
		job.awaitQuiet()
		began := time.Now()
		before := cpuTime(job.job.Process.Pid)
		select {
		case <-time.After(max(idleIntervals*c.CheckpointInterval, time.Second)):
		case <-ctx.Done():
		}
		r.IdleCPUPercent = new(math.Round(1e4*float64(cpuTime(job.job.Process.Pid)-before)/float64(time.Since(began))) / 100)
		err = c.checkUndisturbed(ctx, s.home, c.Keys)
	}
	r.setPeak(job.end(ctx))
	return r, err
}
