package e2e

import (
	"slices"
	"strconv"
	"testing"
)

// cycle stops and restores a job through parallelism 1, 4, 3 and 7, on the other
// backend each time, and lets it run to the end. Every stop comes mid-input,
// after the job has read more records and while periodic checkpoints run.
func (u *user) cycle(firstBackend int, flags, job []string, recordsPerLeg int) {
	u.t.Helper()
	var restore []string
	for leg, parallelism := range []int{1, 4, 3, 7} {
		run := slices.Concat([]string{
			"run", "-p", strconv.Itoa(parallelism), "--backend", []string{"badger", "memory"}[(firstBackend+leg)%2],
			"--checkpoint-interval", "150ms", "--restarts", "0",
		}, flags, restore)
		if parallelism == 7 {
			u.run(slices.Concat(run, job)...)
			return
		}
		id := u.run(slices.Concat(run, []string{"-d"}, job, []string{"--follow", "--rate", strconv.Itoa(recordsPerLeg)})...)
		u.awaitRecords(id, uint64(recordsPerLeg))
		restore = []string{"-s", u.run("stop", "--savepointPath", "savepoints", id)}
	}
}

func TestOutputIsExactThroughRescalesAndBackends(t *testing.T) {
	for firstBackend := range 2 {
		u := newUser(t)
		want := u.writeEvents("events", 5, 20_000, 300)
		u.cycle(firstBackend, nil, []string{"user-totals", "--input", "events", "--output", "out"}, 8000)
		u.mustHaveCommitted(want, "out")
		for _, job := range u.jobs() {
			if job.RecordsIn == 0 {
				t.Errorf("the job at parallelism %d read nothing, so its restore proves nothing", job.Parallelism)
			}
		}
	}
}
