package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/weir-io/weir/jobs"
)

// transaction is one prepared file. Snapshots store it.
type transaction struct {
	Folder   string // absolute
	Part     string // the name that it has once committed, or "" if it has no records
	Size     int64
	Checksum uint32 // CRC-32C
}

func (t transaction) String() string { return filepath.Join(t.Folder, t.Part) }

type folderSink[T any] struct {
	location string
	// prepared holds the transactions that this process wrote and has not yet
	// committed. They need not be read back.
	prepared sync.Map
}

func (s *folderSink[T]) Commit(ctx context.Context, t transaction) error {
	if t.Part == "" {
		return nil
	}
	_, own := s.prepared.LoadAndDelete(t)
	staged, part := filepath.Join(t.Folder, stagedName(t.Part)), t.String()
	if err := t.publish(ctx, staged, part, own); isGone(err) {
		return jobs.Permanent(fmt.Errorf("%w: neither %s nor the staged %s exists", jobs.ErrCommitLost, part, stagedName(t.Part)))
	} else if err != nil {
		return classify(err)
	}
	// Also after an earlier commit, whose process may have died before it synced.
	return syncFolder(t.Folder)
}

// publish renames, where a link would fail of itself on an existing part, so that
// the file never has both names: a part that a consumer has taken away cannot be
// published again. Only this transaction's one file ever gets the part's name.
func (t transaction) publish(ctx context.Context, staged, part string, own bool) error {
	if _, err := os.Lstat(part); isGone(err) {
		if err = t.check(ctx, staged, own); err == nil {
			err = os.Rename(staged, part)
		}
		if !isGone(err) {
			return err
		} // or else another process has just committed it
	} else if err != nil {
		return err
	}
	if err := t.check(ctx, part, false); err != nil {
		return err
	}
	if err := os.Remove(staged); !isGone(err) {
		return err
	}
	return nil
}

// check compares a file with what was prepared: by its size alone, if trusted.
func (t transaction) check(ctx context.Context, path string, trusted bool) error {
	file, err := open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() != t.Size {
		return jobs.Permanent(fmt.Errorf("%w: %s is damaged: it has %d bytes, and %d were written", jobs.ErrCommitLost, path, info.Size(), t.Size))
	}
	if trusted {
		return nil
	}
	got, err := prefix{}.extend(ctx, file, t.Size)
	if err == nil && got != (prefix{t.Size, t.Checksum}) {
		return jobs.Permanent(fmt.Errorf("%w: %s is damaged: its checksum is not that of what was written", jobs.ErrCommitLost, path))
	}
	return err
}

func (s *folderSink[T]) CheckRewind(_ context.Context, start jobs.Start) error {
	dir, err := localPath("output", s.location)
	if err != nil {
		return err
	}
	if err := checkNotRead(dir); err != nil {
		return err
	}
	// Rivals come first, so that the parts of one that ends meanwhile are seen.
	rival := outwaitRival(func() error { return checkNoRival(dir, start) })
	return cmp.Or(checkCovered(dir, start), rival)
}

func checkCovered(dir string, start jobs.Start) error {
	entries, err := listOutput(dir)
	if err != nil {
		return err
	}
	var uncovered []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "part-") && !isCovered(entry.Name(), start) {
			uncovered = append(uncovered, entry.Name())
		}
	}
	if len(uncovered) == 0 {
		return nil
	}
	what := "1 part that the job's starting point does not cover,"
	if len(uncovered) > 1 {
		what = fmt.Sprintf("%d parts that the job's starting point does not cover, such as", len(uncovered))
	}
	return refuse("%w: %s holds %s %s; give another --output, restore a newer snapshot, or run with --allow-duplicates",
		jobs.ErrDuplicates, dir, what, uncovered[0])
}

func (s *folderSink[T]) Abort(_ context.Context, start jobs.Start) error {
	dir, err := localPath("output", s.location)
	if err != nil {
		return err
	}
	entries, err := listOutput(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if isAbandoned(entry.Name(), start) {
			if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil && !isGone(err) {
				return classify(err)
			}
		}
	}
	return nil
}

// listOutput returns what a folder holds, which is nothing if it is missing.
func listOutput(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, unwritable(dir, err)
	}
	return entries, nil
}

func unwritable(dir string, err error) error {
	err = fmt.Errorf("cannot use %s as the output folder: %w", dir, err)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) { // as under /proc, or at a broken link
		return jobs.Permanent(err)
	}
	return classify(err)
}

func syncFolder(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
