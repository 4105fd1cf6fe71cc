package e2e

import (
	"context"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

func TestCommandsEndWithTheCauseWhenTheSupervisorIsFrozen(t *testing.T) {
	u := newParallelUser(t)
	u.smallFeed(1)
	running := u.begin(argv("run user-totals --input events --output out --follow")...)
	id := u.newestJob().ID
	running.signal(syscall.SIGSTOP)
	defer running.kill()

	var commands []*background
	for _, line := range []string{"cancel ?", "stop ?", "savepoint ?", "rescale -p 3 ?"} {
		commands = append(commands, u.begin(argv(line, id)...))
	}
	u.mustSucceed(u.try("list"), "does not answer")
	for _, command := range commands {
		u.mustFail(command.wait(), 1, "may be frozen")
	}
}

func init() {
	testJobs["test:long-position"] = func(j *jobs.Job) {
		j.Parse()
		jobs.From(j, "long", longPosition{}).To("output", files.Write[int]("out"))
	}
}

// longPosition is a source whose position fills any pipe, and which hears of that position in each commit message.
type longPosition struct{}

func (longPosition) Splits(context.Context) ([]string, bool, error) {
	return []string{"only"}, true, nil
}

func (longPosition) Open(context.Context, jobs.Task) (jobs.Reader[int, string], error) {
	return new(longPositionReader), nil
}

type longPositionReader struct{ read bool }

func (*longPositionReader) Add(context.Context, jobs.Split[string]) error         { return nil }
func (*longPositionReader) Checkpointed(context.Context, map[string]string) error { return nil }
func (*longPositionReader) Close() error                                          { return nil }

func (r *longPositionReader) Read(_ context.Context, b *jobs.Batch[int, string]) error {
	if !r.read {
		r.read, b.Split, b.Records, b.Position = true, "only", []int{1}, strings.Repeat("x", 1<<20)
	}
	return nil
}

func TestAWorkerThatFreezesUnderALargeCommitMessageCanBeCancelled(t *testing.T) {
	u := newParallelUser(t)
	s := u.newSeaweed()
	id := u.run(argv("run -d -p 1 --checkpoint-interval 0 --checkpoint-dir s3://weir/jobs test:long-position")...)
	worker, err := os.FindProcess(u.awaitRecords(id, 1).PIDs[0])
	u.check(err)
	// The metadata is written after the worker's last word on a checkpoint, and before the commit message.
	s.before.Store(new(func(r *http.Request) {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/_metadata") {
			_ = worker.Signal(syscall.SIGSTOP)
		}
	}))
	defer func() { _ = worker.Kill() }()
	saving := u.begin("savepoint", id)
	u.await(id, "the checkpoint", func(s job.Status) bool { return s.Savepoint != "" })
	u.run("cancel", id)
	u.mustFail(saving.wait(), 1, "the savepoint failed")
}
