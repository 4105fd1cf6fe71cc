package timetext

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// commonTime is a fast path. It rewrites a common form of time as strict RFC 3339, which the time package parses
// without a layout.
func commonTime(text []byte) (t time.Time, ok bool) {
	const date, seconds = len(time.DateOnly), len(time.DateTime)
	var room [len(time.RFC3339Nano) + 1]byte
	if len(text) < seconds || len(text) >= len(room) || text[date] != 'T' && text[date] != ' ' {
		return t, false
	}
	strict := append(room[:0], text...)
	strict[date] = 'T'
	if !bytes.ContainsAny(text[seconds:], "Z+-") {
		strict = append(strict, 'Z')
	}
	err := t.UnmarshalText(strict)
	return t, err == nil
}

// order says whether a date that ends in its year begins with the day or with the month.
type order string

const (
	dayFirst   order = "day-first"
	monthFirst order = "month-first"
)

// These layouts are of dates whose parts have been joined by single spaces.
var (
	clearLayouts = []string{"2006 1 2", "2 Jan 2006", "Jan 2 2006", "2 January 2006", "January 2 2006", "2006 Jan 2"}
	orderLayouts = map[order][]string{
		dayFirst:   {"2 1 2006", "2 1 06", "2 Jan 06"},
		monthFirst: {"1 2 2006", "1 2 06", "Jan 2 06"},
	}
)

// wholeLayouts are of the times that dateClockZone cannot take apart.
var wholeLayouts = []string{"20060102T150405Z0700", "20060102T150405", time.ANSIC, time.RubyDate, "Mon Jan _2 15:04:05 UTC 2006"}

// longestDate bounds the work that one value can cause.
const longestDate = 100

var (
	dateClockZone = regexp.MustCompile(`^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? )?(\w+)[-/. ]+(\w+)[-/., ]+(\d+)` +
		`(?:(?:T|:|,? | AT )(\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)? ?([AP]M)? ?(.*))?$`)
	// A zone's name is ignored when it follows an offset. Alone, it is ambiguous.
	zoneOffset = regexp.MustCompile(`^(?:Z|UTC|GMT)?(?:([-+]\d\d)(?::?(\d\d))?(?: [A-Z]+| \(.*\))?)?$`)
	// Java writes a region after the offset.
	zoneRegion = regexp.MustCompile(`\[[^]]*\]$`)
)

// ParseDate reads a date in any form that can mean only one time.
func ParseDate(text string) (time.Time, error) { return Format{}.fromDate(text) }

func (f Format) fromDate(text string) (time.Time, error) {
	if len(text) > longestDate {
		return time.Time{}, notATime(text)
	}
	tidy := strings.Join(strings.Fields(strings.ToUpper(text)), " ")
	if parts := dateClockZone.FindStringSubmatch(tidy); parts != nil {
		if clock, ok := parseClock(parts[4], parts[5], parts[6], parts[7]); ok {
			day, err := f.parseDay(strings.Join(parts[1:4], " "), text)
			return time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), clock.Location()), err
		}
	}
	if t, ok := parseAny(wholeLayouts, tidy); ok {
		return t, nil
	}
	return time.Time{}, notATime(text)
}

// parseClock reads a time of day and its zone. Any part may be "".
func parseClock(hourMinute, second, halfOfDay, zone string) (time.Time, bool) {
	if zone != "" && zone[0] != '[' {
		zone = zoneRegion.ReplaceAllString(zone, "")
	}
	offset := zoneOffset.FindStringSubmatch(zone)
	if offset == nil {
		return time.Time{}, false
	}
	layout := "15:04:05-0700"
	if halfOfDay != "" {
		layout = "3:04:05PM-0700"
	}
	text := cmp.Or(hourMinute, "0:00") + cmp.Or(second, ":00") + halfOfDay + cmp.Or(offset[1], "+00") + cmp.Or(offset[2], "00")
	t, err := time.ParseInLocation(layout, text, time.UTC)
	return t, err == nil
}

// parseDay reads the date within text.
func (f Format) parseDay(date, text string) (time.Time, error) {
	if t, ok := parseAny(clearLayouts, date); ok {
		return t, nil
	}
	if f.order != "" {
		if t, ok := parseAny(orderLayouts[f.order], date); ok {
			return t, nil
		}
		return time.Time{}, fmt.Errorf("%q is not a %s date", text, f.order)
	}
	byDay, fitsDay := parseAny(orderLayouts[dayFirst], date)
	byMonth, fitsMonth := parseAny(orderLayouts[monthFirst], date)
	var formats []string
	if fitsDay {
		formats = append(formats, string(dayFirst))
	}
	if fitsMonth {
		formats = append(formats, string(monthFirst))
	}
	hasShortYear := date[len(date)-3] == ' '
	switch {
	case len(formats) == 0:
		return time.Time{}, notATime(text)
	case hasShortYear:
		return time.Time{}, unclear(fmt.Sprintf("%q is ambiguous: its year has two digits, and may come first or last", text), formats...)
	case !fitsMonth:
		return byDay, nil
	case !fitsDay, byDay.Equal(byMonth):
		return byMonth, nil
	}
	const long = "2 January"
	return time.Time{}, unclear(fmt.Sprintf("%q is ambiguous: it may be %s or %s", text, byDay.Format(long), byMonth.Format(long)), formats...)
}

func parseAny(layouts []string, text string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

func notATime(text string) error {
	return unclear(fmt.Sprintf("%.80q is not a time in a known form, such as 2024-05-01 10:00:00+02:00", text))
}
