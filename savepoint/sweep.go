package savepoint

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-io/weir/savepoint/objstorage"
)

// Sweep deletes what the job no longer needs: the checkpoints that failed or are neither retained nor pinned, the runs
// that only those needed, and savepoints that were never finished. No checkpoint may be in flight.
// It deletes nothing that a later owner has made, since that has higher numbers.
func (c *Checkpoints) Sweep(ctx context.Context) error {
	if !c.IsCurrent() {
		return nil
	}
	retained := c.Retained()
	// Looking for drafts takes requests in a bucket, so it is done only after a write may have been interrupted.
	drafts := c.sweptAttempt != c.Attempt() || !slices.Contains(retained, c.LastBegun())
	pinned := c.pins.all()
	unwanted := func(id uint64) bool {
		return id <= c.LastBegun() && !slices.Contains(retained, id) && !slices.Contains(pinned.checkpoints, id)
	}
	err := removeCheckpoints(ctx, c.Folder().DeletingVersions(), unwanted, drafts)
	if err == nil { // or a checkpoint's metadata could outlive its runs
		err = c.removeUnneededRuns(ctx, pinned.runs, drafts)
	}
	if drafts {
		c.RemoveDrafts(ctx)
	}
	c.ForgetExports(func(folder string) bool {
		return !slices.Contains(pinned.exports, folder) && c.removeExportIfUnfinished(ctx, folder) == nil
	})
	c.sweptAttempt = 0
	if err == nil {
		c.sweptAttempt = c.Attempt()
	}
	return err
}

func removeCheckpoints(ctx context.Context, job objstorage.Location, chosen func(id uint64) bool, drafts bool) error {
	names, err := job.List(ctx)
	if err != nil {
		return objstorage.IgnoreMissing(err)
	}
	for _, name := range names {
		digits, isCheckpoint := strings.CutPrefix(name, checkpointPrefix)
		id, err := strconv.ParseUint(digits, 10, 64)
		if !isCheckpoint || err != nil || !chosen(id) {
			continue
		}
		if err := removeSnapshot(ctx, job.Join(name), drafts); err != nil {
			return err
		}
	}
	return nil
}

// removeSnapshot deletes a snapshot's folder. The metadata goes first, so that what is left is never taken for a snapshot.
func removeSnapshot(ctx context.Context, folder objstorage.Location, drafts bool) error {
	if err := folder.Join(metadataFile).Remove(ctx); err != nil {
		return err
	}
	if drafts {
		return folder.RemoveFolderAndDrafts(ctx)
	}
	return folder.RemoveFolder(ctx)
}

func (c *Checkpoints) removeUnneededRuns(ctx context.Context, pinned []string, drafts bool) error {
	needed, err := c.neededRuns(ctx)
	if err != nil {
		return err
	}
	unwanted := func(name string) bool {
		attempt, isRun := attemptOfRun(name)
		return isRun && attempt <= c.Attempt() && !needed[name] && !slices.Contains(pinned, name)
	}
	runs := c.Folder().Join(runsFolder).DeletingVersions()
	names, err := runs.List(ctx)
	var files []objstorage.Location
	for _, name := range names {
		if unwanted(name) {
			files = append(files, runs.Join(name))
		}
	}
	if drafts {
		runs.RemoveDrafts(ctx, unwanted)
	}
	return errors.Join(objstorage.IgnoreMissing(err), objstorage.RemoveFiles(ctx, files))
}

// neededRuns fails if it cannot tell what a retained checkpoint needs.
func (c *Checkpoints) neededRuns(ctx context.Context) (map[string]bool, error) {
	needed := map[string]bool{}
	runsOf := map[uint64][]string{}
	for _, id := range c.Retained() {
		names, known := c.runsOf[id]
		if !known {
			s, err := openCheckpoint(ctx, c.Folder(), id)
			if err != nil {
				return nil, err
			}
			names = s.runNames()
		}
		runsOf[id] = names
		for _, name := range names {
			needed[name] = true
		}
	}
	c.runsOf = runsOf
	return needed, nil
}

func (c *Checkpoints) removeExportIfUnfinished(ctx context.Context, folder string) error {
	location, err := c.Folder().Resolver().Parse(folder)
	if err != nil {
		return err
	}
	names, err := location.List(ctx)
	if objstorage.IgnoreMissing(err) != nil || slices.Contains(names, metadataFile) {
		return err
	}
	if err := removeSnapshot(ctx, location, true); err != nil {
		return err
	}
	return objstorage.IgnoreMissing(location.Parent().SyncDir()) // the manifest is about to forget it
}
