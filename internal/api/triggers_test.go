package api

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-io/weir/internal/fault"
)

func TestTriggersAreBoundedAndNeverForgetOneThatRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all triggers
		goOn := make(chan struct{})
		defer close(goOn)
		slow := func() (string, error) { <-goOn; return "", nil }
		_, _ = all.start(triggerKey{id: "slow"}, slow)
		for i := range triggersKept {
			_, _ = all.start(triggerKey{id: strconv.Itoa(i)}, func() (string, error) { return "done", nil })
			synctest.Wait()
		}
		for id, known := range map[string]bool{"slow": true, "0": false, "1": true} {
			if _, err := all.poll(triggerKey{id: id}); (err == nil) != known {
				t.Errorf("trigger %s: %v", id, err)
			}
		}
		for running := 1; running <= triggersRunning; running++ {
			if _, err := all.start(triggerKey{}, slow); (fault.CodeOf(err) == fault.WrongState) != (running == triggersRunning) {
				t.Fatalf("with %d running: %v", running, err)
			}
		}
		if len(all.all) != triggersKept {
			t.Errorf("%d are kept", len(all.all))
		}
	})
}

func TestServerLingersOnlyForARecentOutcomeThatNobodyHasFetched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Server{}
		lingered := func() time.Duration {
			began := time.Now()
			s.Linger()
			return time.Since(began)
		}
		done := func() (string, error) { return "done", nil }
		_, _ = s.triggers.start(triggerKey{}, done)
		if d := lingered(); d != lingerLimit {
			t.Errorf("with nobody asking, it lingered for %s", d)
		}
		time.Sleep(time.Second) // on synctest's clock
		id, _ := s.triggers.start(triggerKey{}, done)
		time.AfterFunc(2*time.Second, func() { _, _ = s.triggers.poll(triggerKey{id: id}) })
		if d := lingered(); d != 2*time.Second {
			t.Errorf("it lingered for %s", d)
		}
	})
}
