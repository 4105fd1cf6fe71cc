package codec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

// A Migration is a job's function from an old type to a newer one. It applies wherever the job has the newer type and
// the snapshot has the old type's schema.
type Migration struct {
	From, To *Schema
	apply    func(from, to unsafe.Pointer) error // nil unless it was made by NewMigration
}

// NewMigration returns the Migration for a function, and checks it against the job's other migrations.
func NewMigration[Old, New any](f func(Old) (New, error), others []Migration) (Migration, error) {
	if f == nil {
		return Migration{}, errors.New("its function is nil")
	}
	from, errOld := For[Old]()
	to, errNew := For[New]()
	if err := cmp.Or(errOld, errNew); err != nil {
		return Migration{}, err
	}
	m := Migration{From: from.schema, To: to.schema, apply: func(from, to unsafe.Pointer) (err error) {
		defer recoverError(&err)
		*(*New)(to), err = f(*(*Old)(from))
		return err
	}}
	if alike(m.From, m.To) {
		return m, errors.New("a snapshot could not show which of the two types it holds" + tellApart)
	}
	return m, checkChains(prepare(append(slices.Clip(others), m)))
}

const tellApart = ", so values would be migrated twice or never; give the newer type another field name, or its marshaler a higher version"

// alike reports whether a snapshot of one type could be mistaken for a snapshot of the other.
func alike(older, newer *Schema) bool {
	p := planner{conversions: map[[2]*shape]*conversion{}}
	changes, err := p.conversion(shapeOf(newer), resolve(older, nil, true), "").allChanges()
	return err == nil && len(changes) == 0 || needsNoConversion(shapeOf(older), shapeOf(newer))
}

// checkChains returns an error if a chain of migrations leads from a type to a different type that is stored alike. A
// chain may lead back to the very same type, which lets a job be rolled back.
func checkChains(migrations []*migration) error {
	for _, first := range migrations {
		for reached, i := []*migration{first}, 0; i < len(reached); i++ {
			last := reached[i]
			if !sameType(first.from, last.to) && alike(first.From, last.To) {
				return fmt.Errorf("a snapshot could not show which end of the chain %s it holds%s", Migration{From: first.From, To: last.To}, tellApart)
			}
			for _, next := range migrations {
				if sameType(last.to, next.from) && !slices.Contains(reached, next) {
					reached = append(reached, next)
				}
			}
		}
	}
	return nil
}

func (m Migration) String() string {
	return fmt.Sprintf("from %s to %s", cmp.Or(m.From.Name, m.From.String()), cmp.Or(m.To.Name, m.To.String()))
}

type migration struct {
	Migration
	from, to *shape
}

func prepare(migrations []Migration) (prepared []*migration) {
	for _, m := range migrations {
		prepared = append(prepared, &migration{m, resolve(m.From, nil, true), shapeOf(m.To)})
	}
	return prepared
}

// A candidate is a possible conversion, with its cost.
type candidate struct {
	*conversion
	changes, migrations int
	losesData           bool
}

func costOf(r *conversion) (c candidate, ok bool) {
	changes, err := r.allChanges()
	c.conversion = r
	for _, change := range changes {
		c.losesData = c.losesData || change.LosesData
		if change.migration {
			c.migrations++
		} else {
			c.changes++
		}
	}
	return c, err == nil
}

// choose picks between the direct conversion and those that end in a migration. chain lists the migrations that will
// follow, to prevent loops.
//
// A migration whose old type is exactly the stored one wins. One whose old type is only similar must lose no field, and
// is used only if there is no direct conversion. An ambiguous choice is an error.
func (p *planner) choose(was, now *shape, at path, chain []*migration) *conversion {
	if needsNoConversion(was, now) {
		return &conversion{was: was}
	}
	var candidates []candidate
	for _, m := range p.migrations {
		if slices.Contains(chain, m) || !sameType(m.to, now) {
			continue
		}
		r := &conversion{action: migrated, was: was, migration: m, next: []*conversion{p.choose(was, m.from, at, append(chain, m))}}
		r.note(at, "is migrated %s", m).migration = true
		if c, ok := costOf(r); ok && !c.losesData {
			candidates = append(candidates, c)
		}
	}
	direct := p.direct(was, now, at, chain)
	if len(candidates) == 0 {
		return direct
	}
	byCost := func(a, b candidate) int { return cmp.Or(a.changes-b.changes, a.migrations-b.migrations) }
	slices.SortFunc(candidates, byCost)
	best := candidates[0]
	switch plain, possible := costOf(direct); {
	case possible && plain.changes < best.changes:
		return direct
	case possible && best.changes > 0:
		return &conversion{err: fmt.Errorf("%s was %s, which is near both types of the migration %s; "+
			"remove that if the snapshot has been through it, or else add a migration from exactly what is stored",
			at, was.Schema, best.migration)}
	case len(candidates) > 1 && byCost(best, candidates[1]) == 0:
		return &conversion{err: fmt.Errorf("%s was %s, which fits the migrations %s and %s equally well; remove one", at, was.Schema, best.migration, candidates[1].migration)}
	}
	return best.conversion
}
