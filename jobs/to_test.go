package jobs

import (
	"context"
	"testing"

	"github.com/weir-io/weir/internal/operator"
)

// checkedSink keeps the task that it is opened with, and goes no further.
type checkedSink struct {
	Transactional[int, int]
	task Task
}

func (*checkedSink) CheckRewind(context.Context, Start) error { return nil }

func (s *checkedSink) Open(_ context.Context, task Task) (Stager[int, int], error) {
	s.task = task
	return nil, context.Canceled
}

func TestOpenHearsOfTheStartThatWasChecked(t *testing.T) {
	sink := new(checkedSink)
	spec := ExactlyOnce[int, int](sink).spec
	env := &operator.Env{Context: t.Context()}
	_, _ = spec.Open(env, "out")
	if sink.task.UID != "out" || sink.task.Checked != nil {
		t.Fatalf("a restart opened the sink with %+v", sink.task)
	}
	env.Checked = &operator.Start{Covers: func(job string, _ uint64) bool { return job == "parent" }} // by another worker
	_, _ = spec.Open(env, "out")
	if sink.task.Checked == nil || sink.task.Checked.UID != "out" || !sink.task.Checked.Covers("parent", 7) {
		t.Fatalf("a start opened the sink with %+v", sink.task)
	}
}
