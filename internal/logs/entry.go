// Package logs is the format of weir's logs: an entry, its text and JSON forms, and
// the writing and reading of a log's files. It is part of the engine and offered to no other program.
//
// A log file is JSON Lines. A line that is no entry, such as the Go runtime's
// report of a crash, is read as one with that message.
package logs

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Level is how much an entry matters. One that lies between two of these has the name of the lower.
type Level slog.Level

// The levels that have names.
const (
	Debug = Level(slog.LevelDebug)
	Info  = Level(slog.LevelInfo)
	Warn  = Level(slog.LevelWarn)
	Error = Level(slog.LevelError)
)

var levels = []Level{Debug, Info, Warn, Error}

func (l Level) String() string {
	switch {
	case l < Info:
		return "debug"
	case l < Warn:
		return "info"
	case l < Error:
		return "warn"
	}
	return "error"
}

// MarshalText returns the level's name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads a level's name, in either case.
func (l *Level) UnmarshalText(name []byte) error {
	for _, level := range levels {
		if strings.EqualFold(string(name), level.String()) {
			*l = level
			return nil
		}
	}
	return errors.New("must be debug, info, warn or error")
}

// prefixes mark a level in text.
var prefixes = map[Level]string{Debug: "debug: ", Warn: "warning: ", Error: "error: "}

// Entry is one thing that was logged. Scripts depend on its JSON.
type Entry struct {
	Time    time.Time                  `json:"time"`
	Level   Level                      `json:"level"`
	Message string                     `json:"message"`
	Fields  map[string]json.RawMessage `json:"fields,omitempty"`
	// Restoring is set if the entry is only the progress of a restore.
	Restoring *Restoring `json:"restoring,omitempty"`

	said string // the text that it was made from, if any
}

// Said returns an entry of this moment whose text is its message, with no mark of the level.
func Said(level Level, message string) Entry {
	return Entry{Time: time.Now().UTC(), Level: level, Message: message, said: message}
}

// FromText returns an entry of this moment, at the level that the text's first word gives.
func FromText(text string) Entry {
	e := Said(Info, text)
	if IsCrash(text) {
		e.Level = Error
	}
	for _, level := range levels {
		if rest, marked := strings.CutPrefix(text, prefixes[level]); marked && level > Info {
			e.Level = level
			e.Message = rest
		}
	}
	return e
}

// IsCrash reports whether a line is the first of the Go runtime's last words.
func IsCrash(line string) bool {
	return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
}

// Text returns the entry for people, without its time. It may hold any character.
func (e Entry) Text() string {
	if e.said != "" {
		return e.said
	}
	return prefixes[e.Level] + e.Body()
}

// Body returns the message, and then the fields as name=value.
func (e Entry) Body() string {
	var text strings.Builder
	text.WriteString(e.Message)
	for _, name := range slices.Sorted(maps.Keys(e.Fields)) {
		value := string(e.Fields[name])
		if word, err := strconv.Unquote(value); err == nil && word != "" && !strings.ContainsAny(value[1:len(value)-1], ` ="\`) {
			value = word
		}
		text.WriteString(" " + name + "=" + value)
	}
	return text.String()
}

// Encode writes entries as JSON Lines, in one write.
func Encode(out io.Writer, entries ...Entry) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, e := range entries {
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	_, err := out.Write(lines.Bytes())
	return err
}

func decode(line []byte) (e Entry, ok bool) {
	ok = json.Unmarshal(line, &e) == nil && !e.Time.IsZero() && bytes.Contains(line, []byte(`"message":`))
	return e, ok
}
