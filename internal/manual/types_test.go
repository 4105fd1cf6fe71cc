package manual

import (
	"testing"

	"github.com/weir-io/weir/jobs"
)

func TestStateKeepsNoSkippedField(t *testing.T) {
	sessions := jobs.Value[string, Session]("sessions")
	_, payments, out := start(t, alone(func(payments jobs.Stream[Payment]) jobs.Stream[int] {
		return jobs.Process(jobs.KeyBy(payments, userOf), "sessions", func(c *jobs.Context[string, int], _ Payment) error {
			kept := sessions.Get(c)
			c.Emit(len(kept.Pages))
			c.Emit(len(kept.lookup))
			sessions.Set(c, Session{Pages: []string{"home"}, lookup: map[string]int{"home": 0}})
			return nil
		}, sessions)
	}))
	payments.Feed(paid(1, 0), paid(1, 0))
	equal(t, out.Take(), 0, 0, 1, 0)
}
