package cli

import (
	"errors"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/job"
)

func TestAHeadlineKeepsTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "panic: no\ngoroutine 1": "panic: no", "ends so:": "ends so:", "failed to connect:\n\trefused\n\trefused": "failed to connect: refused",
	} {
		if got := headline(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestAJobThatCannotStopBecauseItIsRestartingHasAWayOut(t *testing.T) {
	j := job.Status{ID: "a1", State: job.Restarting, Phase: job.Recovering, Error: "the database is down"}
	err := whyNoSavepoint(j, fault.WrongState.Wrap(errors.New("job a1 is RESTARTING")))
	if text := err.Error(); fault.CodeOf(err) != fault.WrongState || strings.Count(text, "RESTARTING") != 1 || !strings.Contains(text, j.Error) || !strings.Contains(text, "weir cancel a1") {
		t.Errorf("got %v", err)
	}
}
