package pluginstore

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/savepoint/objstorage"
)

const (
	// reservation is how long a plugin is kept for a job that has yet to name it in its record.
	reservation = time.Hour
	// pluginsCached is how many a node keeps copies of.
	pluginsCached   = 20
	downloadTimeout = 10 * time.Minute
	clusterStorage  = "the cluster's storage"
)

// Shared is a cluster's plugins, which all its jobs share. They are in its storage, so that they outlive any node, and each node caches some.
type Shared struct {
	stored   objstorage.Blobs
	cache    string
	fetching singleflight.Group

	mu       sync.Mutex
	reserved map[string]time.Time
}

// NewShared returns the plugins in some storage, with this node's copies in a folder.
func NewShared(stored objstorage.Blobs, cache string) *Shared {
	return &Shared{stored: stored, cache: cache, reserved: map[string]time.Time{}}
}

func (s *Shared) reserve(hash string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reserved[hash] = time.Now()
}

// Reference implements Store.
func (*Shared) Reference(_, hash string) string { return job.ByHash + hash }

// Has implements Store.
func (s *Shared) Has(ctx context.Context, jobID, hash string) (string, error) {
	s.reserve(hash)
	if err := readBlob(ctx, s.stored, clusterStorage, hash, io.Discard); err != nil {
		return "", err
	}
	return s.Fetch(ctx, jobID, hash)
}

// Put implements Store.
func (s *Shared) Put(ctx context.Context, _, hash string, content io.Reader) error {
	s.reserve(hash)
	return writeBlob(ctx, s.stored, hash, content)
}

// Fetch implements Store.
func (s *Shared) Fetch(ctx context.Context, _, hash string) (string, error) {
	file := filepath.Join(s.cache, hash+".so")
	if IsHash(hash) && os.Chtimes(file, time.Now(), time.Now()) == nil {
		return file, nil
	}
	select {
	case fetched := <-s.fetching.DoChan(hash, func() (any, error) { return nil, s.download(hash) }):
		return file, fetched.Err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (s *Shared) download(hash string) error {
	s.trimCache()
	ctx, cancel := context.WithTimeout(context.Background(), downloadTimeout)
	defer cancel()
	file := filepath.Join(s.cache, filepath.Base(hash+".so"))
	return install(file, func(to io.Writer) error { return readBlob(ctx, s.stored, clusterStorage, hash, to) })
}

// trimCache drops the copies that were used longest ago. A worker that has loaded one does not mind.
func (s *Shared) trimCache() {
	entries, _ := os.ReadDir(s.cache)
	var copies []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			copies = append(copies, info)
		}
	}
	slices.SortFunc(copies, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range copies[min(len(copies), pluginsCached):] {
		_ = os.Remove(filepath.Join(s.cache, old.Name()))
	}
}

// Prune does nothing, since other jobs may need what one does not. The cluster's leader calls DeleteUnused.
func (*Shared) Prune(string, []string) {}

// DeleteUnused deletes the plugins that are neither used nor reserved, while fence lets it. What it leaves, the next call gets.
func (s *Shared) DeleteUnused(ctx context.Context, fence func(context.Context) error, used map[string]bool) {
	hashes, _ := s.stored.Names(ctx)
	for _, hash := range hashes {
		s.mu.Lock()
		if IsHash(hash) && !used[hash] && time.Since(s.reserved[hash]) > reservation && fence(ctx) == nil {
			delete(s.reserved, hash)
			_ = s.stored.Remove(ctx, hash)
		}
		s.mu.Unlock()
	}
}
