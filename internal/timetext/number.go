package timetext

import (
	"fmt"
	"math/big"
	"strconv"
	"time"
)

// unit is a way to count time from an epoch.
type unit struct {
	name, description string
	length            time.Duration
	epoch             int64 // in Unix seconds
}

const day = 24 * time.Hour

var (
	seconds      = &unit{"seconds", "epoch seconds", time.Second, 0}
	milliseconds = &unit{"milliseconds", "epoch milliseconds", time.Millisecond, 0}
	microseconds = &unit{"microseconds", "epoch microseconds", time.Microsecond, 0}
	nanoseconds  = &unit{"nanoseconds", "epoch nanoseconds", time.Nanosecond, 0}
	// Spreadsheets count from 30 December 1899.
	days = &unit{"spreadsheet-days", "a spreadsheet's day number", day, -2_209_161_600}

	units = []*unit{seconds, milliseconds, microseconds, nanoseconds, days}
)

// A likely date is from 1990 to 2099. These are its bounds in Unix seconds.
const (
	likelyFrom  = 631_152_000
	likelyUntil = 4_102_444_800
)

func isLikely(t time.Time) bool { return likelyFrom <= t.Unix() && t.Unix() < likelyUntil }

// digitLayouts are the dates that look like numbers.
var digitLayouts = []string{"20060102", "200601021504", "20060102150405"}

// Milliseconds is a fast path for a whole number. If it reports false, the caller must use Parse.
func (f *Format) Milliseconds(n int64) (int64, bool) {
	switch f.unit {
	case nil:
		isSmall := n < 1990_01_01
		return n, f.layout == "" && (isSmall || likelyFrom*1000 <= n && n < likelyUntil*1000 || CheckMilliseconds(n) == nil)
	case seconds:
		return n * 1000, 0 <= n && n < likelyUntil
	case days:
		return 0, false
	}
	millis := n / int64(time.Millisecond/f.unit.length)
	return millis, 0 <= n && millis < likelyUntil*1000
}

// CheckMilliseconds fails if n is a likely date only when it is not read as epoch milliseconds.
func CheckMilliseconds(n int64) error {
	for _, u := range []*unit{seconds, microseconds, nanoseconds} {
		if second := n / int64(time.Second/u.length); likelyFrom <= second && second < likelyUntil {
			return otherUnit(strconv.FormatInt(n, 10), u.description, time.Unix(second, 0), u.name)
		}
	}
	for _, layout := range digitLayouts {
		date := n
		for range len(layout) - len("20060102") {
			date /= 10
		}
		if date < 1990_01_01 || date > 2099_12_31 {
			continue
		}
		text := strconv.FormatInt(n, 10)
		if t, err := time.Parse(layout, text); err == nil {
			return otherUnit(text, "a date in digits", t, layout)
		}
	}
	return nil
}

// CheckDayNumber fails if n may be a spreadsheet's number for a day from 2000 to 2039, and
// the format has no unit. Such a number is also a small count of milliseconds, so Parse takes it.
func (f *Format) CheckDayNumber(n int64) error {
	if f.name != "" || n < 36526 || n > 51135 {
		return nil
	}
	t, _ := days.time(big.NewRat(n, 1))
	return otherUnit(strconv.FormatInt(n, 10), days.description, t, days.name)
}

func otherUnit(text, description string, t time.Time, format string) error {
	return unclear(fmt.Sprintf("%s looks like %s (%s), not milliseconds", text, description, t.UTC().Format(time.DateTime)), format)
}

func (f Format) fromNumber(text string) (time.Time, error) {
	count, _ := new(big.Rat).SetString(text) // it has matched number
	if f.unit == nil {
		return fromUnstated(text, count)
	}
	t, ok := f.unit.time(count)
	if !ok || f.unit != milliseconds && (t.Year() < 0 || t.Year() > 9999) {
		return t, fmt.Errorf("%q is out of range for %s", text, f.unit.description)
	}
	return t, nil
}

// fromUnstated reads a number as milliseconds, unless it seems to be something else.
func fromUnstated(text string, count *big.Rat) (time.Time, error) {
	t, ok := milliseconds.time(count)
	switch {
	case !ok:
		return t, fmt.Errorf("%q is out of range for %s", text, milliseconds.description)
	case isLikely(t):
		return t, nil
	case count.IsInt():
		return t, CheckMilliseconds(t.UnixMilli())
	}
	for _, u := range units {
		if other, ok := u.time(count); ok && isLikely(other) {
			return t, otherUnit(text, u.description, other, u.name)
		}
	}
	return t, unclear(fmt.Sprintf("%q is not a whole number of milliseconds", text), seconds.name, milliseconds.name)
}

// time returns the moment so many units after the epoch, if an int64 of milliseconds can hold it.
func (u *unit) time(count *big.Rat) (time.Time, bool) {
	nanos := new(big.Int).Mul(count.Num(), big.NewInt(int64(u.length)))
	nanos.Div(nanos, count.Denom())
	millis, rest := nanos.DivMod(nanos, big.NewInt(int64(time.Millisecond)), new(big.Int))
	millis.Add(millis, big.NewInt(u.epoch*1000))
	t := time.UnixMilli(millis.Int64()).Add(time.Duration(rest.Int64())).UTC()
	if u == days {
		t = t.Round(time.Millisecond) // no decimal fraction of a day is exactly 8:00
	}
	return t, millis.IsInt64()
}
