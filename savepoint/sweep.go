package savepoint

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Sweep deletes the checkpoints that failed or are no longer retained, the runs
// that only those needed, and savepoints that were never finished. No checkpoint
// may be in flight. It spares all that a later
// owner has made, since that has higher numbers.
func (l *Ledger) Sweep(ctx context.Context) error {
	if l.unsettled || !l.tenure.holds() {
		return nil
	}
	thorough := l.untidy || !slices.Contains(l.record.Completed, l.record.Checkpoint)
	err := sweepCheckpoints(ctx, l.folder.purging(), func(id uint64) bool {
		return id <= l.record.Checkpoint && !slices.Contains(l.record.Completed, id)
	}, thorough)
	if err == nil { // or a checkpoint's metadata could outlive its runs
		err = l.sweepRuns(ctx, thorough)
	}
	if thorough {
		ledgerOf(l.folder).removeDrafts(ctx, l.generation)
	}
	l.record.Exports = slices.DeleteFunc(l.record.Exports, func(folder string) bool { return l.sweepExport(ctx, folder) == nil })
	l.untidy = err != nil
	return err
}

func sweepCheckpoints(ctx context.Context, job Location, chosen func(id uint64) bool, thorough bool) error {
	names, err := job.list(ctx)
	err = ignoreMissing(err)
	for _, name := range names {
		digits, isCheckpoint := strings.CutPrefix(name, checkpointPrefix)
		switch id, bad := strconv.ParseUint(digits, 10, 64); {
		case err != nil || !isCheckpoint || bad != nil || !chosen(id):
		case thorough:
			err = job.Join(name).removeWithDrafts(ctx)
		default:
			err = job.Join(name).removeFolder(ctx)
		}
	}
	return err
}

func (l *Ledger) sweepRuns(ctx context.Context, thorough bool) error {
	needed, err := l.neededRuns(ctx)
	if err != nil {
		return err
	}
	unwanted := func(name string) bool {
		attempt, isRun := attemptOfRun(name)
		return isRun && attempt <= l.record.Attempt && !needed[name]
	}
	runs := l.folder.Join(runsFolder).purging()
	names, err := runs.list(ctx)
	var files []Location
	for _, name := range names {
		if unwanted(name) {
			files = append(files, runs.Join(name))
		}
	}
	if thorough {
		_ = runs.storage.removeDrafts(ctx, runs.path, unwanted) // a bucket may not allow it
	}
	return errors.Join(ignoreMissing(err), removeAll(ctx, files))
}

// neededRuns fails if it cannot tell what a retained checkpoint needs.
func (l *Ledger) neededRuns(ctx context.Context) (map[string]bool, error) {
	needed, needs := map[string]bool{}, map[uint64][]string{}
	for _, id := range l.record.Completed {
		names, known := l.needs[id]
		if !known {
			s, err := openCheckpoint(ctx, l.folder, id)
			if err != nil {
				return nil, err
			}
			names = s.runNames()
		}
		needs[id] = names
		for _, name := range names {
			needed[name] = true
		}
	}
	l.needs = needs
	return needed, nil
}

func (l *Ledger) sweepExport(ctx context.Context, folder string) error {
	location, err := ParseLocation(folder)
	if err != nil {
		return err
	}
	if names, err := location.list(ctx); ignoreMissing(err) != nil || slices.Contains(names, metadataFile) {
		return err
	}
	if err := location.removeWithDrafts(ctx); err != nil {
		return err
	}
	return ignoreMissing(location.storage.syncDir(location.parent().path)) // the ledger is about to forget it
}
