package node

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/weir-io/weir/savepoint/objstorage"
)

const (
	// reservation is how long a plugin is kept for a job that has yet to name it in its record.
	reservation = time.Hour
	// pluginsCached is how many a node keeps copies of.
	pluginsCached = 20
)

// shelf is a cluster's plugins, by hash. They are in its storage, so that they outlive any node, and each node caches some.
type shelf struct {
	stored   objstorage.Blobs
	cache    string
	fetching singleflight.Group

	mu       sync.Mutex
	reserved map[string]time.Time
}

func (s *shelf) note(hash string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reserved[hash] = time.Now()
}

// reserve keeps a plugin for a while, if the storage has it whole. This node's copy would not show that the others can get one.
func (s *shelf) reserve(ctx context.Context, hash string) error {
	s.note(hash)
	return s.read(ctx, hash, io.Discard)
}

// put replaces only a plugin that is damaged, since a node may be fetching one that another client has just uploaded.
func (s *shelf) put(ctx context.Context, hash string, content io.Reader) (err error) {
	switch err = s.reserve(ctx, hash); {
	case err == nil:
		return nil
	case errors.Is(err, errPluginDamaged):
		err = s.stored.Remove(ctx, hash)
	case errors.As(err, new(unloadable)):
		err = nil
	}
	if err == nil {
		err = s.stored.Put(ctx, hash, content)
	}
	if err != nil {
		return fmt.Errorf("storing the plugin: %w", err)
	}
	return nil
}

// fetch returns this node's copy of a plugin. It checks the hash, so that the right to write to the storage is no right to run code.
func (s *shelf) fetch(ctx context.Context, hash string) (string, error) {
	if !IsHash(hash) {
		return "", unloadable{fmt.Errorf("%q is not the hash of a plugin", hash)}
	}
	file := filepath.Join(s.cache, hash+".so")
	if os.Chtimes(file, time.Now(), time.Now()) == nil {
		return file, nil
	}
	select {
	case fetched := <-s.fetching.DoChan(hash, func() (any, error) { return nil, s.download(hash, file) }):
		return file, fetched.Err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (s *shelf) download(hash, file string) error {
	if err := os.MkdirAll(s.cache, 0o700); err != nil {
		return err
	}
	s.trimCache()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	return install(file, func(to io.Writer) error { return s.read(ctx, hash, to) })
}

var errPluginDamaged = errors.New("is damaged")

func (s *shelf) read(ctx context.Context, hash string, to io.Writer) error {
	sum := sha256.New()
	switch err := s.stored.Get(ctx, hash, io.MultiWriter(to, sum)); {
	case errors.Is(err, fs.ErrNotExist):
		return unloadable{fmt.Errorf("the plugin %s is not in the cluster's storage; build or find it again", hash)}
	case err != nil:
		return fmt.Errorf("fetching the plugin: %w", err)
	case fmt.Sprintf("%x", sum.Sum(nil)) != hash:
		return unloadable{fmt.Errorf("the plugin %s in the cluster's storage %w; build or find it again", hash, errPluginDamaged)}
	}
	return nil
}

// trimCache drops the copies that were used longest ago. A worker that has loaded one does not mind.
func (s *shelf) trimCache() {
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

// prune deletes the plugins that are neither used nor reserved, while fence lets it. What it leaves, the next one gets.
func (s *shelf) prune(ctx context.Context, fence func(context.Context) error, used func(hash string) bool) {
	hashes, _ := s.stored.Names(ctx)
	for _, hash := range hashes {
		s.mu.Lock()
		if IsHash(hash) && time.Since(s.reserved[hash]) > reservation && !used(hash) && fence(ctx) == nil {
			delete(s.reserved, hash)
			_ = s.stored.Remove(ctx, hash)
		}
		s.mu.Unlock()
	}
}
