package progress

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// Bytes is the Unit that is shown as a size.
const Bytes = "bytes"

// Report is how far a step has come.
type Report struct {
	// Doing describes the step. It must have no control characters.
	Doing string
	// Total is 0 where it cannot be known, and Unit is "" where nothing is counted.
	Done, Total uint64
	Unit        string
}

func (r Report) amount(n uint64) string {
	if r.Unit == Bytes {
		return humanize.IBytes(n)
	}
	return humanize.Comma(int64(n))
}

// figures returns what has been done, and the time that it took.
func (r Report) figures(elapsed time.Duration) string {
	took := elapsed.Truncate(time.Second).String()
	done := r.amount(r.Done)
	if r.Unit == "" {
		return took
	}
	if r.Total > 0 {
		done = r.amount(min(r.Done, r.Total)) + " of " + r.amount(r.Total)
	}
	if r.Unit != Bytes {
		done += " " + r.Unit
	}
	return done + ", " + took
}

func (r Report) line(elapsed time.Duration) string {
	return fmt.Sprintf("%s (%s)", r.Doing, r.figures(elapsed))
}

// renderer draws one step.
type renderer struct{ bar, spinner mpb.BarFiller }

func newRenderer() renderer {
	return renderer{mpb.BarStyle().Build(), mpb.SpinnerStyle("|", "/", "-", `\`).Build()}
}

const (
	narrowestBar, widestBar = 7, 32
	// margin keeps the line from wrapping when the terminal echoes ^C after it.
	margin = 3
)

// frame formats a report to fit one row of a terminal. If the row is too narrow, the bar is dropped first.
func (l renderer) frame(r Report, elapsed time.Duration, columns int) string {
	var row strings.Builder
	figures := r.figures(elapsed)
	width := max(columns-margin, 1)
	if room := width - runewidth.StringWidth(r.Doing+figures) - 2; r.Total > 0 && room >= narrowestBar {
		row.WriteString(r.Doing + " ")
		_ = l.bar.Fill(&row, decor.Statistics{AvailableWidth: min(room, widestBar), Total: int64(r.Total), Current: int64(min(r.Done, r.Total)), Completed: r.Done >= r.Total})
		return row.String() + " " + figures
	}
	_ = l.spinner.Fill(&row, decor.Statistics{AvailableWidth: 1})
	return runewidth.Truncate(row.String()+" "+r.line(elapsed), width, "")
}
