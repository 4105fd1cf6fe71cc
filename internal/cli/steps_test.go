package cli

import (
	"testing"
	"time"

	"github.com/weir-io/weir/internal/job"
)

func TestTheStatusLineTakesItsRateAnewAfterARestart(t *testing.T) {
	var line statusLine
	now := time.Unix(1000, 0)
	saved := &job.Checkpoint{Time: now}
	for _, step := range []struct {
		job  job.Status
		want string
	}{
		{job.Status{State: job.Running, RecordsIn: 1000}, "RUNNING: 1,000 records"},
		{job.Status{State: job.Running, RecordsIn: 5000, LastCheckpoint: saved}, "RUNNING: 5,000 records, 2,000/s, checkpoint 4s ago"},
		{job.Status{State: job.Restarting, Restarts: 1, CheckpointError: "full"}, "RESTARTING: 0 records, 1 restart, checkpoints failing"},
		{job.Status{State: job.Running, RecordsIn: 10, Restarts: 1}, "RUNNING: 10 records, 5/s, 1 restart"},
	} {
		now = now.Add(2 * time.Second)
		if got := line.next(step.job, now); got != step.want {
			t.Errorf("got %q, want %q", got, step.want)
		}
	}
}
