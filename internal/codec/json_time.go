package codec

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// A moment is the fields of an encoded time. Unlike a time.Time, it does not depend on this host's time zones.
type moment struct {
	seconds, offset    int64
	nanos              uint64
	form               byte
	abbreviation, zone []byte
}

func (d *decoder) moment() (m moment) {
	m.seconds = d.varint(64)
	m.nanos = d.uvarint(32)
	if m.nanos >= uint64(time.Second) {
		d.fail(errRange)
	}
	if m.form = d.byteUpTo(zoneNamed); m.form != zoneUTC {
		m.offset = d.varint(64)
		m.abbreviation = d.string()
	}
	if m.form == zoneNamed {
		m.zone = d.string()
	}
	return m
}

func (m moment) appendEncoding(dst []byte) []byte {
	dst = append(binary.AppendUvarint(binary.AppendVarint(dst, m.seconds), m.nanos), m.form)
	if m.form != zoneUTC {
		dst = appendString(binary.AppendVarint(dst, m.offset), m.abbreviation)
	}
	if m.form == zoneNamed {
		dst = appendString(dst, m.zone)
	}
	return dst
}

// fitsRFC3339 reports whether its year has four digits and its offset is whole minutes.
func (m moment) fitsRFC3339() bool {
	const day, year0, year10000 = 86400, -62167219200, 253402300800
	return m.offset%60 == 0 && m.offset > -day && m.offset < day && m.seconds >= year0-m.offset && m.seconds < year10000-m.offset
}

func (m moment) appendRFC3339(dst []byte) []byte {
	t := time.Unix(m.seconds, int64(m.nanos)).UTC()
	if m.offset != 0 {
		t = t.In(time.FixedZone("", int(m.offset)))
	}
	return append(t.AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
}

func (m moment) appendJSON(dst []byte) []byte {
	switch {
	case !m.fitsRFC3339():
		dst = AppendInt64(append(dst, `{"seconds":`...), m.seconds)
		dst = strconv.AppendUint(append(dst, `,"nanos":`...), m.nanos, 10)
		if m.form != zoneUTC {
			dst = AppendInt64(append(dst, `,"offset":`...), m.offset)
		}
	case m.form == zoneUTC, m.form == zoneFixed && m.offset != 0 && len(m.abbreviation) == 0:
		return m.appendRFC3339(dst)
	default:
		dst = m.appendRFC3339(append(dst, `{"time":`...))
	}
	if m.form != zoneUTC {
		dst = AppendText(append(dst, `,"abbreviation":`...), m.abbreviation)
	}
	switch m.form {
	case zoneLocal:
		dst = append(dst, `,"local":true`...)
	case zoneNamed:
		dst = AppendText(append(dst, `,"zone":`...), m.zone)
	}
	return append(dst, '}')
}

// belowNanoseconds matches the digits that time.Parse would drop.
var belowNanoseconds = regexp.MustCompile(`[.,]\d{9}0*[1-9]`)

func (l Literal) rfc3339() (m moment, err error) {
	const wanted = `a time such as "2024-05-06T07:08:09.5Z" or "2024-05-06T09:08:09+02:00"`
	if !l.IsString() {
		return m, l.isNot(wanted)
	}
	t, err := time.Parse(time.RFC3339, string(l.Text()))
	if err != nil {
		return m, l.isNot(wanted)
	}
	if len(l) > len(`"2006-01-02T15:04:05.999999999Z"`) && belowNanoseconds.Match(l.Text()) {
		return m, fmt.Errorf("%s is finer than a nanosecond", l)
	}
	_, offset := t.Zone()
	m = (moment{seconds: t.Unix(), nanos: uint64(t.Nanosecond()), offset: int64(offset)})
	if offset != 0 {
		m.form = zoneFixed
	}
	return m, nil
}

func (l Literal) moment() (m moment, err error) {
	if !l.IsObject() {
		return l.rfc3339()
	}
	var parts [7]Literal
	if err := l.pick([]string{"time", "seconds", "nanos", "offset", "abbreviation", "local", "zone"}, parts[:]); err != nil {
		return m, err
	}
	text, seconds, nanos, offset, abbreviation, local, zone := parts[0], parts[1], parts[2], parts[3], parts[4], parts[5], parts[6]
	switch {
	case text != nil && (seconds != nil || nanos != nil || offset != nil):
		return m, errors.New(`a time has either "time", or "seconds" and "nanos"`)
	case local != nil && (zone != nil || string(local) != "true"):
		return m, errors.New(`a time has "local":true, or "zone", or neither`)
	}
	zoned := offset != nil || abbreviation != nil || local != nil || zone != nil
	if seconds == nil {
		m, err = text.rfc3339()
		err = Within(".time", err)
	} else {
		m, err = countedMoment(seconds, nanos, offset, zoned)
	}
	if err != nil || !zoned {
		return m, err
	}
	m.form = zoneFixed
	if m.abbreviation, err = abbreviation.TextOrBytes(); err != nil {
		return m, Within(".abbreviation", err)
	}
	if local != nil {
		m.form = zoneLocal
	} else if zone != nil {
		m.form = zoneNamed
		m.zone, err = zone.TextOrBytes()
	}
	return m, Within(".zone", err)
}

func countedMoment(seconds, nanos, offset Literal, zoned bool) (moment, error) {
	if !zoned {
		offset = Literal("0")
	}
	s, badSeconds := seconds.Integer(Int64)
	o, badOffset := offset.Integer(Int64)
	n, badNanos := nanos.Integer(Uint32)
	if n >= uint64(time.Second) {
		badNanos = errors.New("it is a second or more")
	}
	return moment{seconds: int64(s), nanos: n, offset: int64(o)}, cmp.Or(Within(".seconds", badSeconds), Within(".nanos", badNanos), Within(".offset", badOffset))
}
