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
	// Sync even if the part was already published, since the process that did so may have died before it synced.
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

// maxCopies is how many times one commit stages its file again if a consumer keeps removing it.
const maxCopies = 100

func (c commit) run(ctx context.Context) error {
	for range maxCopies {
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

// publish renames the staged file to the part's name. If there is no staged file, isGone holds for its error. It
// renames instead of linking, so that the file never has both names. A part that a consumer has removed therefore
// cannot be published again.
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
		// The worker that staged the file may still be running. The new time tells it that the file was published, and
		// not just removed.
		if err := os.Chtimes(staged, time.Time{}, time.Now()); err != nil && !os.IsPermission(err) {
			return err
		}
	}
	// Write the receipt first, since a consumer may remove the part at once and this process may die at any moment.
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

// discardSecondCopy handles a part that already exists, by checking it and removing the staged file. A part is never
// overwritten.
func (c commit) discardSecondCopy(ctx context.Context) error {
	if _, err := os.Lstat(c.stagedPath()); err != nil {
		return err
	}
	if err := c.check(ctx, c.String(), false); err != nil {
		return err
	}
	return os.Remove(c.stagedPath())
}

// confirmByPart confirms a transaction that has no receipt. It succeeds if the part is in the folder and is intact.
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

// missing returns the error for a transaction of which the folder has no trace. If the folder has none of the sink's
// other files either, its disk may just be unmounted, so the error is transient.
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

// check compares a file's size and checksum with what was prepared. If trusted is set, it checks only the size.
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
