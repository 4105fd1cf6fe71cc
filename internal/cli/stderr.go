package cli

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/logs"
	"github.com/weir-io/weir/internal/progress"
)

// stderr is where all but results go.
var stderr = &console{display: progress.New(os.Stderr)}

type console struct {
	display *progress.Display
	// logStyle is set before the command's work begins.
	logStyle
	restoring atomic.Pointer[logs.Restoring]
}

// logStyle is what --log-level and --log-format ask for.
type logStyle struct {
	least logs.Level
	json  bool
}

func logFlags(level logs.Level, levelUsage string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "log-level", Value: level.String(), Usage: "print entries from `debug|info|warn|error` up" + levelUsage},
		&cli.StringFlag{Name: "log-format", Value: "text", Usage: "print the log as `text|json`"},
	}
}

func (in *invocation) logStyle() (style logStyle, _ error) {
	if err := style.least.UnmarshalText([]byte(in.String("log-level"))); err != nil {
		return style, usage("--log-level %w", err)
	}
	format := strings.ToLower(in.String("log-format"))
	if style.json = format == "json"; !style.json && format != "text" {
		return style, usage("--log-format must be text or json")
	}
	return style, nil
}

// styleLog applies the logFlags to stderr.
func (in *invocation) styleLog() error {
	style, err := in.logStyle()
	if err != nil {
		return err
	}
	stderr.logStyle = style
	if style.json {
		stderr.display.StopDrawing()
	}
	return nil
}

// Show prints an entry, unless it is the progress of a restore.
func (c *console) Show(e logs.Entry) {
	if e.Restoring != nil {
		c.restoring.Store(e.Restoring)
	} else {
		c.print(e, e.Text())
	}
}

func (c *console) print(e logs.Entry, text string) {
	switch {
	case e.Level < c.least:
	case c.json:
		_ = logs.Encode(c.display, e)
	default:
		fmt.Fprintln(c.display, printable(text))
	}
}

// Write takes whole lines.
func (*console) Write(text []byte) (int, error) {
	for line := range strings.Lines(string(text)) {
		tell(strings.TrimSuffix(line, "\n"))
	}
	return len(text), nil
}

// tell prints a line of progress, or a warning if it begins as one.
func tell(line string) { stderr.Show(logs.FromText(line)) }

func complain(err error) { stderr.print(logs.Said(logs.Error, err.Error()), "weir: "+err.Error()) }

// logLine writes to a node's log.
func logLine(format string, args ...any) {
	e := logs.FromText(fmt.Sprintf(format, args...))
	stderr.print(e, e.Time.Format(time.RFC3339)+" "+e.Text())
}
