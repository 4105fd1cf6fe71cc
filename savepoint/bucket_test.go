package savepoint

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
)

// churn takes checkpoints and sweeps after each.
func churn(t *testing.T, folder Location, checkpoints int) *job {
	j, random := newJobIn(t, folder, 1), rand.New(rand.NewPCG(1, 2))
	j.ledger.tenure.stopBeating()
	for range checkpoints {
		j.checkpoint(j.state.Change(random, 10, 40))
		j.tidy()
	}
	mustHold(t, folder, 2, j.state)
	return j
}

func TestLargeTablesReadBackFromABucket(t *testing.T) {
	startVersionedServer(t)
	random, j := rand.New(rand.NewPCG(2, 3)), newJobIn(t, bucketIn("east"), 1)
	j.checkpoint(randomEntries(random, 800, 9000))
	s := j.checkpoint(j.state.Change(random, 50, 40))
	for _, parallelism := range []int{1, 2, testGroups} {
		mustHold(t, s.Folder, parallelism, j.state)
	}
}

func TestAJobLeavesNoOldVersionsInAVersionedBucket(t *testing.T) {
	server := startVersionedServer(t)
	j := churn(t, bucketIn("north"), 12)
	if hidden := server.hidden(); hidden != 0 {
		t.Errorf("the bucket has %d old versions and delete markers", hidden)
	}

	j.ledger.Close(background)
	check(t, RemoveLedger(background, j.ledger.folder, "", Claim{}))
	if server.hidden() == 0 {
		t.Error("what a user deleted cannot be brought back")
	}
}

func TestAJobThatMayNotDeleteVersionsStillSweeps(t *testing.T) {
	server, refusals := startVersionedServer(t), 0
	server.denied = func(r *http.Request) bool {
		if r.URL.Query().Has("versionId") {
			refusals++
		}
		return r.URL.Query().Has("versionId")
	}
	folder := bucketIn("north")
	churn(t, folder, 3)
	if got, want := must(folder.list(background)), []string{ledgerFolder, "chk-3", runsFolder}; !slices.Equal(got, want) || refusals != 1 {
		t.Errorf("after %d refusals the folder has %q, want %q", refusals, got, want)
	}
}

func TestAFormerOwnerIsFencedInAVersionedBucket(t *testing.T) {
	startVersionedServer(t)
	for _, writesSince := range []int{0, 5} { // after five, the generation that it would write is free again
		first := churn(t, bucketIn("north"), 2).ledger
		second := must(ClaimLedger(background, first.folder, Claim{Owner: "second", Dead: "first", Retain: 1}))
		for range writesSince {
			must(second.NextAttempt(background))
		}
		if _, err := first.NextAttempt(background); !errors.Is(err, ErrDeposed) {
			t.Errorf("the former owner's write gave: %v", err)
		}
		must(second.NextAttempt(background))
		second.Close(background)
	}
}

func TestEachBucketIsReachedInItsOwnRegion(t *testing.T) {
	server := startVersionedServer(t)
	files := []Location{bucketIn("east").Join("file"), bucketIn("north").Join("file"), bucketIn("west").Join("file")}
	if _, err := files[0].readAll(background, 1000); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("reading what is not there gave: %v", err)
	}
	for _, file := range files {
		check(t, file.write(background, []byte(file.String()), true))
	}
	for _, file := range files {
		if got := string(must(file.readAll(background, 1000))); got != file.String() {
			t.Errorf("%s holds %q", file, got)
		}
	}
	if server.redirects != 2 {
		t.Errorf("%d requests went to the wrong region, want one for each of two buckets", server.redirects)
	}
}

func TestThePartsOfAnUploadHoldTerabytes(t *testing.T) {
	total := 0
	for before := range mostParts {
		total += partBytes(before)
	}
	if last := partBytes(mostParts - 1); total < 5<<40 || last > 5<<30 || partBytes(0) < 5<<20 {
		t.Errorf("parts of %d to %d bytes hold %d", partBytes(0), last, total)
	}
}

// uploadInSmallParts writes a file in parts of 100, 200, 400 and so on bytes.
func uploadInSmallParts(file Location, content []byte) error {
	d := must(file.storage.create(background, file.path, true))
	defer d.discard()
	d.(*upload).partBytes = func(before int) int { return 100 << before }
	for chunk := range slices.Chunk(content, 70) {
		if _, err := d.Write(chunk); err != nil {
			return err
		}
	}
	return d.publish()
}

func TestAnUploadsPartsGrow(t *testing.T) {
	server := startVersionedServer(t)
	for size, want := range map[int][]int{101: {100, 1}, 700: {100, 200, 400}, 4000: {100, 200, 400, 800, 1600, 900}} {
		file, content := bucketIn("east").Join("run"), make([]byte, size)
		must(rand.NewChaCha8([32]byte{}).Read(content))
		check(t, uploadInSmallParts(file, content))
		if !bytes.Equal(must(file.readAll(background, 4000)), content) || !slices.Equal(server.partSizes, want) {
			t.Errorf("%d bytes went in parts of %v, want %v, or came back changed", size, server.partSizes, want)
		}
		if err := uploadInSmallParts(file, content); !errors.Is(err, fs.ErrExist) || server.parts != nil {
			t.Errorf("writing it again gave %v, and left %d parts", err, len(server.parts))
		}
	}
}

func TestAnUploadWithAFailedPartIsAborted(t *testing.T) {
	server := startVersionedServer(t)
	for _, failing := range []string{"2", "6"} {
		server.denied = func(r *http.Request) bool { return r.URL.Query().Get("partNumber") == failing }
		file := bucketIn("north").Join("run")
		err := uploadInSmallParts(file, make([]byte, 4000))
		if _, missing := file.readAll(background, 4000); !errors.Is(err, errDenied) || !errors.Is(missing, fs.ErrNotExist) || server.parts != nil {
			t.Errorf("the upload gave %v, reading gave %v, and %d parts are left", err, missing, len(server.parts))
		}
	}
}
