package pluginstore

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Local keeps each job's plugins in a folder of that job's.
type Local struct {
	// JobFolder returns the folder of a job.
	JobFolder func(jobID string) string
}

func (l Local) folder(jobID string) string { return filepath.Join(l.JobFolder(jobID), "plugins") }

// Reference implements Store.
func (l Local) Reference(jobID, hash string) string {
	return filepath.Join(l.folder(jobID), hash+".so")
}

// Fetch implements Store.
func (l Local) Fetch(_ context.Context, jobID, hash string) (string, error) {
	file := l.Reference(jobID, hash)
	if _, err := os.Stat(file); err != nil {
		return "", unusable{err}
	}
	return file, nil
}

// Has implements Store.
func (l Local) Has(ctx context.Context, jobID, hash string) (string, error) {
	return l.Fetch(ctx, jobID, hash)
}

// Put implements Store.
func (l Local) Put(_ context.Context, jobID, hash string, content io.Reader) error {
	return install(l.Reference(jobID, hash), func(to io.Writer) error {
		_, err := io.Copy(to, content)
		return err
	})
}

// Prune implements Store.
func (l Local) Prune(jobID string, needed []string) {
	entries, _ := os.ReadDir(l.folder(jobID))
	for _, entry := range entries {
		if !slices.Contains(needed, strings.TrimSuffix(entry.Name(), ".so")) {
			_ = os.Remove(filepath.Join(l.folder(jobID), entry.Name()))
		}
	}
}
