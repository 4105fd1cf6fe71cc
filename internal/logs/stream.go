package logs

import (
	"io"
	"log/slog"
	"strings"
)

// mark stands before each entry in a worker's standard error, which also carries whatever its
// job prints. It is ASCII's record separator, as in JSON text sequences.
const mark = "\x1e"

// LevelVariable tells a worker the least level to log.
const LevelVariable = "WEIR_WORKER_LOG_LEVEL"

// MaxLine is the length in bytes of the longest line of a worker's that is kept whole.
const MaxLine = 1 << 20

// NewHandler returns the handler of a worker's logger. FromStream reads what it writes.
func NewHandler(stderr io.Writer, least Level) slog.Handler {
	rename := func(groups []string, a slog.Attr) slog.Attr {
		if len(groups) > 0 {
			return a
		}
		switch a.Key {
		case slog.MessageKey:
			a.Key = "message"
		case slog.TimeKey:
			a.Value = slog.TimeValue(a.Value.Time().UTC())
		case slog.LevelKey:
			level, _ := a.Value.Any().(slog.Level)
			a.Value = slog.StringValue(Level(level).String())
		}
		return a
	}
	return slog.NewJSONHandler(marking{stderr}, &slog.HandlerOptions{Level: slog.Level(least), ReplaceAttr: rename}).WithGroup("fields")
}

type marking struct{ out io.Writer }

func (m marking) Write(entry []byte) (int, error) {
	_, err := m.out.Write(append([]byte(mark), entry...))
	return len(entry), err
}

// FromStream returns the entries in whole lines of a worker's standard error.
func FromStream(text string) (entries []Entry) {
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		if at := strings.LastIndex(line, mark); at >= 0 {
			if e, ok := decode([]byte(line[at+len(mark):])); ok {
				if at > 0 { // the job had printed part of a line
					entries = append(entries, FromText(line[:at]))
				}
				entries = append(entries, e)
				continue
			}
		}
		entries = append(entries, FromText(line))
	}
	return entries
}
