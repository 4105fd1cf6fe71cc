package progress

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mattn/go-runewidth"
)

func fixed(r Report) func(context.Context) Report { return func(context.Context) Report { return r } }

// pass moves the bubble's clock.
func pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func TestWithoutATerminalOnlySlowStepsAreTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		var told []string
		d := &Display{out: &out}
		for _, lasts := range []time.Duration{4 * time.Second, 16 * time.Second} {
			end := d.Begin(Step{fixed(Report{"restoring", 1500, 4000, "entries"}), func(line string) { told = append(told, line) }})
			pass(lasts)
			end()
		}
		if want := []string{"restoring (1,500 of 4,000 entries, 5s)", "restoring (1,500 of 4,000 entries, 15s)"}; !slices.Equal(told, want) || out.Len() > 0 {
			t.Fatalf("told %q, and drew %q", told, &out)
		}
	})
}

func TestTheLineGivesWayToText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		d := &Display{out: &out, terminal: true, columns: func() int { return 80 }}
		end := d.Begin(Step{Measure: fixed(Report{Doing: "working"})})
		pass(firstFrame)
		_, _ = d.Write([]byte("half"))
		pass(10 * framePause)
		_, _ = d.Write([]byte(" a line\n"))
		pass(framePause)
		end()
		if want := "\r| working (0s)\x1b[K" + eraseLine + "half a line\n\r/ working (1s)\x1b[K" + eraseLine; out.String() != want {
			t.Fatalf("got %q", &out)
		}
	})
}

func TestAFrameFitsItsRowAndHasABarOnlyForATotal(t *testing.T) {
	for want, r := range map[string]Report{
		"reading [=======>----------] 1.0 KiB of 2.3 KiB, 3s": {"reading", 1024, 2304, Bytes},
		"| reading (1.0 KiB, 3s)":                             {"reading", 1024, 0, Bytes},
		"| building 作业 (3s)":                                  {Doing: "building 作业"},
	} {
		if got := newRenderer().frame(r, 3500*time.Millisecond, 54); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		for columns := 2; columns < 120; columns++ {
			if got := newRenderer().frame(r, time.Second, columns); runewidth.StringWidth(got) >= columns {
				t.Errorf("%q does not fit in %d columns", got, columns)
			}
		}
	}
}
