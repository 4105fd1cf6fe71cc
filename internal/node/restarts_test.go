package node

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/wire"
)

func panicAt(site string, atRecord bool) error {
	return panicked{errors.New("panic"), &wire.Panic{Site: site, AtRecord: atRecord}}
}

func TestByDefaultAPassingFaultIsOutlastedWithBackoffAndJitter(t *testing.T) {
	policy := restartPolicy{limit: NewSpec().Restarts}
	pauses := map[time.Duration]bool{}
	for restart := range 1000 {
		pause, err := policy.after(errors.New("connection refused"))
		if err != nil {
			t.Fatalf("restart %d: %v", restart, err)
		}
		if restart == 0 && pause > firstPause || restart >= 8 && (pause < longestPause/2 || pause > longestPause) {
			t.Fatalf("restart %d pauses for %s", restart, pause)
		}
		pauses[pause] = true
	}
	if len(pauses) < 100 {
		t.Errorf("there were only %d different pauses", len(pauses))
	}
}

func TestOnlyAPanicThatRepeatsEndsAJob(t *testing.T) {
	const attempts = 100
	for name, c := range map[string]struct {
		failure     func(attempt int) error
		checkpoints bool
		want        int
	}{
		"at one record":                   {func(int) error { return panicAt("7", true) }, false, panicLimit},
		"at one record, with checkpoints": {func(int) error { return panicAt("7", true) }, true, panicLimit},
		"at two records in turn":          {func(n int) error { return panicAt(strconv.Itoa(n%2), true) }, false, 2*panicLimit - 1},
		"at another record each time":     {func(n int) error { return panicAt(strconv.Itoa(n), true) }, false, attempts},
		"at no record":                    {func(int) error { return panicAt("sink", false) }, false, panicLimit},
		"at no record, with checkpoints":  {func(int) error { return panicAt("sink", false) }, true, attempts},
	} {
		policy, attempt := restartPolicy{limit: Unlimited}, 1
		for ; attempt < attempts; attempt++ {
			if _, err := policy.after(c.failure(attempt)); err != nil {
				break
			}
			if c.checkpoints {
				policy.checkpointCompleted()
			}
		}
		if attempt != c.want {
			t.Errorf("%s: the job had %d attempts, want %d", name, attempt, c.want)
		}
	}
}
