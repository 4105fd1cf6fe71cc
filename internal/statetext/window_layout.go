package statetext

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir-io/weir/internal/codec"
)

// windowKind says how package operator lays out a state of the kind WINDOWS. A part has the type of its window's value.
type windowKind uint8

const (
	// numberedWindows are tumbling or sliding. Each has a subkey, and a value with Acc.
	numberedWindows windowKind = iota
	// countWindows have one value to a key, with Count and Acc.
	countWindows
	// sessionWindows have a slice to a key, whose elements have First, Last and Acc. A part has one element.
	sessionWindows
	// intervalJoin has one value to a key, with the slices Left and Right, whose elements have Time. A part fills one of them.
	intervalJoin
)

var joinSides = [2]string{"Left", "Right"}

// windowSetting is what the setting of a state says about its windows.
type windowSetting struct {
	kind windowKind
	// size is that of a count window.
	size int64
	// lifetimes say how many milliseconds after its time a record of each of the joinSides expires.
	lifetimes [2]int64
}

func parseWindowSetting(setting string) windowSetting {
	var size int64
	if _, err := fmt.Sscanf(setting, "windows of %d records", &size); err == nil {
		return windowSetting{kind: countWindows, size: size}
	}
	if strings.HasPrefix(setting, "sessions ") {
		return windowSetting{kind: sessionWindows}
	}
	from, to, _ := strings.Cut(strings.TrimPrefix(setting, "an interval from "), " to ")
	lower, lowerErr := time.ParseDuration(from)
	upper, upperErr := time.ParseDuration(to)
	if lowerErr == nil && upperErr == nil {
		return windowSetting{kind: intervalJoin, lifetimes: [2]int64{upper.Milliseconds(), -lower.Milliseconds()}}
	}
	return windowSetting{kind: numberedWindows}
}

// span is the first and the last millisecond of a session.
type span struct{ first, last int64 }

func spansOf(sessions []codec.Raw) []span {
	spans := make([]span, len(sessions))
	for i, session := range sessions {
		spans[i] = span{session.Field("First").Int64(), session.Field("Last").Int64()}
	}
	return spans
}

// sessionAt returns the index of the session that includes a time. A part belongs to the one that includes its Last.
func sessionAt(spans []span, time int64) (index int, found bool) {
	return slices.BinarySearchFunc(spans, time, func(s span, time int64) int {
		switch {
		case s.last < time:
			return -1
		case s.first > time:
			return 1
		}
		return 0
	})
}

func timeOf(record codec.Raw) int64 { return record.Field("Time").Int64() }
