package cli

import (
	"context"
	"strings"
	"time"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/logs"
)

// startLog is what a job on a cluster has said while it started, which the rest of its log is to follow without a repeat.
type startLog struct {
	after string         // the cursor before those lines
	told  map[string]int // how often each was shown
}

// newStartLog passes over what a job that is to be resumed has logged so far.
func (r remote) newStartLog(ctx context.Context, spec job.Spec) *startLog {
	s := &startLog{after: logs.Start, told: map[string]int{}}
	if spec.Resume {
		if page, err := r.log(ctx, spec.Name, ""); err == nil { // it may have no record
			s.after = page.Next
		}
	}
	return s
}

func (s *startLog) tell(line logs.Entry) {
	s.told[line.Text()]++
	stderr.Show(line)
}

// wasTold is true of an entry once for each time that it was.
func (s *startLog) wasTold(e logs.Entry) bool {
	lines := strings.Split(e.Text(), "\n")
	for _, line := range lines {
		if s.told[line] == 0 {
			return false
		}
	}
	for _, line := range lines {
		s.told[line]--
	}
	return true
}

// relayLog shows the job's log, as a job that runs here does, until the command leaves it.
func (f *followed) relayLog(start *startLog, show func(logs.Entry)) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	f.stopLog = func(jobEnded bool) {
		if !jobEnded {
			cancel()
		}
		defer time.AfterFunc(cancelPatience, cancel).Stop()
		<-done
	}
	r := logReader{source: f, id: f.id, after: start.after, show: func(entries []logs.Entry) error {
		for _, e := range entries {
			if !start.wasTold(e) && !saysFailure(e, f.id) { // that is the command's own error
				show(e)
			}
		}
		return nil
	}}
	go func() {
		defer close(done)
		defer cancel()
		if err := r.follow(ctx, func(error) {}); err != nil && ctx.Err() == nil {
			show(logs.FromText("warning: cannot read the job's log: " + err.Error()))
		}
	}()
}

func (f *followed) find(context.Context, string) (job.Status, error) { return f.Status(), nil }

func (f *followed) log(ctx context.Context, _, after string) (logs.Page, error) {
	return f.client().Log(ctx, after)
}
