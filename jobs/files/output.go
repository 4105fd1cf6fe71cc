package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/weir-io/weir/jobs"
)

// namesAtOnce is how many names of an output folder are in memory during a listing.
const namesAtOnce = 4096

// contents is what an output folder holds. It keeps no list of the parts, of which there may be millions.
type contents struct {
	staged, receipts, claims []outputFile
	// uncovered counts the parts that a job's starting point does not cover.
	uncovered      int
	firstUncovered string
}

// listOutput reads an output folder, and treats a missing one as empty. If start is not nil, it also counts the parts
// that start does not cover.
func listOutput(dir string, start *jobs.Start) (contents, error) {
	var c contents
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	if err != nil {
		return c, unwritable(dir, err)
	}
	defer folder.Close()
	for {
		names, err := folder.Readdirnames(namesAtOnce)
		if errors.Is(err, io.EOF) {
			return c, nil
		}
		if err != nil {
			return c, unwritable(dir, err)
		}
		for _, name := range names {
			c.add(name, start)
		}
	}
}

func (c *contents) add(name string, start *jobs.Start) {
	if strings.HasPrefix(name, partFile.prefix) {
		if start != nil && !isCovered(name, *start) {
			if c.uncovered == 0 || name < c.firstUncovered {
				c.firstUncovered = name
			}
			c.uncovered++
		}
	} else if f, ok := stagedFile.parse(name); ok {
		c.staged = append(c.staged, f)
	} else if f, ok := receiptFile.parse(name); ok {
		c.receipts = append(c.receipts, f)
	} else if f, ok := claimFile.parse(name); ok {
		c.claims = append(c.claims, f)
	}
}

func (c *contents) hasSinkFiles() bool { return len(c.staged)+len(c.receipts)+len(c.claims) > 0 }

// removeChosen deletes the chosen files from a folder. A file that is already gone is not an error.
func removeChosen(dir string, files []outputFile, chosen func(outputFile) bool) error {
	for _, f := range files {
		if !chosen(f) {
			continue
		}
		if err := os.Remove(filepath.Join(dir, f.name)); err != nil && !isGone(err) {
			return unwritable(dir, err)
		}
	}
	return nil
}

// unwritable wraps an error from the output folder. It is permanent only if the path itself is wrong. A disk that is
// full, read-only or unmounted, or missing permissions, may be fixed while the job waits.
func unwritable(dir string, err error) error {
	err = fmt.Errorf("cannot use %s as the output folder: %w", dir, err)
	for _, cause := range []error{syscall.ENOTDIR, syscall.EISDIR, syscall.ENAMETOOLONG, syscall.ELOOP} {
		if errors.Is(err, cause) {
			return jobs.Permanent(err)
		}
	}
	return err
}

// makeFolder is like os.MkdirAll, but syncs each parent, so that the folder survives a power cut.
func makeFolder(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return syncFolder(parent)
}

// checkWritable makes a folder if it is missing, and fails if this host may not write there.
func checkWritable(dir string) error {
	if err := makeFolder(dir); err != nil {
		return err
	}
	return unix.Access(dir+"/.", unix.W_OK)
}

// createIn creates a file, and its folder if a consumer has removed that.
func createIn(dir, name string) (*os.File, error) {
	if err := makeFolder(dir); err != nil {
		return nil, err
	}
	return os.Create(filepath.Join(dir, name))
}

func syncFolder(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
