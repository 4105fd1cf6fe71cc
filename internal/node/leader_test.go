package node

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestARecordOfAnySizeFitsInTheCluster(t *testing.T) {
	huge := strings.Repeat("<", cluster.MaxValue/4)
	r := record{Status: Status{ID: "id", State: Failed, Error: "cause" + huge, CheckpointError: huge}}
	r.Activity.Snapshots = []Snapshot{{Error: huge}}
	r.History.Versions = []Version{{Number: 1, Args: []string{huge}, Error: huge}, {Number: 2, Args: []string{"--kept"}, Plugin: "plugin"}}
	content, err := r.encodeForCluster()
	check(t, err)
	stored, err := decodeRecord(content, "id", "it")
	check(t, err)
	if last := stored.History.Versions[1]; len(content) > roomyRecord || stored.Status.State != Failed ||
		!strings.HasPrefix(stored.Status.Error, "cause<") || last.Plugin != "plugin" || len(last.Args) != 1 ||
		last.ArgsDropped || !stored.History.Versions[0].ArgsDropped {
		t.Errorf("the record takes %d bytes: %.2000s", len(content), content)
	}
	if len(r.History.Versions[0].Args) != 1 {
		t.Error("the job's own history has been abridged")
	}
}

func TestAHistoryNeverForgetsTheCurrentVersion(t *testing.T) {
	var h History
	for number := range uint32(2 * versionsKept) {
		h.add(&version{Version: &wire.Version{Number: number + 1}}, ByUpgrade, "")
		h.settle(1, "it failed")
	}
	if first := h.Versions[0]; len(h.Versions) != versionsKept || first.Number != 1 || first.Standing != current {
		t.Errorf("it has %d versions, from %+v", len(h.Versions), first)
	}
}

func TestAnUploadReplacesAPluginOnlyIfItIsDamaged(t *testing.T) {
	dir, content := t.TempDir(), []byte("code")
	hash := fmt.Sprintf("%x", sha256.Sum256(content))
	folder, err := objstorage.Parse(dir)
	check(t, err)
	s := &shelf{stored: objstorage.Blobs{Folder: folder}, cache: t.TempDir(), reserved: map[string]time.Time{}}
	stored, held := filepath.Join(dir, hash), filepath.Join(dir, "held")
	check(t, errors.Join(s.put(t.Context(), hash, bytes.NewReader(content)), os.Link(stored, held), s.put(t.Context(), hash, bytes.NewReader(content))))
	before, _ := os.Stat(held)
	if after, _ := os.Stat(stored); !os.SameFile(before, after) {
		t.Error("a second upload took the plugin away for a moment")
	}

	_, err = s.fetch(t.Context(), hash)
	check(t, errors.Join(err, os.WriteFile(stored, []byte("rot"), 0o600)))
	if err := s.reserve(t.Context(), hash); !errors.Is(err, errPluginDamaged) {
		t.Fatalf("a plugin that only this node has whole gives: %v", err)
	}
	check(t, s.put(t.Context(), hash, bytes.NewReader(content)))
	if mended, _ := os.ReadFile(stored); !bytes.Equal(mended, content) {
		t.Errorf("the storage has %q", mended)
	}
}

func TestALeaderDropsOnlyTheLogsOfRemovedJobs(t *testing.T) {
	home := Home(t.TempDir())
	for id, file := range map[string]string{"known": "log", "removed": "log", "local": recordFile} {
		check(t, errors.Join(os.MkdirAll(home.file(id, ""), 0o700), os.WriteFile(home.file(id, file), nil, 0o600)))
	}
	(&leader{host: &Host{home: home}, known: map[string]record{"known": {}}}).dropLogs()
	if left, _ := fs.Glob(os.DirFS(home.file("", "")), "*"); !slices.Equal(left, []string{"known", "local"}) {
		t.Errorf("the logs of %q are left", left)
	}
}

// oneRecord is a site with a job that has no supervisor.
type oneRecord struct {
	site
	record
}

func (*oneRecord) lifetime() context.Context     { return context.Background() }
func (s *oneRecord) read(string) (record, error) { return s.record, nil }
func (s *oneRecord) write(r record) error        { s.record = r; return nil }

func (*oneRecord) sign(c *manifest.Claim) {
	c.Cluster, c.Fence = "cluster", func(context.Context) error { return nil }
}

func TestACancelClosesTheLedgerThatItsTakeoverHadJustClaimed(t *testing.T) {
	folder, err := objstorage.Parse(t.TempDir())
	check(t, err)
	at := &oneRecord{record: record{Status: Status{ID: "id", State: Restarting, Checkpoints: folder.String()}, Owner: "the last leader"}}
	s := newSupervisor("", at, nil)
	cutShort, err := manifest.Create(t.Context(), folder, s.newClaim(at.Settings, io.Discard))
	check(t, err)
	defer closeLedger(cutShort)
	_, err = s.Cancel("id")
	check(t, err)
	if at.Owner == "the last leader" {
		t.Error("the record does not name the ledger's last owner, in case that could not close it")
	}
	successor := manifest.Claim{Owner: "successor", Waiting: func() { t.Fatal("the job is not known to have ended") }}
	ledger, err := manifest.Acquire(t.Context(), folder, successor)
	check(t, err)
	closeLedger(ledger)
}

func TestACancelOutwaitsARequestForTheJobsName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		at := &oneRecord{record: record{Status: Status{ID: "id", State: Restarting}, Settings: Settings{Name: "name"}, Established: true}}
		s := newSupervisor("", at, nil)
		release, err := s.reserve("name")
		check(t, err)
		time.AfterFunc(time.Minute, release)
		if _, err := s.Cancel("id"); err != nil || at.Status.State != Canceled || at.Established {
			t.Errorf("the job is %s: %v", at.Status.State, err)
		}
	})
}

func TestANewLeaderShowsNoStaleFigures(t *testing.T) {
	r := record{Status: Status{State: Running, RecordsIn: 7, CheckpointsCompleted: 5, CheckpointsFailed: 2, LastCheckpoint: new(Checkpoint)}, Established: true}
	if s := r.inherited().Status; s.State != Restarting || s.RecordsIn != 0 || s.CheckpointsCompleted+s.CheckpointsFailed != 0 || s.LastCheckpoint != nil {
		t.Errorf("after a leader was lost, the job is %+v", s)
	}
	r.HandedOver = true
	if s := r.inherited().Status; s.CheckpointsCompleted != 5 || s.CheckpointsFailed != 2 || s.LastCheckpoint == nil {
		t.Errorf("after a hand-over, the job is %+v", s)
	}
}
