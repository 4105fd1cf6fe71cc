package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// feed appends events to the files in the folder "events", a portion at a time.
// So a test decides where a job can have got to, however fast or slow it runs.
type feed struct {
	u *user
	// want is what a job must commit once it has read every portion.
	want []string
	// portion is the number of events in each, over all files.
	portion uint64
	left    int
	rest    map[string][]string
}

// newFeed writes the first portion.
func (u *user) newFeed(portions, files, eventsPerPortionAndFile, usersPerFile int) *feed {
	u.t.Helper()
	f := &feed{u: u, portion: uint64(files * eventsPerPortionAndFile), left: portions, rest: map[string][]string{}}
	f.want = u.writeEvents(files, portions*eventsPerPortionAndFile, usersPerFile)
	entries, err := os.ReadDir(u.path("events"))
	u.check(err)
	for _, entry := range entries {
		name := filepath.Join("events", entry.Name())
		f.rest[name] = slices.Collect(strings.Lines(u.contentOf(name)))
		u.write(name, "")
	}
	f.more()
	return f
}

// smallFeed has portions of 900 events.
func (u *user) smallFeed(portions int) *feed { return u.newFeed(portions, 3, 300, 20) }

func (f *feed) more() {
	f.u.t.Helper()
	for name, lines := range f.rest {
		n := len(lines) / f.left
		f.u.appendTo(name, strings.Join(lines[:n], ""))
		f.rest[name] = lines[n:]
	}
	f.left--
}

func (u *user) appendTo(name, text string) {
	u.t.Helper()
	file, err := os.OpenFile(u.path(name), os.O_WRONLY|os.O_APPEND, 0)
	u.check(err)
	_, err = file.WriteString(text)
	u.check(errors.Join(err, file.Close()))
}

// follow starts a detached job on the feed, and returns its id once it has read a portion.
func (f *feed) follow(flagsAndJob string, values ...string) string {
	f.u.t.Helper()
	id := f.u.run(argv("run -d "+flagsAndJob+" --input events --output out --follow", values...)...)
	f.u.awaitRecords(id, f.portion)
	return id
}

// finish appends what is left, runs a job to the end of it, and checks that the output is exact.
func (f *feed) finish(flagsAndJob string, values ...string) outcome {
	f.u.t.Helper()
	for f.left > 0 {
		f.more()
	}
	o := f.u.try(argv("run "+flagsAndJob+" --input events --output out", values...)...)
	f.u.mustSucceed(o)
	f.u.mustHaveCommitted(f.want, "out")
	return o
}

// awaitCommitted waits until a folder holds so many lines, or more.
func (u *user) awaitCommitted(dir string, lines int) {
	u.t.Helper()
	eventually(u.t, "output to be committed", func() bool { return len(u.committed(dir)) >= lines })
}

// awaitCommittedBySavepoints is awaitCommitted for a job that takes no checkpoints of its own.
func (u *user) awaitCommittedBySavepoints(id, dir string, lines int) {
	u.t.Helper()
	eventually(u.t, "output to be committed", func() bool {
		u.run("savepoint", id)
		return len(u.committed(dir)) >= lines
	})
}
