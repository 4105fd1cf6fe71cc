package savepoint

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"github.com/weir-io/weir/savepoint/internal/s3test"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
)

func bucketIn(region string) objstorage.Location {
	return must(objstorage.Parse(s3test.NewFolder(region)))
}

// takeAndSweep takes checkpoints and sweeps after each.
func takeAndSweep(t *testing.T, folder objstorage.Location, checkpoints int) *job {
	j := newJobIn(t, folder, 1)
	random := rand.New(rand.NewPCG(1, 2))
	for range checkpoints {
		j.checkpoint(j.state.Change(random, 10, 40))
		j.sweep()
	}
	mustHold(t, folder, 2, j.state)
	return j
}

func TestLargeTablesReadBackFromABucket(t *testing.T) {
	s3test.Start(t)
	random := rand.New(rand.NewPCG(2, 3))
	j := newJobIn(t, bucketIn("east"), 1)
	j.checkpoint(randomEntries(random, 800, 9000))
	s := j.checkpoint(j.state.Change(random, 50, 40))
	for _, parallelism := range []int{1, 2, testGroups} {
		mustHold(t, s.Folder, parallelism, j.state)
	}
}

func TestAJobLeavesNoOldVersionsInAVersionedBucket(t *testing.T) {
	server := s3test.Start(t)
	j := takeAndSweep(t, bucketIn("north"), 12)
	if hidden := server.Hidden(); hidden != 0 {
		t.Errorf("the bucket has %d old versions and delete markers", hidden)
	}

	j.checkpoints.Close(background)
	check(t, RemoveJob(background, j.checkpoints.Folder(), "", manifest.Claim{}))
	if server.Hidden() == 0 {
		t.Error("what a user deleted cannot be brought back")
	}
}

func TestAJobThatMayNotDeleteVersionsStillSweeps(t *testing.T) {
	server := s3test.Start(t)
	refusals := 0
	server.Denied = func(r *http.Request) bool {
		if r.URL.Query().Has("versionId") {
			refusals++
		}
		return r.URL.Query().Has("versionId")
	}
	folder := bucketIn("north")
	takeAndSweep(t, folder, 3)
	got := slices.DeleteFunc(must(folder.List(background)), func(name string) bool { return name == "_lease" }) // which is written after some seconds
	if want := []string{manifest.FolderName, "chk-3", runsFolder}; !slices.Equal(got, want) || refusals != 1 {
		t.Errorf("after %d refusals the folder has %q, want %q", refusals, got, want)
	}
}
