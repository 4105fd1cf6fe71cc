package files

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
)

// receipts manages the receipts in an output folder. A receipt is an empty file that names the last part that a subtask
// published. A subtask publishes in checkpoint order, so that one file proves all its commits, even after consumers
// have removed the parts.
//
// Deleting old receipts is best effort. One that remains is still true, and the next attempt tries again.
type receipts struct {
	mu     sync.Mutex
	last   map[writer]uint64 // the checkpoint of each writer's newest receipt
	tidied writer            // the job and attempt for which dropOlderAttempts has run
}

func receiptPath(dir string, w writer, checkpoint uint64) string {
	return filepath.Join(dir, receiptFile.nameAt(w, checkpoint))
}

// writeReceipt writes a part's receipt. It ignores a full disk, because a restart can free the space of staged files
// only after its commits have succeeded.
func writeReceipt(dir string, part outputFile) error {
	err := os.WriteFile(receiptPath(dir, part.writer, part.checkpoint), nil, 0o666)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return nil
	}
	return err
}

// withdrawReceipt deletes the receipt of a part whose publication then failed.
func withdrawReceipt(dir string, part outputFile) {
	_ = os.Remove(receiptPath(dir, part.writer, part.checkpoint))
}

// isPremature reports whether a receipt's part is still staged, as it is if a process died between the two steps of a commit.
func (c *contents) isPremature(receipt outputFile) bool {
	name := stagedName(partFile.nameAt(receipt.writer, receipt.checkpoint))
	return slices.ContainsFunc(c.staged, func(staged outputFile) bool { return staged.name == name })
}

// dropPrevious deletes the receipt that this part's receipt has replaced.
func (r *receipts) dropPrevious(dir string, part outputFile) {
	if _, err := os.Lstat(receiptPath(dir, part.writer, part.checkpoint)); err != nil {
		return
	}
	r.mu.Lock()
	previous, known := r.last[part.writer]
	if r.last == nil {
		r.last = map[writer]uint64{}
	}
	r.last[part.writer] = max(previous, part.checkpoint)
	r.mu.Unlock()
	if known && previous < part.checkpoint {
		_ = os.Remove(receiptPath(dir, part.writer, previous))
	}
}

// dropOlderAttempts deletes the receipts of the job's earlier attempts, and of jobs that no longer write to the folder.
// Call it only after this attempt has published a part. By then the newest checkpoint has none of their transactions
// pending.
func (r *receipts) dropOlderAttempts(dir string, w writer) {
	attempt := writer{job: w.job, attempt: w.attempt}
	r.mu.Lock()
	done := r.tidied == attempt
	r.tidied = attempt
	r.mu.Unlock()
	if done {
		return
	}
	found, err := listOutput(dir, nil)
	if err != nil {
		return
	}
	_ = removeChosen(dir, found.receipts, func(receipt outputFile) bool {
		if receipt.job == w.job {
			return receipt.attempt < w.attempt
		}
		return !slices.ContainsFunc(found.claims, func(claim outputFile) bool { return claim.job == receipt.job })
	})
}

// hasReceipt reports whether a folder has the receipt of a part, or of a later one from the same writer.
func hasReceipt(dir string, part outputFile) (bool, error) {
	if _, err := os.Lstat(receiptPath(dir, part.writer, part.checkpoint)); err == nil {
		return true, nil
	}
	found, err := listOutput(dir, nil)
	return slices.ContainsFunc(found.receipts, func(receipt outputFile) bool {
		return receipt.writer == part.writer && receipt.checkpoint >= part.checkpoint
	}), err
}
