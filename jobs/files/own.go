package files

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// This file keeps what weir itself writes from being read as input.

// inputFolders has the path of each input folder that a source has listed. It is global because a sink has no other way
// to learn of the job's sources. That works because a worker runs one job, and the first worker lists its sources
// before it checks its sinks.
var inputFolders sync.Map

// checkNotRead refuses an output folder that a source of the job would list.
func checkNotRead(output string) error {
	for key := range inputFolders.Range {
		if in := key.(string); lists(in, output) {
			return refuse("the output folder %s is within the input %s, so the job would read its own results; "+
				"write elsewhere, or to a folder there whose name begins with a dot", output, in)
		}
	}
	return nil
}

// lists reports whether a listing of root reaches dir, which need not exist yet.
func lists(root, dir string) bool {
	top, err := os.Stat(root)
	if err != nil {
		return false
	}
	for dir = resolve(dir); ; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, top) {
			return true
		}
		if dir == filepath.Dir(dir) || strings.HasPrefix(filepath.Base(dir), ".") {
			return false
		}
	}
}

// resolve follows the symbolic links in the part of an absolute path that exists.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

// The names that package savepoint writes. They are repeated here because a plugin cannot link that package.
// TestSnapshotsWithinTheInputAreNotRead keeps the two in step.
var (
	savepointName  = regexp.MustCompile(`^savepoint-[0-9a-f]{6}-[0-9a-f]{12}$`)
	jobIDName      = regexp.MustCompile(`^[0-9a-f]{32}$`)
	jobFolderEntry = regexp.MustCompile(`^(_lock|_job|_plugins|runs|chk-\d+)$`)
)

// holdsSnapshots reports whether a folder is a snapshot, or holds a job's checkpoints. It goes by the name, for a
// folder that is still being written, and by the content, for one that was renamed.
func holdsSnapshots(dir string, entries []fs.DirEntry) bool {
	name := filepath.Base(dir)
	isJobs := jobIDName.MatchString(name)
	return savepointName.MatchString(name) || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return isJobs && jobFolderEntry.MatchString(entry.Name()) || isWeirFile(filepath.Join(dir, entry.Name()))
	})
}

// isWeirFile reports whether a path is a snapshot's metadata, a job's manifest or the record of a job's name.
func isWeirFile(path string) bool {
	switch name := filepath.Base(path); name {
	case "_metadata":
		return beginsWith(path, "weirmeta")
	case "_job":
		versions, _ := os.ReadDir(path)
		return slices.ContainsFunc(versions, func(v fs.DirEntry) bool { return beginsWith(filepath.Join(path, v.Name()), "weirjob\x00") })
	default:
		return strings.HasSuffix(name, ".name") && filepath.Base(filepath.Dir(path)) == "_names"
	}
}

func beginsWith(path, text string) bool {
	file, err := open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(text))
	_, err = io.ReadFull(file, start)
	return err == nil && string(start) == text
}
