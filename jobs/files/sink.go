package files

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/weir-io/weir/jobs"
)

// transaction is one prepared file. Snapshots store it.
type transaction struct {
	Folder   string // absolute
	Part     string // the file's name once committed, or "" if the transaction has no records
	Size     int64
	Checksum uint32 // CRC-32C
}

func (t transaction) String() string { return filepath.Join(t.Folder, t.Part) }

func (t transaction) stagedPath() string { return filepath.Join(t.Folder, stagedName(t.Part)) }

type folderSink[T any] struct {
	location string
	// prepared maps each transaction that this process wrote, and has not yet committed, to its *heldFile.
	prepared sync.Map
	receipts receipts
}

func (s *folderSink[T]) CheckRewind(_ context.Context, start jobs.Start) error {
	dir, err := localPath("output", s.location)
	if err != nil {
		return err
	}
	if err := checkNotRead(dir); err != nil {
		return err
	}
	var found contents
	conflict := retryOnConflict(func() (err error) {
		if found, err = listOutput(dir, &start); err != nil {
			return err
		}
		return checkNoConflict(dir, found, start)
	})
	return cmp.Or(checkCovered(dir, found, start), conflict)
}

// checkCovered returns an error that wraps jobs.ErrDuplicates if the job would repeat output that has been published in
// a folder.
func checkCovered(dir string, found contents, start jobs.Start) error {
	const advice = "write to another folder, restore a newer snapshot, or run with --allow-duplicates"
	if found.uncovered > 0 {
		what := "1 part that the job's starting point does not cover,"
		if found.uncovered > 1 {
			what = fmt.Sprintf("%d parts that the job's starting point does not cover, such as", found.uncovered)
		}
		return refuse("%w: %s holds %s %s; %s", jobs.ErrDuplicates, dir, what, found.firstUncovered, advice)
	}
	if !start.Restored { // a new job continues no earlier one, so it may use a folder that has been emptied
		return nil
	}
	for _, receipt := range found.receipts {
		if !start.Covers(receipt.job, receipt.checkpoint) && !found.isPremature(receipt) {
			return refuse("%w: %s was published in %s and has been taken away, and the job's starting point does not cover it; %s",
				jobs.ErrDuplicates, partFile.nameAt(receipt.writer, receipt.checkpoint), dir, advice)
		}
	}
	return nil
}

func (s *folderSink[T]) Abort(_ context.Context, start jobs.Start) error {
	dir, err := localPath("output", s.location)
	if err != nil {
		return err
	}
	found, err := listOutput(dir, nil)
	if err != nil {
		return err
	}
	uid := uidInName(start.UID)
	abandoned := func(f outputFile) bool { return f.uid == uid && f.isAbandoned(start) }
	// Delete premature receipts first. Without its staged file, one would prove a commit that never happened.
	premature := func(receipt outputFile) bool { return abandoned(receipt) && found.isPremature(receipt) }
	if err := removeChosen(dir, found.receipts, premature); err != nil {
		return err
	}
	if err := removeChosen(dir, found.staged, abandoned); err != nil {
		return err
	}
	// The job's own claim stays until this attempt has made its own, so that the folder is never without one.
	return removeChosen(dir, found.claims, func(f outputFile) bool { return abandoned(f) && f.job != start.JobID })
}
