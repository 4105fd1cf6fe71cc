package codec

import (
	"bytes"
	"fmt"
	"math"
	"testing"
	"time"
)

func TestTimesKeepTheirInstantOverTheWholeRange(t *testing.T) {
	for _, v := range []time.Time{
		{}, time.Unix(math.MaxInt64-year1ToUnix, 999999999).UTC(), time.Unix(math.MinInt64, 0).UTC(),
		time.Date(-5000, 1, 1, 0, 0, 0, 1, time.UTC), time.Now().Round(0),
	} {
		if got := roundTrip(t, v); got != v { //nolint:staticcheck // even the representation must match
			t.Errorf("got %v, want %v", got, v)
		}
	}
}

func TestZonesKeepTheirRules(t *testing.T) {
	for _, loc := range []*time.Location{zone(t, "Europe/Berlin"), zone(t, "CET"), time.FixedZone("CET", 3600), zone(t, "Etc/GMT+5")} {
		winter := time.Date(2024, 1, 15, 12, 0, 0, 0, loc)
		if got, want := roundTrip(t, winter).AddDate(0, 6, 0), winter.AddDate(0, 6, 0); !same(got, want) {
			t.Errorf("%s: half a year later is %v, want %v", loc, got, want)
		}
	}
}

func wantReading(t *testing.T, b []byte, want time.Time) {
	t.Helper()
	var got time.Time
	if err := codecOf[time.Time](t).Decode(b, &got); err != nil || got.String() != want.String() {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}

func TestTimeKeepsItsClockReadingOnAnotherHost(t *testing.T) {
	c := codecOf[time.Time](t)
	v := time.Unix(1e9, 0).In(zone(t, "Asia/Tokyo"))
	for _, name := range []string{"Asia/Nokyo", "Asia/Dubai", "../a/Tokyo"} {
		wantReading(t, bytes.Replace(encode(t, c, &v), []byte("Asia/Tokyo"), []byte(name), 1), v)
	}

	setLocal(t, v.Location())
	b := encode(t, c, &v)
	setLocal(t, zone(t, "America/New_York"))
	wantReading(t, b, v)
}

func TestUnknownZonesCostBoundedWork(t *testing.T) {
	var d decoder
	for i := range 2 * maxCachedZones {
		d.loadZone(fmt.Appendf(nil, "Nowhere/%d/%d", time.Now().UnixNano(), i))
		fixedZones.put(fmt.Append(nil, i), time.UTC)
	}
	if d.zoneMisses != maxZoneMisses || len(fixedZones.zones) > maxCachedZones {
		t.Errorf("%d searches, and %d zones are cached", d.zoneMisses, len(fixedZones.zones))
	}
	clear(fixedZones.zones)
}
