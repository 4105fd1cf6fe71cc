package lifecycle

import (
	"errors"
	"fmt"
	"testing"

	"github.com/weir-io/weir/internal/job"
)

func TestByDefaultAPassingFaultIsOutlastedWithBackoff(t *testing.T) {
	policy := restartPolicy{limit: job.NewSpec().Restarts}
	for restart := range 1000 {
		pause, err := policy.after(errors.New("connection refused"), nil)
		if err != nil || restart == 0 && pause != firstPause || restart >= 8 && pause != longestPause {
			t.Fatalf("restart %d pauses for %s: %v", restart, pause, err)
		}
	}
}

func TestOnlyAPanicThatRepeatsEndsAJob(t *testing.T) {
	const attempts = 100
	for name, c := range map[string]struct {
		panicOf     func(attempt int) Panic
		checkpoints bool
		want        int
	}{
		"at one record":                   {func(int) Panic { return Panic{"7", true} }, false, panicLimit},
		"at one record, with checkpoints": {func(int) Panic { return Panic{"7", true} }, true, panicLimit},
		"at two records in turn":          {func(n int) Panic { return Panic{fmt.Sprint(n % 2), true} }, false, 2*panicLimit - 1},
		"at another record each time":     {func(n int) Panic { return Panic{fmt.Sprint(n), true} }, false, attempts},
		"at no record":                    {func(int) Panic { return Panic{"sink", false} }, false, panicLimit},
		"at no record, with checkpoints":  {func(int) Panic { return Panic{"sink", false} }, true, attempts},
	} {
		policy := restartPolicy{limit: job.Unlimited}
		attempt := 1
		for ; attempt < attempts; attempt++ {
			if _, err := policy.after(errors.New("panic"), new(c.panicOf(attempt))); err != nil {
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
