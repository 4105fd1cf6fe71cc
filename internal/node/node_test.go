package node

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/jobstore"
	"github.com/weir-io/weir/internal/placement"
)

func TestANodeDropsOnlyTheLogsOfRemovedJobs(t *testing.T) {
	home := jobstore.Home(t.TempDir())
	for id, file := range map[string]string{"known": "log", "removed": "log", "local": "job.json"} {
		if err := errors.Join(os.MkdirAll(home.Folder(id), 0o700), os.WriteFile(filepath.Join(home.Folder(id), file), nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	folders, _ := os.ReadDir(home.Folder(""))
	dropLogs(home, folders, []jobstore.Record{{Status: job.Status{ID: "known"}}})
	if left, _ := fs.Glob(os.DirFS(home.Folder("")), "*"); !slices.Equal(left, []string{"known", "local"}) {
		t.Errorf("the logs of %q are left", left)
	}
}

func TestJobsThatStartTogetherSpreadOutBeforeAnyLoadShowsThem(t *testing.T) {
	var b bookings
	var nodes []string
	for range 4 {
		nodes = append(nodes, b.place([]placement.Load{{Node: "a", Memory: 100}, {Node: "b", Memory: 100}}, 10))
	}
	if !slices.Equal(nodes, []string{"a", "b", "a", "b"}) {
		t.Errorf("they go to %q", nodes)
	}
}
