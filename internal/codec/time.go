package codec

import (
	"encoding/binary"
	"io/fs"
	"sync"
	"time"
)

const (
	zoneUTC = iota
	zoneFixed
	zoneLocal
	zoneNamed
)

const (
	maxZoneName    = 255
	maxCachedZones = 4096
	// maxZoneMisses limits the file system searches that one damaged value can cause. After that, its times with
	// unknown zones just keep their offsets.
	maxZoneMisses = 16
)

func appendTime(dst []byte, t time.Time) []byte {
	dst = binary.AppendVarint(dst, t.Unix())
	dst = binary.AppendUvarint(dst, uint64(t.Nanosecond()))
	loc := t.Location()
	if loc == time.UTC {
		return append(dst, zoneUTC)
	}
	abbreviation, offset := t.Zone()
	form := byte(zoneNamed)
	if loc == time.Local {
		form = zoneLocal
	} else if loc.String() == abbreviation {
		// FixedZone("CET", 3600) must not come back as the CET that has daylight saving time.
		if start, end := t.ZoneBounds(); start.IsZero() && end.IsZero() {
			form = zoneFixed
		}
	}
	dst = appendString(binary.AppendVarint(append(dst, form), int64(offset)), abbreviation)
	if form == zoneNamed {
		dst = appendString(dst, loc.String())
	}
	return dst
}

// time reads a time. It gets its zone back if this host has that zone and
// agrees on the offset; otherwise it keeps the offset, and so its clock reading.
func (d *decoder) time() time.Time {
	seconds := d.varint(64)
	nanos := d.uvarint(32)
	if nanos >= uint64(time.Second) {
		d.fail(errRange)
	}
	t := time.Unix(seconds, int64(nanos))
	form := d.byteUpTo(zoneNamed)
	if form == zoneUTC {
		return t.UTC()
	}
	from := d.src
	offset := int(d.varint(64))
	abbreviation := d.string()
	if d.err != nil {
		return time.Time{}
	}
	fixed := from[:len(from)-len(d.src)]

	var loc *time.Location
	switch form {
	case zoneLocal:
		loc = time.Local
	case zoneNamed:
		loc = d.loadZone(d.string())
	}
	if loc != nil {
		if _, here := t.In(loc).Zone(); here == offset {
			return t.In(loc)
		}
	}
	loc, ok := fixedZones.get(fixed)
	if !ok {
		loc = time.FixedZone(string(abbreviation), offset)
		fixedZones.put(fixed, loc)
	}
	return t.In(loc)
}

// loadZone returns the zone with that name, or nil.
func (d *decoder) loadZone(name []byte) *time.Location {
	loc, ok := namedZones.get(name)
	if ok || d.zoneMisses >= maxZoneMisses || len(name) > maxZoneName || !fs.ValidPath(string(name)) {
		return loc
	}
	loc, err := time.LoadLocation(string(name))
	if err != nil {
		d.zoneMisses++
	}
	namedZones.put(name, loc)
	return loc
}

// A zoneCache lets decoded times share their zones. It starts over when full.
type zoneCache struct {
	mu    sync.RWMutex
	zones map[string]*time.Location
}

var namedZones, fixedZones zoneCache

func (c *zoneCache) get(key []byte) (*time.Location, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	loc, ok := c.zones[string(key)]
	return loc, ok
}

func (c *zoneCache) put(key []byte, loc *time.Location) {
	if len(key) > maxZoneName {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.zones == nil || len(c.zones) >= maxCachedZones {
		c.zones = map[string]*time.Location{}
	}
	c.zones[string(key)] = loc
}
