package bench

import (
	"math"
	"os/exec"
	"time"
)

// Time runs a command that handles r.Events, and fills in its time and rate from launch to exit.
// Only weir's memory is sampled: the search for a worker would slow a program that has none.
func (r *Report) Time(cmd *exec.Cmd) error {
	launched := time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	var supervisors []int
	if r.Engine == "weir" {
		supervisors = []int{cmd.Process.Pid}
	}
	stopWatching := watchMemory(supervisors)
	err := cmd.Wait()
	took := time.Since(launched)
	peak := stopWatching()
	r.Seconds = seconds(took)
	r.EventsPerSecond = int64(math.Round(float64(r.Events) / took.Seconds()))
	r.setPeak(peak)
	return err
}
