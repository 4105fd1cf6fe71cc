package codec

import (
	"math/big"
	"net"
	"net/netip"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func refusal[T any]() error {
	_, err := For[T]()
	return err
}

func roundTrip[T any](t *testing.T, v T) (back T) {
	t.Helper()
	c := codecOf[T](t)
	if err := c.Decode(encode(t, c, &v), &back); err != nil {
		t.Fatal(err)
	}
	return back
}

type writeOnly int

func (writeOnly) MarshalText() ([]byte, error) { return nil, nil }

func TestUnstorableTypesAreRefusedByPath(t *testing.T) {
	type line struct{ Done chan bool }
	wantError(t, refusal[struct{ Orders []map[string]*line }](), "field Orders[][].Done is a channel", `weir:"-"`)
	wantError(t, refusal[struct{ In struct{ n int } }](), "field In.n is unexported; export it")
	wantError(t, refusal[[]any](), "each element is an interface", "concrete type")
	wantError(t, refusal[error](), "the type is an interface")
	wantError(t, refusal[struct{ F func() }](), "field F is a function")
	wantError(t, refusal[struct{ P uintptr }](), "field P is an address")
	wantError(t, refusal[struct{ P unsafe.Pointer }](), "field P is an address")
	wantError(t, refusal[struct{ sync.Mutex }](), "field Mutex.", "unexported")
	wantError(t, refusal[struct{ W *writeOnly }](), "field W is a marshaler with no UnmarshalText")
	wantError(t, refusal[map[*int]int](), "each map key is a pointer")
	wantError(t, refusal[struct{ M map[[1]time.Time]int }](), "field M[key][] is a time", "UnixNano")
	wantError(t, refusal[map[struct {
		A int `weir:"-"`
	}]int](), "[key].A is skipped")
}

func TestUnknownTagsAreRefused(t *testing.T) {
	for _, tag := range []reflect.StructTag{`weir:"skip"`, `weir:""`, `weir:"-,"`, `weir:-`, `json:"a" weir: "-"`} {
		_, _, err := compile(reflect.StructOf([]reflect.StructField{{Name: "A", Type: reflect.TypeFor[int](), Tag: tag}}))
		wantError(t, err, "field A has the unknown tag")
	}
}

func TestOverlyNestedTypeIsRefused(t *testing.T) {
	typ := reflect.TypeFor[int]()
	for range maxSchemaDepth - 1 {
		typ = reflect.SliceOf(typ)
	}
	if _, schema, err := compile(typ); err != nil || schema.Validate() != nil {
		t.Fatalf("a type at the limit is refused: %v", err)
	}
	_, _, err := compile(reflect.SliceOf(typ))
	wantError(t, err, "more than 100 levels")
}

func TestEmbeddedMarshalerDoesNotHideOtherFields(t *testing.T) {
	type stamped struct {
		time.Time
		N int
	}
	type nested struct {
		stamped
		*big.Int
		S string
	}
	v := nested{stamped{time.Unix(5, 0).UTC(), 7}, big.NewInt(9), "s"}
	if got := roundTrip(t, v.stamped); got != v.stamped {
		t.Errorf("got %#v", got)
	}
	if got := roundTrip(t, v); got.stamped != v.stamped || got.Int64() != 9 || got.S != "s" {
		t.Errorf("got %#v", got)
	}
	wantError(t, refusal[struct {
		netip.Addr
		port int
	}](), "field port is unexported", "embedded marshaler a field name")
}

func TestLibraryTypesSurvive(t *testing.T) {
	type stamp time.Time
	type record struct {
		Link   *url.URL
		IP     net.IP
		Prefix netip.Prefix
		Ratio  big.Rat
		Colors []color
		Wait   time.Duration
		At     stamp
		_      [0]func()
	}
	v := record{
		Link: &url.URL{Scheme: "https", Host: "example.com", Path: "/a"}, IP: net.ParseIP("192.0.2.1"),
		Prefix: netip.MustParsePrefix("192.0.2.0/24"), Ratio: *big.NewRat(2, 3), Colors: []color{1, 200},
		Wait: time.Hour, At: stamp(time.Unix(9, 1).UTC()),
	}
	if got := roundTrip(t, v); !reflect.DeepEqual(got, v) {
		t.Errorf("got %+v, want %+v", got, v)
	}
	const want = "struct{Link *binary(url.URL); IP text(net.IP); Prefix binary(netip.Prefix); Ratio text(big.Rat); " +
		"Colors []text(codec.color); Wait int64; At time.Time}"
	if got := codecOf[record](t).Schema().String(); got != want {
		t.Errorf("the schema is %s", got)
	}
}

func wantTraits[T any](t *testing.T, plain, fixed bool) {
	t.Helper()
	if c := codecOf[T](t); c.Plain() != plain || c.Fixed() != fixed {
		t.Errorf("%s: Plain %v and Fixed %v, want %v and %v", reflect.TypeFor[T](), c.Plain(), c.Fixed(), plain, fixed)
	}
}

func TestPlainAndFixed(t *testing.T) {
	wantTraits[totals](t, true, true)
	wantTraits[[108]byte](t, true, true)
	wantTraits[color](t, true, true)
	wantTraits[[2]string](t, true, false)
	wantTraits[time.Time](t, true, false)
	wantTraits[netip.AddrPort](t, true, false)
	wantTraits[big.Int](t, false, false)
	wantTraits[[]byte](t, false, false)
	wantTraits[list](t, false, false)
	wantTraits[cached](t, false, false)
}
