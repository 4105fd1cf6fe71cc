package files

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/weir-io/weir/jobs"
)

func (s *folderSink[T]) Commit(ctx context.Context, t transaction) error {
	if t.Part == "" {
		return nil
	}
	part, ok := partFile.parse(t.Part)
	if !ok {
		return refuse("%q is not the name of a part", t.Part)
	}
	c := commit{transaction: t, part: part}
	if held, own := s.prepared.LoadAndDelete(t); own {
		c.held = held.(*heldFile)
		defer c.held.close()
	}
	if err := c.run(ctx); err != nil {
		return err
	}
	// Also after an earlier commit, whose process may have died before it synced.
	if err := syncFolder(t.Folder); err != nil && !isGone(err) {
		return unwritable(t.Folder, err)
	}
	s.receipts.dropPrevious(t.Folder, part)
	if c.held != nil {
		s.receipts.dropOlderAttempts(t.Folder, part.writer)
	}
	return nil
}

// commit is one call of Commit. Other processes may be committing the same transaction.
type commit struct {
	transaction
	part outputFile
	held *heldFile // nil unless this process prepared the transaction
}

// mostCopies is how often one commit stages its file again, against a consumer that keeps removing it.
const mostCopies = 100

func (c commit) run(ctx context.Context) error {
	for range mostCopies {
		err := c.publish(ctx)
		if !isGone(err) {
			return err
		}
		if published, err := hasReceipt(c.Folder, c.part); published || err != nil {
			return err
		}
		if !c.held.isUnpublished() {
			break
		}
		// Someone has removed the staged file, which this process still has open.
		if err := c.held.stageCopy(c.transaction, c.part.writer); err != nil && !isGone(err) {
			return unwritable(c.Folder, err)
		}
	}
	return c.confirmByPart(ctx)
}

// publish gives the staged file the part's name, and fails with an error that isGone if there is no such file.
// It renames, so that the file never has both names: a part that a consumer has taken away cannot be published again.
func (c commit) publish(ctx context.Context) error {
	staged := c.stagedPath()
	if _, err := os.Lstat(c.String()); err == nil {
		return c.discardSecondCopy(ctx)
	} else if !isGone(err) {
		return err
	}
	if err := c.check(ctx, staged, c.held != nil); err != nil {
		return err
	}
	if c.held == nil {
		// The worker that staged the file may live on. This tells it that the file was not simply removed.
		if err := os.Chtimes(staged, time.Time{}, time.Now()); err != nil && !os.IsPermission(err) {
			return err
		}
	}
	// The receipt comes first, since a consumer may take the part at once and this process may die at any moment.
	if err := writeReceipt(c.Folder, c.part); err != nil {
		return err
	}
	err := os.Rename(staged, c.String())
	publishedByAnother := isGone(err) && !c.held.isUnpublished()
	if err != nil && !publishedByAnother {
		withdrawReceipt(c.Folder, c.part)
	}
	return err
}

// discardSecondCopy deals with a part that exists already. It is never overwritten.
func (c commit) discardSecondCopy(ctx context.Context) error {
	if _, err := os.Lstat(c.stagedPath()); err != nil {
		return err
	}
	if err := c.check(ctx, c.String(), false); err != nil {
		return err
	}
	return os.Remove(c.stagedPath())
}

// confirmByPart returns nil if the part of a transaction that has no receipt is in the folder, and whole.
func (c commit) confirmByPart(ctx context.Context) error {
	err := c.check(ctx, c.String(), false)
	if isGone(err) {
		return c.missing()
	}
	if err != nil {
		return err
	}
	return writeReceipt(c.Folder, c.part)
}

// missing is the error for a transaction of which the folder has no trace. If it
// has none of the sink's other files either, its disk may only be unmounted.
func (c commit) missing() error {
	found, err := listOutput(c.Folder, nil)
	if err != nil {
		return err
	}
	neither := fmt.Sprintf("neither %s nor the staged %s exists", c.transaction, stagedName(c.Part))
	if c.held == nil && !found.hasSinkFiles() {
		return jobs.Transient(fmt.Errorf("%w: %s, nor any other file of the sink; if the folder's disk is unmounted, mount it again", jobs.ErrCommitLost, neither))
	}
	return lost("%s, and the folder has no receipt for it", neither)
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
		return lost("%s is damaged: it has %d bytes, and %d were written", path, info.Size(), t.Size)
	}
	if trusted {
		return nil
	}
	got, err := prefix{}.extend(ctx, file, t.Size)
	if err == nil && got != (prefix{t.Size, t.Checksum}) {
		return lost("%s is damaged: its checksum is not that of what was written", path)
	}
	return err
}

func lost(format string, args ...any) error {
	return refuse("%w: %s", jobs.ErrCommitLost, fmt.Sprintf(format, args...))
}
