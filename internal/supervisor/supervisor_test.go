package supervisor

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/jobstore"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// unopened returns a job in a home of its own.
func unopened(t *testing.T) *Job {
	s := New(LocalConfig(jobstore.Home(t.TempDir()), []string{"good", "bad", "totals"}, nil))
	folder, err := objstorage.Parse(t.TempDir())
	check(t, err)
	return s.newJob(&ownership{id: "id", folder: folder}, job.Settings{}, Console{})
}

func rollBack(t *testing.T, to int, versions ...job.Version) (*version, error) {
	j := unopened(t)
	j.record.History.Versions = versions
	j.version = &version{Version: new(wire.Version)}
	c := j.newChange(job.Change{Cause: job.ByRollback, To: to})
	c.begin()
	_, err := c.chooseCode()
	return c.version, err
}

func TestGoingBackPassesOverRescalesAndFailedUpgrades(t *testing.T) {
	for to, want := range map[int]string{0: "good", 1: "totals", 4: "bad"} {
		got, err := rollBack(t, to,
			job.Version{Number: 1, Standing: job.Replaced, Job: "totals"},
			job.Version{Number: 2, Standing: job.Replaced, Job: "good"},
			job.Version{Number: 3, Standing: job.RolledBack, Job: "broken"},
			job.Version{Number: 4, Standing: job.Replaced, Job: "bad", Args: []string{"--a=1", "--b=2"}},
			job.Version{Number: 5, Standing: job.Current, Job: "bad", Args: []string{"--b=2", "--a=1"}},
		)
		if err != nil || got.Job != want {
			t.Errorf("going back to %d gives %v: %v", to, got, err)
		}
	}
}

func TestAVersionWhoseArgumentsWereDroppedIsNotRunWithout(t *testing.T) {
	_, err := rollBack(t, 0, job.Version{Number: 1, Standing: job.Replaced, Job: "totals", ArgsDropped: true}, job.Version{Number: 2, Standing: job.Current, Job: "totals"})
	if err == nil || !strings.Contains(err.Error(), "no room for the arguments of version 1") {
		t.Errorf("the rollback gives %v", err)
	}
}

func TestAJobRemembersItsFirstRestoreAndItsLatest(t *testing.T) {
	last := new(wire.Launch)
	for n := range 30 {
		last.Restores = rememberRestore(last.Restores, strconv.Itoa(n), &savepoint.Snapshot{Metadata: new(wire.Metadata)})
	}
	for n := range 30 {
		if got, want := wasRestoredAt(last, strconv.Itoa(n)), n == 0 || n >= 11; got != want {
			t.Errorf("restore %d is remembered: %t", n, got)
		}
	}
}

func TestPausesAreShortenedAtRandomByUpToHalf(t *testing.T) {
	pauses := map[time.Duration]bool{}
	for range 1000 {
		pause := jittered(10 * time.Second)
		if pause < 5*time.Second || pause > 10*time.Second {
			t.Fatalf("it pauses for %s", pause)
		}
		pauses[pause] = true
	}
	if len(pauses) < 100 {
		t.Errorf("there were only %d different pauses", len(pauses))
	}
}

func TestAJobThatIsTakenOverShowsNoStaleFigures(t *testing.T) {
	inherited := func(r jobstore.Record) job.Status {
		j := unopened(t)
		j.inherit(r)
		return j.Status()
	}
	r := jobstore.Record{Established: true, Status: job.Status{RecordsIn: 7, CheckpointsCompleted: 5, CheckpointsFailed: 2, LastCheckpoint: new(job.Checkpoint)}}
	if s := inherited(r); s.Restarts != 1 || s.RecordsIn != 0 || s.CheckpointsCompleted+s.CheckpointsFailed != 0 || s.LastCheckpoint != nil {
		t.Errorf("after its node was lost, the job is %+v", s)
	}
	r.HandedOver = true
	if s := inherited(r); s.Restarts != 0 || s.CheckpointsCompleted != 5 || s.CheckpointsFailed != 2 || s.LastCheckpoint == nil {
		t.Errorf("after a hand-over, the job is %+v", s)
	}
}

// clusterStore is a home whose records read as they were written, as a cluster's do.
type clusterStore struct {
	jobstore.Home
	record *jobstore.Record
}

func (s clusterStore) Read(context.Context, string) (jobstore.Record, error) { return *s.record, nil }

func (s clusterStore) Acquire(ctx context.Context, id string) (jobstore.Lease, error) {
	lease, err := s.Home.Acquire(ctx, id)
	return clusterLease{lease, s.record}, err
}

type clusterLease struct {
	jobstore.Lease
	record *jobstore.Record
}

func (l clusterLease) Write(r jobstore.Record) error {
	*l.record = r
	return nil
}

func TestCancellingAnOrphanClosesTheManifestThatALostTakeoverHadClaimed(t *testing.T) {
	folder, err := objstorage.Parse(t.TempDir())
	check(t, err)
	lost, err := manifest.Create(t.Context(), folder, manifest.Claim{Owner: "lost", Cluster: "cluster", Fence: func(context.Context) error { return nil }})
	check(t, err)
	defer lost.Close(t.Context())
	record := jobstore.Record{Status: job.Status{ID: "id", State: job.Suspended, Checkpoints: folder.String()}, Owner: "an earlier owner"}
	config := LocalConfig(jobstore.Home(t.TempDir()), nil, nil)
	config.Store = clusterStore{config.Store.(jobstore.Home), &record}
	config.Cluster = "cluster"

	if status, err := New(config).Cancel(t.Context(), "id"); err != nil || status.State != job.Canceled || record.Status.State != job.Canceled {
		t.Fatalf("the job is %s, and its record says %s: %v", status.State, record.Status.State, err)
	}
	successor, err := manifest.Acquire(t.Context(), folder, manifest.Claim{Owner: "successor", Waiting: func() { t.Fatal("the job is not known to have ended") }})
	check(t, err)
	successor.Close(t.Context())
}
