// Package progress shows the progress of a command. It is internal to the engine, and not an API for other programs.
//
// On a terminal it redraws one line, below everything written through the Display. Elsewhere, a step that has turned
// out to be slow prints a line from time to time.
//
// The Display erases the line and writes other text in one step. mpb's own container cannot do that: it buffers text,
// without limit, until its next frame.
package progress

import (
	"context"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A step that ends before firstFrame is never drawn.
	firstFrame = 300 * time.Millisecond
	framePause = 100 * time.Millisecond
	firstLine  = 5 * time.Second
	linePause  = 10 * time.Second
	// measurePause is longer than a frame, since a measure may be a request.
	measurePause = 250 * time.Millisecond

	eraseLine = "\r\x1b[K"
)

// Display is a command's standard error. Its methods may be called concurrently.
type Display struct {
	out io.Writer
	// columns returns the terminal's width, or 0 while it is not to be drawn on.
	columns func() int

	mu       sync.Mutex
	terminal bool
	steps    []*step // the last is shown
	drawn    bool
	midLine  bool // the cursor is after text, where the line would erase it
}

// New returns the display on a file, which need not be a terminal.
func New(out *os.File) *Display {
	return &Display{out: out, terminal: IsTerminal(out) && os.Getenv("TERM") != "dumb", columns: func() int { return columns(out) }}
}

// IsTerminal reports whether a file is one.
func IsTerminal(file *os.File) bool {
	_, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	return err == nil
}

func columns(terminal *os.File) int {
	if group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP); err == nil && group != unix.Getpgrp() {
		return 0 // the command is in the background, and the line is the shell's
	}
	if size, err := unix.IoctlGetWinsize(int(terminal.Fd()), unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		return int(size.Col)
	}
	return 80
}

// Draws reports whether steps are drawn on a terminal, and not printed as lines.
func (d *Display) Draws() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.terminal
}

// StopDrawing turns drawing off, for a terminal that other processes write to. Call it before any step begins.
func (d *Display) StopDrawing() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.terminal = false
}

// Write writes above the line.
func (d *Display) Write(text []byte) (int, error) { return d.write(d.out, text) }

func (d *Display) write(to io.Writer, text []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.erase()
	if len(text) > 0 {
		d.midLine = text[len(text)-1] != '\n'
	}
	return to.Write(text)
}

func (d *Display) erase() {
	if d.drawn && d.columns() > 0 {
		_, _ = io.WriteString(d.out, eraseLine)
	}
	d.drawn = false
}

// Step is something that takes time.
type Step struct {
	// Measure says how far it has come. Its context ends with the step.
	Measure func(context.Context) Report
	// Tell receives the lines that are printed when the display does not draw. If it is nil, there are none.
	Tell func(line string)
}

// step is a Step that has begun.
type step struct {
	Step
	began    time.Time
	report   Report
	renderer renderer
}

// Begin shows a step, in place of any that began before it, until end is first called.
func (d *Display) Begin(what Step) (end func()) {
	if !d.Draws() && what.Tell == nil {
		return func() {}
	}
	s := &step{Step: what, began: time.Now(), renderer: newRenderer()}
	d.mu.Lock()
	d.steps = append(d.steps, s)
	d.mu.Unlock()
	ctx, cancel := context.WithCancel(context.Background())
	var showing sync.WaitGroup
	if d.Draws() {
		showing.Go(func() { repeat(ctx, firstFrame-framePause, measurePause, func() { d.measure(ctx, s) }) })
		showing.Go(func() { repeat(ctx, firstFrame, framePause, func() { d.draw(s) }) })
	} else {
		showing.Go(func() {
			repeat(ctx, firstLine, linePause, func() {
				if d.measure(ctx, s) && ctx.Err() == nil {
					s.Tell(s.report.line(time.Since(s.began)))
				}
			})
		})
	}
	return sync.OnceFunc(func() {
		cancel()
		showing.Wait()
		d.mu.Lock()
		defer d.mu.Unlock()
		d.erase()
		d.steps = slices.DeleteFunc(d.steps, func(other *step) bool { return other == s })
	})
}

func repeat(ctx context.Context, first, pause time.Duration, do func()) {
	for wait := first; ; wait = pause {
		select {
		case <-time.After(wait):
			do()
		case <-ctx.Done():
			return
		}
	}
}

// measure reports whether the step is the one that is shown.
func (d *Display) measure(ctx context.Context, s *step) bool {
	report := s.Measure(ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	s.report = report
	return s == d.steps[len(d.steps)-1]
}

func (d *Display) draw(s *step) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if width := d.columns(); width > 0 && !d.midLine && s == d.steps[len(d.steps)-1] && s.report.Doing != "" {
		_, _ = io.WriteString(d.out, "\r"+s.renderer.frame(s.report, time.Since(s.began), width)+"\x1b[K")
		d.drawn = true
	}
}
