package codec

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"testing"
)

type (
	priceV1 struct{ Euros string }
	priceV2 struct{ Euros int64 }
	priceV3 struct{ Cents int64 }
)

func migrationOf[Old, New any](t *testing.T, f func(Old) (New, error)) Migration {
	t.Helper()
	m, err := NewMigration(f, nil)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func parseEuros(p priceV1) (priceV2, error) {
	euros, err := strconv.ParseInt(p.Euros, 10, 64)
	return priceV2{euros}, err
}

func toCents(p priceV2) (priceV3, error) { return priceV3{100 * p.Euros}, nil }

func zero[Old, New any](Old) (value New, err error) { return value, nil }

func TestMigrationsChainAtAnyDepthAndRunOnce(t *testing.T) {
	both := []Migration{migrationOf(t, toCents), migrationOf(t, parseEuros)}
	const first, second = " is migrated from codec.priceV1 to codec.priceV2", " is migrated from codec.priceV2 to codec.priceV3"
	evolves(t, priceV1{"3"}, priceV3{300}, "the type"+first+"; the type"+second, both...)
	evolves(t, priceV2{3}, priceV3{300}, "the type"+second, both...)
	evolves(t, priceV3{3}, priceV3{3}, "", both...)
	evolves(t, struct{ Euros int8 }{3}, priceV3{300}, "field Euros widens from int8 to int64; the type"+second, both...)
	evolves(t, priceV2{3}, &priceV3{300}, "the type is now behind a pointer; the type"+second, both...)
	evolves(t, box[map[int][]*priceV2]{map[int][]*priceV2{1: {nil, {3}}}}, box[map[int][]*priceV3]{map[int][]*priceV3{1: {nil, {300}}}}, "field V[][]"+second, both...)

	// What the old type of one migration holds may itself have been migrated.
	type cart struct{ Items []priceV3 }
	count := migrationOf(t, func(c cart) (totals, error) { return totals{int64(len(c.Items)), c.Items[0].Cents}, nil })
	evolves(t, struct{ Items []priceV2 }{[]priceV2{{3}}}, totals{1, 300}, "field Items[]"+second+"; the type is migrated from codec.cart to codec.totals", append(both, count)...)
}

func TestAMigrationIsOnlyForItsOwnType(t *testing.T) {
	type fee struct{ Cents int64 }
	refuses[priceV2, fee](t, "field Euros is gone and field Cents is new, which looks like a rename; tag Cents with `weir:\"was=Euros\"` if it is one, or with `weir:\"new\"` if not; if the data takes another form, convert it with jobs.Migrate", migrationOf(t, toCents))
}

func TestAnExactMigrationComesBeforeAChangeThatNeedsNoCode(t *testing.T) {
	type average struct{ Count, Total, Mean int64 }
	mean := migrationOf(t, func(old totals) (average, error) { return average{old.Count, old.Total, old.Total / old.Count}, nil })
	evolves(t, totals{2, 6}, average{2, 6, 3}, "the type is migrated from codec.totals to codec.average", mean)
	evolves(t, struct{ Count, Mean, Total int64 }{2, 9, 6}, average{2, 6, 9}, "the type has its fields reordered", mean)
	wantError(t, failure[totals, average](t, totals{}, mean), "the migration from codec.totals to codec.average failed: panic: runtime error: integer divide by zero")
}

func TestRecursiveTypesAreMigrated(t *testing.T) {
	type words struct {
		N    string
		Next *words
	}
	var spell func(list) (words, error)
	spell = func(l list) (w words, err error) {
		w.N = fmt.Sprint(l.N)
		if l.Next != nil {
			w.Next = new(words)
			*w.Next, err = spell(*l.Next)
		}
		return w, err
	}
	stored := list{1, &list{2, nil}}
	want := words{"1", &words{N: "2"}}
	evolves(t, stored, want, "the type is migrated from codec.list to codec.words", migrationOf(t, spell))

	// An old type that points at the new one leaves the recursion to weir.
	type link struct {
		N    int64
		Next *words
	}
	each := migrationOf(t, func(l link) (words, error) { return words{fmt.Sprint(l.N), l.Next}, nil })
	evolves(t, stored, want, "field Next is migrated from codec.link to codec.words; the type is migrated from codec.link to codec.words", each)
}

func TestAMigrationFromAPointerDoesNotLeadToItself(t *testing.T) {
	unwrap := migrationOf(t, func(p *priceV2) (priceV2, error) { return *p, nil })
	evolves(t, &priceV2{3}, priceV2{3}, "the type is migrated from *struct{Euros int64} to codec.priceV2", unwrap)
	refuses[priceV1, priceV2](t, "field Euros was string and is now int64; add a migration, or keep the type", unwrap)
}

func TestAnOldMarshalerMayHaveBeenRenamed(t *testing.T) {
	evolves(t, netip.IPv6Loopback(), "::1", "the type is migrated from netip.Addr to string", migrationOf(t, func(a netip.Addr) (string, error) { return a.String(), nil }))
	evolves(t, color(7), 7, "the type is migrated from codec.folded to int", migrationOf(t, func(f folded) (int, error) { return strconv.Atoi(string(f[1:])) }))
}

func TestAFailingMigrationGivesItsError(t *testing.T) {
	err := failure[[]priceV1, []priceV3](t, []priceV1{{"1"}, {"one"}}, migrationOf(t, parseEuros), migrationOf(t, toCents))
	wantError(t, err, `the migration from codec.priceV1 to codec.priceV2 failed: strconv.ParseInt: parsing "one"`)
	if !errors.Is(err, strconv.ErrSyntax) {
		t.Errorf("%v does not wrap its cause", err)
	}
}

func TestMigrationsInDoubtAreRefused(t *testing.T) {
	type twin struct{ Euros int64 }
	refuses[priceV2, priceV3](t, "the type was struct{Euros int64}, which fits the migrations from codec.priceV2 to codec.priceV3 and from codec.twin to codec.priceV3 equally well; remove one",
		migrationOf(t, toCents), migrationOf(t, zero[twin, priceV3]))

	type noted struct {
		Count int64
		Note  string
	}
	refuses[struct{ Count int64 }, noted](t, "the type was struct{Count int64}, which is near both types of the migration from codec.totals to codec.noted; "+
		"remove that if the snapshot has been through it, or else add a migration from exactly what is stored", migrationOf(t, zero[totals, noted]))

	// A migration is no licence to lose a field that its old type lacks.
	refuses[struct{ Euros, Tax string }, priceV2](t, "field Euros was string and is now int64; add a migration, or keep the type", migrationOf(t, parseEuros))
}

func TestMigrationsThatASnapshotCouldNotShowAreRefused(t *testing.T) {
	type cents struct{ Euros int }
	_, err := NewMigration(zero[priceV2, cents], nil)
	wantError(t, err, "a snapshot could not show which of the two types it holds, so values would be migrated twice or never")
	_, err = NewMigration(zero[priceV3, cents], []Migration{migrationOf(t, toCents)})
	wantError(t, err, "a snapshot could not show which end of the chain from codec.priceV2 to codec.cents it holds")
	_, err = NewMigration[int, string](nil, nil)
	wantError(t, err, "its function is nil")

	back, err := NewMigration(func(p priceV3) (priceV2, error) { return priceV2{p.Cents / 100}, nil }, []Migration{migrationOf(t, toCents)})
	if err != nil {
		t.Fatal(err)
	}
	evolves(t, priceV3{300}, priceV2{3}, "the type is migrated from codec.priceV3 to codec.priceV2", migrationOf(t, toCents), back)
}
