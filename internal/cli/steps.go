package cli

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/progress"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// These functions each show a step of a command, until the function that they return is called.

func showStep(measure func(context.Context) progress.Report) (end func()) {
	return stderr.display.Begin(progress.Step{Measure: measure, Tell: tell})
}

// showBusy is for a step of which nothing can be counted.
func showBusy(doing string) (end func()) {
	return showStep(func(context.Context) progress.Report { return progress.Report{Doing: escape(doing, "")} })
}

// showStart counts entries once the job's workers tell of some.
func showStart(doing string, restores bool) (end func()) {
	step := progress.Step{Measure: func(context.Context) progress.Report {
		if now := stderr.restoring.Load(); now != nil && now.Entries < now.Of {
			return progress.Report{Doing: "restoring", Done: now.Entries, Total: now.Of, Unit: "entries"}
		}
		return progress.Report{Doing: doing}
	}}
	if restores {
		step.Tell = tell
	}
	return stderr.display.Begin(step)
}

// showSavepoint follows the savepoint that a job has under way.
func showSavepoint(detail func(context.Context) (job.Detail, error)) (end func()) {
	return showStep(func(ctx context.Context) progress.Report {
		j, _ := detail(ctx) // the request for the savepoint reports a supervisor that does not answer
		return savepointReport(j.Snapshots)
	})
}

func savepointReport(snapshots []job.Snapshot) progress.Report {
	report := progress.Report{Doing: "taking a savepoint"}
	if i := slices.IndexFunc(snapshots, func(s job.Snapshot) bool { return s.Ended.IsZero() }); i >= 0 {
		if snapshots[i].Format == "" {
			report.Doing = "waiting for a checkpoint"
		}
		report.Done = uint64(snapshots[i].Acknowledged)
		report.Total = uint64(snapshots[i].Subtasks)
		report.Unit = "subtasks"
	}
	return report
}

// showVerify follows the two passes of a verification in this process.
func showVerify(at objstorage.Location) (end func()) {
	var snapshot *savepoint.Snapshot
	return showStep(func(ctx context.Context) progress.Report {
		if snapshot == nil {
			snapshot, _ = savepoint.Open(ctx, at) // the verification reports what is wrong with it
		}
		work := savepoint.WorkDone()
		if snapshot == nil || work.Bytes < snapshot.RunBytes() {
			return progress.Report{Doing: "verifying files", Done: work.Bytes, Total: snapshot.RunBytes(), Unit: progress.Bytes}
		}
		return progress.Report{Doing: "verifying keys", Done: work.Entries, Total: snapshot.KeyedEntries(), Unit: "entries"}
	})
}

// showEntries counts those that this process reads or writes from now on. Total is 0 if it is unknown.
func showEntries(doing string, total uint64) (end func()) {
	before := savepoint.WorkDone().Entries
	return showStep(func(context.Context) progress.Report {
		return progress.Report{Doing: doing, Done: savepoint.WorkDone().Entries - before, Total: total, Unit: "entries"}
	})
}

// countedReader may be asked how far it has come while it is read.
type countedReader struct {
	io.Reader
	bytes atomic.Uint64
	ended atomic.Bool
}

func (r *countedReader) Read(into []byte) (int, error) {
	n, err := r.Reader.Read(into)
	r.bytes.Add(uint64(n))
	r.ended.Store(err != nil)
	return n, err
}

// showReading counts what is read of an export, through the reader that it returns.
func showReading(file *os.File) (_ io.Reader, end func()) {
	if progress.IsTerminal(file) { // someone is typing it
		return file, func() {}
	}
	var size uint64
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = uint64(info.Size())
	}
	in := &countedReader{Reader: file}
	return in, showStep(func(context.Context) progress.Report {
		if in.ended.Load() {
			return progress.Report{Doing: "checking the entries"}
		}
		return progress.Report{Doing: "reading", Done: in.bytes.Load(), Total: size, Unit: progress.Bytes}
	})
}

// showStatus is the live line of a foreground job.
func showStatus(j attended) (end func()) {
	var line statusLine
	return stderr.display.Begin(progress.Step{Measure: func(context.Context) progress.Report {
		return progress.Report{Doing: line.next(j.Status(), time.Now())}
	}})
}

// statusLine takes a job's rate over a second or more.
type statusLine struct {
	since   time.Time
	records uint64
	rate    string
}

func (l *statusLine) next(j job.Status, now time.Time) string {
	if l.since.IsZero() || j.RecordsIn < l.records { // a restart counts anew
		*l = statusLine{since: now, records: j.RecordsIn}
	} else if passed := now.Sub(l.since); passed >= time.Second {
		*l = statusLine{now, j.RecordsIn, ", " + humanize.Comma(int64(float64(j.RecordsIn-l.records)/passed.Seconds())) + "/s"}
	}
	text := fmt.Sprintf("%s: %s records%s", j.State, humanize.Comma(int64(j.RecordsIn)), l.rate)
	if j.Restarts > 0 {
		text += ", " + english.Plural(j.Restarts, "restart", "")
	}
	switch {
	case j.CheckpointError != "":
		text += ", checkpoints failing"
	case j.LastCheckpoint != nil:
		text += fmt.Sprintf(", checkpoint %s ago", max(now.Sub(j.LastCheckpoint.Time), 0).Truncate(time.Second))
	}
	return escape(text, "")
}

// stdoutIsPiped reports whether another program reads stdout. That may well print to the terminal, at any moment.
func stdoutIsPiped() bool {
	info, err := os.Stdout.Stat()
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

// jobStdout returns the stdout of a foreground job, which on a terminal has to pass the status line.
func jobStdout() (_ *os.File, finish func(), _ error) {
	if stderr.display.Draws() && progress.IsTerminal(os.Stdout) {
		return stderr.display.Share(os.Stdout)
	}
	return os.Stdout, func() {}, nil
}
