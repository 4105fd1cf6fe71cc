package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/testport"
)

func TestTheSavepointCycleRunsInABucket(t *testing.T) {
	u := newParallelUser(t)
	s := u.newSeaweed()
	f := u.smallFeed(4)
	turn := 0
	f.rescale("badger", "--checkpoint-dir s3://weir/jobs --checkpoint-interval 100ms", "user-totals", func(flags []string) string {
		id := u.follow(append(flags, "--restarts", "1"), "user-totals")
		turn++
		u.awaitCommitted("out", turn*int(f.portion))
		u.killWorker(id)
		format := []string{"native", "canonical"}[turn%2]
		u.run("savepoint", "--dispose", u.run("savepoint", "--format", format, id, "s3://weir/disposed"))
		savepoint := u.run("stop", "--format", format, "--savepointPath", []string{"s3://weir/100%25 safe", "s3://weir/saved", "saved"}[turn-1], id)
		u.run("rm", id)
		if left := slices.Concat(s.objects("s3://weir/disposed"), s.objects("s3://weir/jobs")); len(left) > 0 || u.inspect(savepoint).Kind != format {
			t.Fatalf("%q are left, and the savepoint is %s", left, u.inspect(savepoint).Kind)
		}
		switch turn {
		case 2: // from the bucket to disk
			for _, object := range s.objects(savepoint) {
				content, _ := s.filer(http.MethodGet, object, nil)
				u.write(filepath.Join("fetched", path.Base(object)), string(content))
			}
			return "fetched"
		case 3: // and back
			names, _ := filepath.Glob(filepath.Join(savepoint, "*"))
			for _, name := range names {
				content, err := os.ReadFile(name)
				u.check(err)
				s.filer(http.MethodPut, "s3://weir/uploaded/"+filepath.Base(name), content)
			}
			return "s3://weir/uploaded/"
		}
		return savepoint
	})

	run := slices.DeleteFunc(s.objects("s3://weir/uploaded"), func(name string) bool { return !strings.HasSuffix(name, ".run") })[0]
	content, _ := s.filer(http.MethodGet, run, nil)
	content[len(content)/2] ^= 1
	s.filer(http.MethodPut, run, content)
	const job = " user-totals --input events --output other"
	for _, c := range []struct{ env, command, says string }{
		{"", "run -s s3://weir/uploaded" + job, run + " is damaged"},
		{"", "run -s s3://weir/nothing" + job, "s3://weir/nothing does not exist"},
		{"", "inspect s3://missing/x", `the bucket "missing" does not exist`},
		{"", "run --checkpoint-dir s3://missing" + job, "s3://missing"},
		{"AWS_SECRET_ACCESS_KEY=wrong", "run -d --checkpoint-dir s3://weir/jobs" + job, "access is denied"},
		{"AWS_ACCESS_KEY_ID=unknown", "inspect s3://weir/uploaded", "access is denied"},
		{"AWS_ACCESS_KEY_ID=reader", "run --savepoint-dir s3://weir/saved" + job, "cannot write a savepoint in s3://weir/saved"},
		{fmt.Sprint("AWS_ENDPOINT_URL_S3=http://127.0.0.1:", testport.Reserve(t)), "inspect s3://weir/uploaded", "the server cannot be reached"},
	} {
		mistaken := *u
		mistaken.env = append(slices.Clone(u.env), strings.Fields(c.env)...)
		u.mustFail(mistaken.try(argv(c.command)...), 1, c.says)
	}
}

func TestAJobRidesOutAServerThatStopsMidUpload(t *testing.T) {
	u := newParallelUser(t)
	s := u.newSeaweed()
	f := u.newFeed(3, 1, 3000, 20_000)
	const job = "test:held --padding 7000"
	id := f.follow("-p 1 --checkpoint-dir s3://weir/jobs --checkpoint-interval 0 " + job)
	stopOnce := sync.OnceFunc(s.stop)
	s.before.Store(new(func(r *http.Request) {
		if r.URL.Query().Get("partNumber") == "2" {
			stopOnce()
		}
	}))
	u.mustFail(u.try("stop", id), 1, "the savepoint failed", ".run", "RUNNING")
	f.more()
	u.awaitRecords(id, 2*f.portion)
	if listed := u.run("list"); !strings.Contains(listed, "checkpoints are failing") || len(u.committed("out")) > 0 {
		t.Fatalf("%d lines are committed, and the job is listed as:\n%s", len(u.committed("out")), listed)
	}

	s.start()
	savepoint := u.run("stop", "--format", "native", id)
	size := u.inspect(savepoint).Bytes
	if j, runs := u.newestJob(), s.objects("s3://weir/jobs/"+id+"/runs"); j.Restarts > 0 || len(runs) != 1 {
		t.Fatalf("the job restarted %d times, and has the runs %q", j.Restarts, runs)
	}

	// The new job reads the savepoint once to copy it, and each of its subtasks then reads only its own part of the copy.
	var asked atomic.Uint64
	s.before.Store(new(func(r *http.Request) {
		var first, last uint64
		if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last); err == nil && strings.HasSuffix(r.URL.Path, ".run") {
			asked.Add(last - first + 1)
		}
	}))
	restored := u.run(argv("run -d -p 4 --checkpoint-dir s3://weir/jobs --checkpoint-interval 0 -s ? "+job+" --input events --output out --follow", savepoint)...)
	if asked.Load() < 2*size || asked.Load() > 2*size+size/100 {
		t.Fatalf("restoring %d bytes read %d", size, asked.Load())
	}
	f.more()
	u.awaitRecords(restored, f.portion)
	u.run("stop", "--format", "native", restored)
	u.mustHaveCommitted(f.want, "out")
}

func TestResumeOnAnotherMachineFencesAnOwnerThatWasOnlyPaused(t *testing.T) {
	u := newParallelUser(t)
	u.newSeaweed()
	f := u.smallFeed(3)
	const unit = "run --name totals --resume --checkpoint-dir s3://weir/jobs --checkpoint-interval 100ms"
	first := f.beginUntilCommitted(unit)
	other := *u
	other.env = append(slices.Clone(u.env), "WEIR_HOME="+u.path("other home"))
	u.mustFail(other.try(argv(unit+" user-totals --input events --output out")...), 1, `is running under the name "totals"`)

	first.signal(syscall.SIGSTOP)
	f.more()
	second := (&feed{u: &other, rest: f.rest}).beginUntilCommitted(unit + " -p 3")
	first.signal(syscall.SIGCONT)
	f.more()
	u.mustFail(first.wait(), 1, "another supervisor has taken the job over")
	u.awaitCommitted("out", len(f.want))
	if j := other.newestJob(); j.ID != u.newestJob().ID || j.State != job.Running || j.Restarts > 0 {
		t.Fatalf("the new owner's job is %+v", j)
	}
	second.signal(syscall.SIGTERM)
	u.inspect(u.mustSucceed(second.wait(), "watching its lease"))
	u.mustHaveCommitted(f.want, "out")
}

// versions counts all that a versioned bucket keeps under a prefix, and how much of that is old versions or delete markers.
func (s *seaweed) versions(prefix string) (all, hidden int) {
	listing, err := s.client().ListObjectVersions(s.u.t.Context(), &s3.ListObjectVersionsInput{Bucket: new("weir"), Prefix: &prefix})
	s.u.check(err)
	for _, version := range listing.Versions {
		if !aws.ToBool(version.IsLatest) {
			hidden++
		}
	}
	return len(listing.Versions) + len(listing.DeleteMarkers), hidden + len(listing.DeleteMarkers)
}

func TestAnIdleJobOnlyReadsItsLeaseAndAVersionedBucketKeepsNothingOld(t *testing.T) {
	u := newParallelUser(t)
	s := u.newSeaweed()
	f := u.smallFeed(6)
	_, err := s.client().PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{
		Bucket: new("weir"), VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
	})
	u.check(err)
	var leaseReadsInARow atomic.Int32
	s.before.Store(new(func(r *http.Request) {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/_lease") {
			leaseReadsInARow.Add(1)
		} else {
			leaseReadsInARow.Store(0)
		}
	}))
	id := f.follow("-p 2 --checkpoint-dir s3://weir/jobs --checkpoint-interval 100ms user-totals")
	for portions := 2; f.left > 0; portions++ {
		f.more()
		u.awaitCommitted("out", portions*int(f.portion))
	}
	eventually(t, "the job to make no request between two looks at its lease", func() bool { return leaseReadsInARow.Load() >= 2 })
	if all, hidden := s.versions("jobs/" + id); all == 0 || hidden > 0 {
		t.Errorf("the bucket keeps %d versions, of which %d are old or delete markers", all, hidden)
	}
	u.inspect(u.run("stop", id))
	u.mustHaveCommitted(f.want, "out")
}
