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

// inputFolders has the path of each folder that Splits has listed. A worker runs one job, and the
// first lists its sources before it checks its sinks, which have no other way to meet them.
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

// resolve follows the links in as much of an absolute path as exists.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

// What package savepoint writes, which jobs cannot link. TestSnapshotsWithinTheInputAreNotRead ties the two together.
var (
	savepointName = regexp.MustCompile(`^savepoint-[0-9a-f]{6}-[0-9a-f]{12}$`)
	jobIDName     = regexp.MustCompile(`^[0-9a-f]{32}$`)
	jobEntry      = regexp.MustCompile(`^(_lock|_job|_plugins|runs|chk-\d+)$`)
)

// holdsSnapshots reports whether a folder is a snapshot, or a job's checkpoints.
// One that is being written is known by its name, and one that was renamed by its content.
func holdsSnapshots(dir string, entries []fs.DirEntry) bool {
	name := filepath.Base(dir)
	isJobs := jobIDName.MatchString(name)
	return savepointName.MatchString(name) || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return isJobs && jobEntry.MatchString(entry.Name()) || isWeirs(filepath.Join(dir, entry.Name()))
	})
}

// isWeirs knows a snapshot's metadata, a job's manifest and a job's name.
func isWeirs(path string) bool {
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
