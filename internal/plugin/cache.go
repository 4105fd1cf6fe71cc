package plugin

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A cache is a folder that any number of weirs build in at once:
//
//	plugins/JOB-HASH.so   a plugin, named for its job's folder and its bytes
//	source/HASH/          a weir's embedded source
//	scratch/RANDOM/       the files of one build
//
// An entry's modification time is its last use.
type cache string

const (
	keptPlugins = 16
	keptSources = 4
	// grace protects entries beyond those counts that another weir may be using.
	grace = time.Hour
)

func openCache(dir string) (cache, error) {
	for _, subfolder := range []string{"plugins", "source", "scratch"} {
		if err := os.MkdirAll(filepath.Join(dir, subfolder), 0o700); err != nil {
			return "", fmt.Errorf("cannot make the plugin cache: %w", err)
		}
	}
	dir, err := realPath(dir)
	return cache(dir), err
}

func (c cache) path(subfolder, name string) string { return filepath.Join(string(c), subfolder, name) }

func (c cache) scratch() (string, error) { return os.MkdirTemp(c.path("scratch", ""), "") }

// source returns a folder that holds t.
func (c cache) source(t tree) (string, error) {
	dir := c.path("source", t.digest(func(string) bool { return true }))
	if err := t.extract(dir); err != nil {
		return "", fmt.Errorf("cannot write weir's source to the plugin cache: %w", err)
	}
	return dir, os.Chtimes(dir, time.Time{}, time.Now())
}

// copyNewest copies the job's last plugin to out, where the go command will keep
// it if it is up to date, and returns its name. Without an intact one, the job is
// simply linked again.
func (c cache) copyNewest(jobDir, out string) string {
	for _, entry := range c.newestFirst("plugins") {
		if !strings.HasPrefix(entry.Name(), shortHash(jobDir)) {
			continue
		}
		file := c.path("plugins", entry.Name())
		data, err := os.ReadFile(file)
		if err == nil && entry.Name() == pluginName(jobDir, data) && os.WriteFile(out, data, 0o666) == nil {
			return file
		}
	}
	_ = os.Remove(out) // a partial copy would be taken for a complete one
	return ""
}

func pluginName(jobDir string, data []byte) string {
	return fmt.Sprintf("%s-%.16x.so", shortHash(jobDir), sha256.Sum256(data))
}

// add moves a plugin into the cache. A file that it replaces had the same bytes.
func (c cache) add(jobDir, built string) (string, error) {
	data, err := os.ReadFile(built)
	if err != nil {
		return "", err
	}
	if err := os.Chtimes(built, time.Time{}, time.Now()); err != nil {
		return "", err
	}
	if err := os.Chmod(built, 0o444); err != nil {
		return "", err
	}
	file := c.path("plugins", pluginName(jobDir, data))
	return file, os.Rename(built, file)
}

// prune deletes unused entries. It ignores errors, since the next build tries again.
func (c cache) prune() {
	for subfolder, kept := range map[string]int{"plugins": keptPlugins, "source": keptSources, "scratch": 0} {
		for i, entry := range c.newestFirst(subfolder) {
			if i >= kept && time.Since(entry.ModTime()) > grace {
				_ = os.RemoveAll(c.path(subfolder, entry.Name()))
			}
		}
	}
}

func (c cache) newestFirst(subfolder string) []fs.FileInfo {
	entries, _ := os.ReadDir(c.path(subfolder, ""))
	var infos []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil { // another weir may be pruning
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return infos
}
