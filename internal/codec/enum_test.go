package codec

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

type (
	status   int
	inserted int
	appended int
	removed  int
	renamed  int
	declared int
	shouted  int
	widerOne uint64
	small    uint8
	reversed uint8
)

func (s status) String() string   { return []string{"placed", "shipped"}[s] }
func (s inserted) String() string { return []string{"placed", "cancelled", "shipped"}[s] }
func (s appended) String() string { return []string{"placed", "shipped", "returned"}[s] }
func (s removed) String() string  { return []string{"shipped"}[s] }
func (s renamed) String() string  { return []string{"placed", "sent"}[s] }
func (s declared) String() string { return renamed(s).String() }
func (s shouted) String() string  { return strings.ToUpper(status(s).String()) }
func (s widerOne) String() string { return inserted(s).String() }
func (s small) String() string    { return status(s).String() }
func (s *reversed) String() string {
	return []string{"shipped", "placed"}[*s]
}

func (s declared) Formerly() []string { return map[declared][]string{1: {"shipped"}}[s] }

func nameOr(names map[int]string, value int, fallback string) string {
	if name, ok := names[value]; ok {
		return name
	}
	return strings.ReplaceAll(fallback, "#", fmt.Sprint(value))
}

type (
	sparse      int32
	sparseMoved int32
	hexadecimal uint16
	defaulted   int
	defaultedUp int
)

func (s sparse) String() string {
	return nameOr(map[int]string{-7: "lost", 1: "v1", 404: "missing", 20001: "first", 20002: "second", 1 << 20: "huge"}, int(s), "sparse(#)")
}

func (s sparseMoved) String() string {
	return nameOr(map[int]string{-8: "lost", 1: "v1", 404: "missing", 20001: "second", 20002: "first", 1 << 20: "huge"}, int(s), "moved(#)")
}

func (h hexadecimal) String() string {
	return nameOr(map[int]string{10: "ten"}, int(h), fmt.Sprintf("code 0x%04X", uint16(h)))
}

func (d defaulted) String() string { return nameOr(map[int]string{1: "placed"}, int(d), "other") }
func (d defaultedUp) String() string {
	return nameOr(map[int]string{1: "placed", 2: "shipped"}, int(d), "other")
}

func joinBits(value uint64, names ...string) string {
	var set []string
	for bit, name := range names {
		if value&(1<<bit) != 0 && name != "" {
			set = append(set, name)
		}
	}
	return "[" + strings.Join(set, " ") + "]"
}

type (
	rights      uint32
	moreRights  uint32
	singleBits  int
	shiftedBits int
)

func (r rights) String() string     { return joinBits(uint64(r), "", "read", "write", "run") }
func (r moreRights) String() string { return joinBits(uint64(r), "", "read", "list", "write", "run") }
func (b singleBits) String() string {
	return nameOr(map[int]string{1: "A", 2: "B", 4: "C"}, int(b), "Bits(#)")
}

func (b shiftedBits) String() string {
	return nameOr(map[int]string{1: "New", 2: "A", 4: "B", 8: "C"}, int(b), "Bits(#)")
}

type (
	cents   int64
	percent uint8
	size    int64
	stars   int
	timeout time.Duration
	letter  byte
)

func (c cents) String() string   { return fmt.Sprintf("$%d.%02d", c/100, c%100) }
func (p percent) String() string { return fmt.Sprintf("%d%%", uint8(p)) }
func (s size) String() string    { return fmt.Sprintf("%.1f KiB", float64(s)/1024) }
func (s stars) String() string   { return strings.Repeat("x", int(s)) }
func (t timeout) String() string { return time.Duration(t).String() }
func (l letter) String() string  { return string(rune(l)) }

func constantsOf[T any](t *testing.T) string {
	e := schemaOf[T](t).Enum()
	if e == nil {
		return "none"
	}
	var listed []string
	for _, c := range e.Constants {
		listed = append(listed, fmt.Sprint(c.Value, "=", c.Name))
	}
	return strings.TrimSpace(strings.Join(listed, " ") + " " + e.DefaultName)
}

func TestConstantsAreFoundThroughString(t *testing.T) {
	for i, c := range [][2]string{
		{constantsOf[status](t), "0=placed 1=shipped"},
		{constantsOf[reversed](t), "0=shipped 1=placed"},
		{constantsOf[[]small](t), "0=placed 1=shipped"},
		{constantsOf[sparse](t), "-7=lost 1=v1 404=missing 20001=first 20002=second 1048576=huge"},
		{constantsOf[hexadecimal](t), "10=ten"},
		{constantsOf[defaulted](t), "1=placed other"},
		{constantsOf[rights](t), "2=[read] 4=[write] 8=[run]"},
		{constantsOf[singleBits](t), "1=A 2=B 4=C"},
		{constantsOf[time.Weekday](t), "0=Sunday 1=Monday 2=Tuesday 3=Wednesday 4=Thursday 5=Friday 6=Saturday"},
		{constantsOf[time.Duration](t), "none"},
		{constantsOf[timeout](t), "none"},
		{constantsOf[cents](t), "none"},
		{constantsOf[percent](t), "none"},
		{constantsOf[size](t), "none"},
		{constantsOf[stars](t), "none"},
		{constantsOf[letter](t), "none"},
	} {
		if c[0] != c[1] {
			t.Errorf("type %d: got %.200s, want %s", i, c[0], c[1])
		}
	}
}

type lateNamed int

var lateNames map[lateNamed]string

func (l lateNamed) String() string { return lateNames[l] }

func TestConstantsAreFoundAfterPackageVariablesAreSet(t *testing.T) {
	schemaOf[lateNamed](t)
	lateNames = map[lateNamed]string{3: "three"}
	if got := constantsOf[lateNamed](t); got != "3=three" {
		t.Fatalf("got %s", got)
	}
}

func TestValuesOfAnEnumFollowTheirNames(t *testing.T) {
	const shipped = `has "shipped" renumbered from 1 to 2`
	evolves(t, status(1), inserted(2), "the type "+shipped)
	evolves(t, status(1), appended(1), "")
	evolves(t, status(1), shouted(1), "")
	evolves(t, status(1), declared(1), "")
	evolves(t, status(1), 1, "")
	evolves(t, 1, inserted(1), "")
	evolves(t, small(1), widerOne(2), "the type widens from uint8 to uint64; the type "+shipped)
	evolves(t, status(1), new(inserted(2)), "the type is now behind a pointer; the type "+shipped)
	evolves(t, map[status]int{0: 5, 1: 6}, map[inserted]int{0: 5, 2: 6}, "each map key "+shipped)
	evolves(t, map[[1]status]int{{1}: 6}, map[[1]inserted]int{{2}: 6}, "element [key][] "+shipped)
	evolves(t, []small{0, 1, 1}, []reversed{1, 0, 0}, `the type has "placed" renumbered from 0 to 1; the type has "shipped" renumbered from 1 to 0`)
	evolves(t, appended(1), status(1), `the type no longer has "returned", so the restore is refused if an entry holds it`)
	evolves(t, [3]sparse{-7, 404, 20002}, [3]sparseMoved{-8, 404, 20001}, `each element has "lost" renumbered from -7 to -8; `+
		`each element has "first" renumbered from 20001 to 20002; each element has "second" renumbered from 20002 to 20001`)
	evolves(t, [2]defaulted{0, 1}, [2]defaultedUp{0, 1}, `each element has the new constant "shipped"`)
	evolves(t, [2]rights{0, 2 | 8}, [2]moreRights{0, 2 | 16}, `each element has "[write]" renumbered from 4 to 8; each element has "[run]" renumbered from 8 to 16`)
	evolves(t, singleBits(1|4), shiftedBits(2|8),
		`the type has "A" renumbered from 1 to 2; the type has "B" renumbered from 2 to 4; the type has "C" renumbered from 4 to 8`)
}

func TestAValueThatCannotFollowItsNameRefusesTheRestore(t *testing.T) {
	for want, err := range map[string]error{
		`it holds "placed", which is no longer the name of one value of codec.removed`:  failure[status, removed](t, 0),
		`it holds "shipped", which is no longer the name of one value of codec.renamed`: failure[status, renamed](t, 1),
		`it holds "[list]", which`:        failure[moreRights, rights](t, 2|4),
		"it holds 2, which had no name":   failure[status, inserted](t, 2),
		"it holds 999, which had no name": failure[sparse, sparseMoved](t, 999),
		"codec.defaultedUp have changed":  failure[defaulted, defaultedUp](t, 2),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAMigrationOfAnEnumComesBeforeItsNames(t *testing.T) {
	m, err := NewMigration(func(status) (inserted, error) { return 1, nil }, nil)
	if err != nil {
		t.Fatal(err)
	}
	evolves(t, status(1), inserted(1), "the type is migrated from codec.status to codec.inserted", m)
	evolves(t, inserted(2), inserted(2), "", m)
	if _, err := NewMigration(func(status) (appended, error) { return 0, nil }, nil); err == nil {
		t.Error("a migration that would never run is accepted")
	}
}

func TestAnEnumStoredWithoutNamesRestoresByNumber(t *testing.T) {
	if e, err := Evolve(&Schema{Kind: Int64, Name: "codec.status"}, schemaOf[inserted](t), nil); e != nil || err != nil {
		t.Fatalf("got %s", verdict(e, err))
	}
}

func TestAChangeOfUnitNeedsAMigration(t *testing.T) {
	const wayOut = ", which may change what its values mean; convert them with jobs.Migrate, or keep the type"
	refuses[int32, time.Duration](t, "the type was int32 (in any unit) and is now time.Duration (nanoseconds)"+wayOut)
	refuses[[]time.Duration, []int](t, "each element was time.Duration (nanoseconds) and is now int (in any unit)"+wayOut)
	if d := Difference(&Schema{Kind: Int64, Name: "jobs.Time"}, schemaOf[time.Duration](t)); !strings.Contains(d, "milliseconds since the epoch") {
		t.Errorf("a time and a duration differ in %q", d)
	}
	evolves(t, time.Second, timeout(time.Second), "")
	m, err := NewMigration(func(seconds int64) (time.Duration, error) { return time.Duration(seconds) * time.Second, nil }, nil)
	if err != nil {
		t.Fatal(err)
	}
	evolves(t, int64(60), time.Minute, "the type is migrated from int64 to time.Duration", m)
	evolves(t, time.Minute, time.Minute, "", m)
}
