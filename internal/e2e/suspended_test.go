package e2e

import (
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs/examples/usertotals"
)

// With the cue "other-build", the test binary stands for a build of weir that lacks this job.
func init() {
	if !hasCue("other-build") {
		testJobs["test:of-one-build"] = usertotals.Job
	}
}

func TestASuspendedJobDoesNotRepeatWhatAnotherWroteInItsPlace(t *testing.T) {
	u := newParallelUser(t)
	events := u.smallFeed(2)
	f := u.newFleet("fleet", u.path("storage"), 1)
	const command = " --input events --output ? --follow"
	replaced := f.run(argv("run -d test:of-one-build"+command, "out")...)
	untouched := f.run(argv("run -d test:of-one-build"+command, "other")...)
	f.awaitRecords(replaced, events.portion)

	u.write("other-build", "")
	f.stop(f.members...)
	f.restart()
	suspended := f.awaitState(replaced, job.Suspended)
	events.more()
	f.run(argv("run -s ? user-totals --input events --output out", suspended.Checkpoints)...)

	u.removeCue("other-build")
	f.stop(f.members...)
	f.restart()
	f.awaitState(untouched, job.Running)
	if cause := f.awaitState(replaced, job.Failed).Error; !strings.Contains(cause, "--allow-duplicates") {
		t.Errorf("the job failed because: %s", cause)
	}
	u.mustHaveCommitted(events.want, "out")
}
