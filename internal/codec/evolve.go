package codec

import (
	"errors"
	"fmt"
	"slices"
)

// A Change is one difference between a stored type and the type that reads it.
type Change struct {
	// Path is the place, as in Orders[].Total, and Text what becomes of it, as in "is removed".
	Path, Text string
	LosesData  bool
	// Declaration is set for a loss that the job's code has not asked for. It says how the code would, as in "reserving its number".
	Declaration string
	// Part follows Path in the name of that loss, if it is not the whole field.
	Part string

	migration      bool
	removed, added string // the name of a field that the job has not said more of
}

func (c Change) String() string { return path(c.Path).String() + " " + c.Text }

// An Evolution is how values that were stored under one schema become values of another.
type Evolution struct {
	Changes []Change
	route   *route
	target  *node // nil unless the new schema is a Codec's own
}

// Evolve judges a change of schema. It needs no Go type, and runs no job code. It
// returns nil if the stored bytes can be read as they are. Its error says why
// they cannot be read at all, and the way out.
func Evolve(was, now *Schema, migrations []Migration) (*Evolution, error) {
	if err := validateBoth(was, now); err != nil {
		return nil, err
	}
	p := &planner{routes: map[[2]*shape]*route{}, migrations: prepare(migrations)}
	e := &Evolution{route: p.route(shapeOf(was), shapeOf(now), ""), target: now.compiled}
	var err error
	if e.Changes, err = e.route.survey(); err == nil {
		err = checkMoves(e.Changes)
	}
	if err != nil || len(e.Changes) == 0 {
		return nil, err
	}
	return e, nil
}

// A way is what a route does with a stored value.
type way uint8

const (
	asItIs way = iota
	widened
	renumbered
	pointedAt
	byField
	byItem
	byVersion
	byFormat
	migrated
)

// A route leads from a stored value to one of a new type. Those of a recursive type form a cycle.
type route struct {
	way way
	was *shape
	// next has a route for each stored field, which is nil if that is removed, or else
	// the one route for the items, for what is pointed at, or to a migration's old type.
	// A map has a second, for its keys.
	next []*route
	// into is the name that each stored field has now.
	into      []string
	convert   func([]byte) ([]byte, error)
	migration *migration
	enum      *renumbering

	changes []Change // of its own
	err     error
}

func (r *route) note(at path, format string, args ...any) *Change {
	r.changes = append(r.changes, Change{Path: string(at), Text: fmt.Sprintf(format, args...)})
	return &r.changes[len(r.changes)-1]
}

// survey returns the changes along a route, or the first reason why it cannot be taken.
func (r *route) survey() (changes []Change, err error) {
	seen := map[*route]bool{}
	var visit func(*route)
	visit = func(r *route) {
		if r == nil || seen[r] || err != nil {
			return
		}
		seen[r] = true
		err = r.err
		if r.way != migrated {
			changes = append(changes, r.changes...)
		}
		for _, next := range r.next {
			visit(next)
		}
		if r.way == migrated {
			changes = append(changes, r.changes...)
		}
	}
	visit(r)
	return changes, err
}

type planner struct {
	routes     map[[2]*shape]*route
	migrations []*migration
}

func (p *planner) route(was, now *shape, at path) *route {
	pair := [2]*shape{was, now}
	if p.routes[pair] == nil {
		p.routes[pair] = &route{way: byItem}
		*p.routes[pair] = *p.choose(was, now, at, nil)
	}
	return p.routes[pair]
}

// direct finds the route that takes no migration at this level.
func (p *planner) direct(was, now *shape, at path, chain []*migration) *route {
	r := &route{was: was}
	if r.enum = renumberingOf(was.Schema, now.Schema); r.enum != nil && (was.Kind == now.Kind || widens(was.Kind, now.Kind)) {
		r.renumber(now, at)
		return r
	}
	switch unit := changeOfUnit(was.Schema, now.Schema, at); {
	case unit != "":
		r.err = fmt.Errorf("%s, which may change what its values mean; convert them with jobs.Migrate, or keep the type", unit)
	case widens(was.Kind, now.Kind):
		r.way = widened
		r.note(at, "widens from %s to %s", was.Kind, now.Kind)
	case was.Kind != Pointer && now.Kind == Pointer && now.elem.Kind != Pointer:
		// This reads no input, so the chain goes on: or a migration from *T to T would lead to itself.
		r.way, r.next = pointedAt, []*route{p.choose(was, now.elem, at, chain)}
		r.note(at, "is now behind a pointer")
	case was.Kind != now.Kind || was.Len != now.Len || was.Format != now.Format:
		r.err = unfit(retyped(was, now, at))
	case was.Kind == Struct:
		p.matchFields(r, now, at)
	case was.Kind.isMarshaler():
		r.matchMarshaler(now, at)
	case was.Kind == Map:
		r.way, r.next = byItem, []*route{p.route(was.elem, now.elem, at.elem()), p.mapKey(was.key, now.key, at.key())}
	case was.Kind == Pointer:
		r.way, r.next = byItem, []*route{p.route(was.elem, now.elem, at)}
	default:
		r.way, r.next = byItem, []*route{p.route(was.elem, now.elem, at.elem())}
	}
	return r
}

func (r *route) renumber(now *shape, at path) {
	r.way = renumbered
	if r.was.Kind != now.Kind {
		r.note(at, "widens from %s to %s", r.was.Kind, now.Kind)
	}
	for _, text := range r.enum.changes() {
		r.note(at, "%s", text)
	}
}

// mapKey allows only widening and renumbering, since any other change could make two keys one.
func (p *planner) mapKey(was, now *shape, at path) *route {
	if widens(was.Kind, now.Kind) {
		return p.direct(was, now, at, nil)
	}
	if d := newComparison(ignoringEnums).compare(was, now, at); d != "" {
		return &route{err: fmt.Errorf("%s; add a migration of the whole map, or keep the type", d)}
	}
	withoutMigrations := planner{routes: map[[2]*shape]*route{}}
	return withoutMigrations.route(was, now, at)
}

func unfit(difference string) error {
	return fmt.Errorf("%s; add a migration, or keep the type", difference)
}

// widens reports whether every value of one kind is exactly a value of another.
func widens(was, now Kind) bool {
	switch {
	case !was.isInteger():
		return was == Float32 && now == Float64 || was == Complex64 && now == Complex128
	case now.isInteger():
		return now.bits() > was.bits() && (now.isSigned() || !was.isSigned())
	}
	return now == Float32 && was.bits() <= 16 || now == Float64 && was.bits() <= 32
}

func (r *route) matchMarshaler(now *shape, at path) {
	switch was := r.was; {
	case was.Format != "":
		r.matchFormat(now, at)
	case bareName(was.Name) != bareName(now.Name) && !now.former: // an old type has usually been renamed to make room
		r.err = unfit(retyped(was, now, at))
	case was.Version == now.Version:
	case was.Version > now.Version:
		r.err = fmt.Errorf("%s was stored in version %d of %s, which is back at version %d; restore it with the newer code", at, was.Version, now.Name, now.Version)
	case was.Version < now.Oldest:
		r.err = fmt.Errorf("%s was stored in version %d of %s, which now reads only versions %d to %d; have its UnmarshalVersion read that one",
			at, was.Version, now.Name, now.Oldest, now.Version)
	default:
		r.way = byVersion
		r.note(at, "goes from version %d to %d of %s", was.Version, now.Version, now.Name)
	}
}

func (r *route) matchFormat(now *shape, at path) {
	format, err := formatNamed(now.Format)
	if err == nil {
		r.changes, r.convert, err = format.Evolve(r.was.Definition, now.Definition)
	}
	if m, ok := errors.AsType[Mismatch](err); ok {
		r.err = Mismatch{string(at.within(m.Path)), m.Text}
	} else if err != nil {
		r.err = fmt.Errorf("%s, %s, cannot be compared: %w", at, now.Schema, err)
	}
	for i, c := range r.changes {
		r.way = byFormat
		r.changes[i].Path = string(at.within(c.Path))
	}
}

// within returns a place that a format has named from its value's root.
func (p path) within(inner string) path {
	if inner == "" {
		return p
	}
	return p.field(inner)
}

func (p *planner) matchFields(r *route, now *shape, at path) {
	was := r.was
	r.way = byField
	r.next = make([]*route, len(was.fields))
	r.into = make([]string, len(was.fields))
	var order []int
	var added string
	for i, f := range now.Fields {
		names := slices.DeleteFunc(append([]string{f.Name}, f.Formerly...), func(name string) bool { return was.fieldIndex(name) < 0 })
		if len(names) > 1 {
			r.err = fmt.Errorf("%s could be either of the stored fields %s and %s; take the wrong name out of its tag", at.field(f.Name), names[0], names[1])
			return
		}
		if len(names) == 0 {
			c := r.note(at.field(f.Name), "is new, and starts at zero")
			if !f.New {
				c.added = f.Name
				added = f.Name
			}
			continue
		}
		if names[0] != f.Name {
			r.note(at.field(names[0]), "is renamed to %s", f.Name)
		}
		stored := was.fieldIndex(names[0])
		r.next[stored] = p.route(was.fields[stored], now.fields[i], at.field(f.Name))
		r.into[stored] = f.Name
		order = append(order, stored)
	}
	for i, f := range was.Fields {
		if r.next[i] != nil {
			continue
		}
		c := r.note(at.field(f.Name), "is removed")
		c.LosesData = true
		if slices.Contains(now.Removed, f.Name) {
			continue
		}
		c.removed = f.Name
		c.Declaration = fmt.Sprintf("giving its struct the field _ struct{} `weir:\"removed=%s\"`", f.Name)
		if added != "" && r.err == nil {
			r.err = fmt.Errorf("%s is gone and %s is new, which looks like a rename; tag %s with `weir:\"was=%s\"` if it is one, or with `weir:\"new\"` if not; "+
				"if the data takes another form, convert it with jobs.Migrate", at.field(f.Name), at.field(added), added, f.Name)
		}
	}
	if !slices.IsSorted(order) {
		r.note(at, "has its fields reordered")
	}
}

// checkMoves refuses a field that seems to have moved to another struct, where it would be zero.
func checkMoves(changes []Change) error {
	for _, gone := range changes {
		for _, added := range changes {
			if gone.removed != "" && gone.removed == added.added {
				return fmt.Errorf("%s is gone and %s is new, which looks like a move; add a migration if it is one, or tag the new field with `weir:\"new\"` if not",
					path(gone.Path), path(added.Path))
			}
		}
	}
	return nil
}
