package node

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/savepoint/manifest"
	"github.com/weir-io/weir/savepoint/objstorage"
)

const jobsPrefix = "jobs/"

// leader is the site of a cluster's jobs, for one term. Their records are in etcd, and only it writes them.
type leader struct {
	host *Host
	term *cluster.Term
	// closing is closed when the node begins to hand the jobs over.
	closing <-chan struct{}

	mu    sync.Mutex
	known map[string]record
	load  map[string]int // workers, by node
}

func newLeader(h *Host, term *cluster.Term) (*leader, error) {
	l := &leader{host: h, term: term, closing: h.closing, known: map[string]record{}, load: map[string]int{}}
	stored, err := term.List(term.Context(), jobsPrefix)
	for key, content := range stored {
		id := strings.TrimPrefix(key, jobsPrefix)
		if l.known[id], err = decodeRecord(content, id, "the cluster's record of job "+id); err != nil {
			break
		}
	}
	if err == nil {
		l.dropLogs()
	}
	return l, err
}

// dropLogs deletes those of the jobs that were removed under other leaders. A folder with a record is a local job's.
func (l *leader) dropLogs() {
	home := l.host.home
	folders, _ := os.ReadDir(home.file("", ""))
	for _, folder := range folders {
		id := folder.Name()
		if _, known := l.known[id]; !known {
			if _, err := os.Stat(home.file(id, recordFile)); errors.Is(err, fs.ErrNotExist) {
				_ = os.RemoveAll(home.file(id, ""))
			}
		}
	}
}

func (l *leader) lifetime() context.Context { return l.term.Context() }

func (l *leader) read(id string) (record, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r, ok := l.known[id]; ok {
		return r, nil
	}
	return record{}, fs.ErrNotExist
}

func (l *leader) write(r record) error {
	content, err := r.encodeForCluster()
	if err == nil {
		err = l.term.Put(l.lifetime(), jobsPrefix+r.Status.ID, content)
	}
	if err != nil {
		return err
	}
	r.History, r.Activity = r.History.clone(), r.Activity.clone()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.known[r.Status.ID] = r
	return nil
}

func (l *leader) forget(id string) error {
	if err := l.term.Delete(l.lifetime(), jobsPrefix+id); err != nil {
		return err
	}
	l.mu.Lock()
	delete(l.known, id)
	l.mu.Unlock()
	l.prunePlugins(id, nil)
	return os.RemoveAll(l.host.home.file(id, ""))
}

func (l *leader) records() ([]record, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.known)), nil
}

// locate leaves the work folder to each node.
func (l *leader) locate(s *Settings) (objstorage.Location, error) {
	return objstorage.Parse(cmp.Or(s.CheckpointDir, l.host.storage.String()))
}

func (l *leader) sign(c *manifest.Claim) {
	c.Cluster, c.Fence = l.host.member.ClusterID(), l.term.Check
}

func (l *leader) cpus() (total int) {
	view, _ := l.host.member.View()
	for _, n := range view.Nodes {
		if n.Alive && !n.Leaving {
			total += n.CPUs
		}
	}
	return total
}

func (*leader) plugin(_, hash string) string {
	if hash == "" {
		return ""
	}
	return ByHash + hash
}

func (l *leader) hasPlugin(ctx context.Context, _, hash string) bool {
	return l.host.shelf.reserve(ctx, hash) == nil && l.host.loadable(ctx, hash) == nil
}

func (l *leader) keepPlugin(ctx context.Context, _, hash string, content io.Reader) error {
	return l.host.shelf.put(ctx, hash, content)
}

// prunePlugins goes by every job's record, since jobs share plugins.
func (l *leader) prunePlugins(string, []string) {
	go l.host.shelf.prune(l.lifetime(), l.term.Check, func(hash string) bool {
		all, _ := l.records()
		return slices.ContainsFunc(all, func(r record) bool {
			return slices.ContainsFunc(r.History.Versions, func(v Version) bool { return v.Plugin == ByHash+hash })
		})
	})
}
