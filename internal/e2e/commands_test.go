package e2e

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
)

func TestADryRunTakesNoCheckpointAndStillJudgesTheLiveState(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(1)
	id := f.follow("--checkpoint-interval 0 test:retyped --as int64")
	u.run(argv("upgrade --dry-run ? -- --as int64", id)...)
	u.run(argv("rescale --dry-run -p 3 ?", id)...)
	if o := u.try(argv("upgrade --dry-run ? -- --as string", id)...); o.status != 1 || !strings.Contains(o.stdout+o.stderr, "was int64 and is now string") {
		t.Errorf("a dry run of a changed type gave %+v", o)
	}
	if job := u.newestJob(); job.CheckpointsCompleted != 0 {
		t.Errorf("the job has completed %d checkpoints", job.CheckpointsCompleted)
	}
	u.mustHaveCommitted(nil, "out")
}

func TestAJobsNameWinsOverThePrefixOfAnothersID(t *testing.T) {
	u := newParallelUser(t)
	u.write("events/a.csv", "user,amount\nann,1\n")
	u.run(argv("run user-totals --input events")...)
	other := u.newestJob().ID
	u.run(argv("run --name ? user-totals --input events", other[:2])...)
	u.run("rm", other[:2])
	if left := u.jobs(); len(left) != 1 || left[0].ID != other {
		t.Fatalf("the jobs that are left are %+v", left)
	}
}

func TestOnlyARewindPastOutputWarnsOfRepeats(t *testing.T) {
	t.Parallel()
	const start, warning = "run -d --name totals --resume user-totals --input events --follow", "will repeat any output"
	for _, rewind := range []string{"resume -s ? totals", strings.Replace(start, "--resume", "--resume -s ?", 1)} {
		t.Run(rewind, func(t *testing.T) {
			u := newParallelUser(t)
			u.write("events/a.csv", "user,amount\nann,1\n")
			first := u.run("stop", u.run(argv(start)...))
			second := u.run("stop", u.run(argv(start)...))
			if o := u.try(argv(rewind, second)...); o.status != 0 || strings.Contains(o.stderr, warning) {
				t.Errorf("going on from the last stop gave %+v", o)
			}
			u.run("stop", "totals")
			u.mustSucceed(u.try(argv(rewind, first)...), warning)
		})
	}
}

func TestFlinksRouteCallsOnlyDeletedCheckpointsDiscarded(t *testing.T) {
	u := newParallelUser(t)
	u.useAPITokens()
	s := u.smallFeed(1).serveFeed("--checkpoint-interval 20ms --checkpoints-retained 3 user-totals")
	var reply apiReply
	eventually(t, "five checkpoints, and none under way", func() bool {
		reply = s.ask("GET /jobs/ID/checkpoints", "", http.StatusOK)
		completed, _ := strconv.Atoi(reply.at("counts", "completed"))
		return completed >= 5 && reply.at("counts", "in_progress") == "0"
	})
	for age := range 5 {
		if got, want := reply.at("history", strconv.Itoa(age), "discarded"), strconv.FormatBool(age >= 3); got != want {
			t.Errorf("the checkpoint of age %d has discarded = %s", age, got)
		}
	}
}

func TestAClusterRefusesACheckpointFolderThatCannotFenceALeader(t *testing.T) {
	u := newParallelUser(t)
	u.smallFeed(1)
	s := u.newSeaweed()
	s.before.Store(new(func(r *http.Request) { r.Header.Del("If-None-Match") }))
	f := u.newFleet("fleet", u.path("storage"), 1)
	f.mustFail(f.try(argv("run -d --checkpoint-dir s3://weir/own user-totals --input events")...), 1, "a cluster cannot keep checkpoints in s3://weir/own")
	if left := s.objects("s3://weir/own"); len(left) > 0 {
		t.Errorf("the refused job has left %q", left)
	}
}
