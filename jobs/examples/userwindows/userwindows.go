// Package userwindows is the built-in job user-windows. It writes each user's
// count and total in windows of event time.
package userwindows

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/examples/internal/ends"
	"github.com/weir-io/weir/jobs/files"
)

type event struct {
	User   string    `json:"user"`
	Amount int64     `json:"amount"`
	Time   jobs.Time `json:"time"`
}

type result struct {
	User  string    `json:"user"`
	Start jobs.Time `json:"start"`
	End   jobs.Time `json:"end"`
	Count int64     `json:"count"`
	Total int64     `json:"total"`
}

// Totals is a window's state.
type Totals struct {
	Count, Total int64
}

// Job declares the job.
func Job(j *jobs.Job) {
	var windows jobs.Windows
	j.Flags.Func("window", "the windows' `SPEC`: "+specs, func(spec string) (err error) {
		windows, err = parseWindows(spec)
		return err
	})
	watermarks := jobs.Watermarks{Milliseconds: true} // the decoder has checked the unit
	j.Flags.DurationVar(&watermarks.Delay, "delay", 0, "wait so long for events that are out of order")
	j.Flags.DurationVar(&watermarks.Idle, "idle", 0, "stop waiting for a file that has had no event for so long")
	j.Flags.DurationVar(&watermarks.MaxAhead, "max-ahead", 0, "take an event for malformed if its time is further than this ahead of the clock; -1s means no limit")
	j.Flags.BoolVar(&watermarks.Unaligned, "unaligned", false, "let no file wait for those that are behind it in event time")
	lateness := j.Flags.Duration("lateness", 0, "keep a window for so long after it has fired, and fire it again for each event")
	lateOutput := j.Flags.String("late-output", "", "write late events to this `folder`, or - for stdout")
	e := ends.ParseFor[event](j, "window")

	events := ends.Records[event](e, "events").WithEventTime(func(e event) jobs.Time { return e.Time }, watermarks)
	byUser := jobs.KeyBy(events, func(e event) string { return e.User })
	sums := jobs.Aggregator[event, Totals]{Add: add, Merge: merge}
	results := jobs.Aggregate(byUser, "windows-per-user", windows.AllowLateness(*lateness), sums, fire)
	results.To("output", ends.Output[result](e))
	if *lateOutput != "" {
		jobs.Late[event](results).To("late-output", files.Write[event](*lateOutput))
	}
}

func add(t *Totals, e event) error { return merge(t, Totals{1, e.Amount}) }

func merge(t *Totals, more Totals) error {
	sum := t.Total + more.Total
	if (sum < t.Total) != (more.Total < 0) {
		return jobs.Permanent(fmt.Errorf("adding %d to a total of %d overflows 64 bits", more.Total, t.Total))
	}
	t.Count += more.Count
	t.Total = sum
	return nil
}

func fire(c *jobs.Context[string, result], w jobs.Window, t Totals) error {
	c.Emit(result{c.Key(), w.Start, w.End, t.Count, t.Total})
	return nil
}

const specs = "tumbling:SIZE, sliding:SIZE/SLIDE or session:GAP"

func parseWindows(spec string) (jobs.Windows, error) {
	switch kind, lengths, _ := strings.Cut(spec, ":"); kind {
	case "tumbling":
		size, err := parseLength("size", lengths)
		return jobs.Tumbling(size), err
	case "sliding":
		first, second, _ := strings.Cut(lengths, "/")
		size, sizeErr := parseLength("size", first)
		slide, slideErr := parseLength("slide", second)
		return jobs.Sliding(size, slide), cmp.Or(sizeErr, slideErr)
	case "session":
		gap, err := parseLength("gap", lengths)
		return jobs.Sessions(gap), err
	}
	return jobs.Windows{}, errors.New("write " + specs)
}

func parseLength(what, text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	switch {
	case err != nil:
		return 0, fmt.Errorf("the %s, %q, is not a duration; write a number and ms, s, m or h, such as 10s", what, text)
	case d <= 0:
		return 0, fmt.Errorf("the %s, %s, is not positive", what, text)
	}
	return d, nil
}
