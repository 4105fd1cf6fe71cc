package actors

import (
	"slices"
	"testing"
	"time"
)

func TestSilentReadersAreAskedSeldomAndTogether(t *testing.T) {
	start := time.Unix(1000, 0)
	wakes := map[time.Duration]bool{}
	for reader := range 64 {
		since := start.Add(time.Duration(reader) * 7 * time.Millisecond)
		for now := since; now.Sub(start) < 20*time.Second; {
			pause := readPause(now, now.Sub(since), 0, false)
			if pause <= 0 || pause > min(max(now.Sub(since), time.Millisecond), dormantReadPeriod) {
				t.Fatalf("a pause of %v after a silence of %v", pause, now.Sub(since))
			}
			if now = now.Add(pause); now.Sub(start) > 10*time.Second {
				wakes[now.Sub(start)] = true
			}
		}
	}
	if len(wakes) != 20 {
		t.Errorf("64 readers woke at %d moments in ten seconds", len(wakes))
	}
}

func TestAnIdleTrackedSourceWakesItsWorkerOnceASecond(t *testing.T) {
	start := time.Unix(1000, 0)
	wakes := map[time.Duration]bool{}
	for _, pause := range []func(time.Time, time.Duration, time.Duration, bool) time.Duration{readPause, listPause} {
		for now := start.Add(7 * time.Millisecond); now.Sub(start) < 10*time.Second; {
			now = now.Add(pause(now, IdleAfter, time.Millisecond, true))
			wakes[now.Sub(start)] = true
		}
	}
	if len(wakes) != 10 {
		t.Errorf("its reader and its tracker woke at %d moments in ten seconds", len(wakes))
	}
}

func TestAReaderThatWaitsByItselfIsAskedAgainSoon(t *testing.T) {
	now := time.Unix(1000, 0)
	if pause := readPause(now, time.Hour, 250*time.Millisecond, false); pause > activePoll {
		t.Errorf("a pause of %v", pause)
	}
}

func TestOnlyAListingThatHasChangedIsLookedUp(t *testing.T) {
	d := enumerator{owners: newOwners(1)}
	d.owners.assign("a")
	listing := []string{"a", "b"}
	if got := d.unassigned(listing); !slices.Equal(got, []string{"b"}) {
		t.Errorf("first got %q", got)
	}
	d.owners.forget("a") // so that any lookup shows
	if got := d.unassigned(listing); len(got) > 0 {
		t.Errorf("looked up %q again", got)
	}
	d.owners.assign("a")
	listing[1] = "c"
	if got := d.unassigned(listing); !slices.Equal(got, []string{"c"}) {
		t.Errorf("got %q from a listing that was changed in place", got)
	}
}
