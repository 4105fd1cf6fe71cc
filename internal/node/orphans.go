package node

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/agent"
	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/jobstore"
	"github.com/weir-io/weir/internal/placement"
)

const (
	// gathering is how long a node that has just started waits for the others, so
	// that jobs do not crowd onto the first nodes of a cluster that is coming back.
	gathering = 3 * time.Second
	// orphanPause is the wait before another look, after one that has found orphans.
	orphanPause = 200 * time.Millisecond
)

// takeOverOrphans takes this node's share of the jobs that have not ended and have no lease. Every node works the shares
// out for itself. If two see different loads for a moment the lease decides between them, or the next look does.
func (n *Node) takeOverOrphans() {
	waiting, cancel := context.WithTimeout(n.staying, gathering)
	defer cancel()
	n.member.Await(waiting, func(v cluster.View) bool {
		return !slices.ContainsFunc(v.Nodes, func(other cluster.Node) bool { return !other.Alive })
	})
	for n.staying.Err() == nil {
		view, changed := n.member.View()
		if !n.takeShare(view) {
			sleep(n.staying, orphanPause) // a takeover that fails changes the view too
			continue
		}
		select {
		case <-changed:
		case <-n.staying.Done():
		}
	}
}

// takeShare reports whether there was no orphan.
func (n *Node) takeShare(view cluster.View) bool {
	folders, _ := os.ReadDir(n.home.Folder(""))
	folders = slices.DeleteFunc(folders, func(folder os.DirEntry) bool { return !folder.IsDir() || n.jobs.Job(folder.Name()) != nil })
	all, err := jobstore.Sorted(n.staying, n.records)
	if err == nil {
		dropLogs(n.home, folders, all)
	}
	var orphans []string
	var demands []int64
	for _, r := range all {
		if !r.Status.State.Ended() && view.Leases[r.Status.ID] == "" {
			orphans = append(orphans, r.Status.ID)
			demands = append(demands, placement.Demand(r.StateMemory))
		}
	}
	if loads := agent.Loads(view); len(loads) > 0 {
		var taking sync.WaitGroup
		for i, node := range placement.Assign(loads, demands) {
			if node == n.member.ID() {
				taking.Go(func() { n.takeOver(orphans[i]) })
			}
		}
		taking.Wait()
	}
	return len(orphans) == 0 && !errors.Is(err, errOutOfTouch)
}

func (n *Node) takeOver(id string) {
	if err := n.jobs.TakeOver(n.staying, id); err != nil && !errors.Is(err, jobstore.ErrHeld) && n.staying.Err() == nil {
		n.config.Log("warning: cannot take job %s over yet: %v", id, err)
	}
}

// dropLogs deletes those of the folders whose jobs have been removed. A folder with a record in it is a local job's.
func dropLogs(home jobstore.Home, folders []os.DirEntry, all []jobstore.Record) {
	known := map[string]bool{}
	for _, r := range all {
		known[r.Status.ID] = true
	}
	for _, folder := range folders {
		if id := folder.Name(); !known[id] && !home.HasRecord(id) {
			_ = os.RemoveAll(home.Folder(id))
		}
	}
}
