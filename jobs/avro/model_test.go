package avro

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/codec"
)

// A sketch is a schema, as the model sees it.
type sketch struct {
	kind, name string
	parts      []sketch // a record's fields, a union's branches, or the one type of the items
	symbols    []string
	// Of a field: a new one has the default 7.
	field, alias string
	isNew        bool
}

var promotesTo = map[string][]string{
	"null": nil, "boolean": nil, "double": nil, "float": {"double"}, "long": {"float", "double"}, "int": {"long", "float", "double"}, "string": {"bytes"}, "bytes": {"string"},
}

type sketcher struct {
	*rand.Rand
	names int
}

func (g *sketcher) pick(from ...string) string { return from[g.IntN(len(from))] }

func (g *sketcher) name() string {
	g.names++
	return fmt.Sprint("n", g.names)
}

func (g *sketcher) sketch(depth int, kinds ...string) sketch {
	if kinds == nil {
		kinds = []string{"null", "boolean", "int", "long", "float", "double", "string", "bytes", "enum", "array", "map", "record", "union", "union"}[:9+5*min(depth, 1)]
	}
	s := sketch{kind: g.pick(kinds...)}
	switch s.kind {
	case "enum":
		s.name = g.name()
		s.symbols = []string{"A", "B", "C"}[g.IntN(3):]
	case "array", "map":
		s.parts = []sketch{g.sketch(depth - 1)}
	case "record", "union":
		for range 1 + g.IntN(3) {
			s.parts = append(s.parts, g.sketch(depth-1))
			s.parts[len(s.parts)-1].field = g.name()
		}
		s.name = g.name()
	}
	return s.valid()
}

func (s sketch) holdsSomething() bool {
	return s.kind != "null" && (s.kind != "record" || slices.ContainsFunc(s.parts, sketch.holdsSomething))
}

func (s sketch) hasArrayOfNothing() bool {
	return s.kind == "array" && !s.parts[0].holdsSomething() || slices.ContainsFunc(s.parts, sketch.hasArrayOfNothing)
}

// branch returns the name that a type has in a union.
func (s sketch) branch() string {
	if s.kind == "record" || s.kind == "enum" {
		return s.name
	}
	return s.kind
}

// valid removes the branches that a union may not have.
func (s sketch) valid() sketch {
	taken := map[string]bool{"union": true}
	if s.kind == "union" {
		s.parts = slices.DeleteFunc(append(s.parts, sketch{kind: "null"}), func(b sketch) bool {
			defer func() { taken[b.branch()] = true }()
			return taken[b.branch()] || b.kind == "null" && b.field == "" && len(taken) > 1
		})
	}
	return s
}

func (g *sketcher) mutate(s sketch) sketch {
	out := sketch{kind: s.kind, name: s.name, symbols: slices.Clone(s.symbols)}
	for _, part := range s.parts {
		changed := g.mutate(part)
		changed.field = part.field
		if g.IntN(8) == 0 {
			changed.field, changed.alias = g.name(), g.pick(part.field, part.field, "")
		}
		if len(s.parts) == 1 || g.IntN(10) > 0 {
			out.parts = append(out.parts, changed)
		}
	}
	if (s.kind == "record" || s.kind == "union") && g.IntN(3) == 0 {
		out.parts = append(out.parts, sketch{kind: "int", field: g.name(), isNew: true})
	}
	g.Shuffle(len(out.parts)*g.IntN(2), func(i, j int) { out.parts[i], out.parts[j] = out.parts[j], out.parts[i] })
	switch roll := g.IntN(12); {
	case roll == 0 && s.kind != "record":
		return g.sketch(0)
	case roll == 1 && s.kind != "union":
		out.field = "kept"
		return sketch{kind: "union", parts: []sketch{g.sketch(0), out}}.valid()
	case roll < 5 && promotesTo[s.kind] != nil:
		out.kind = g.pick(promotesTo[s.kind]...)
	case roll < 6 && s.kind == "enum":
		out.symbols = [][]string{{"C", "B", "A"}, {"B", "C", "D"}}[g.IntN(2)]
	}
	return out.valid()
}

func (s sketch) String() string {
	var parts []string
	for _, p := range s.parts {
		switch {
		case s.kind != "record":
			parts = append(parts, p.String())
		case p.isNew:
			parts = append(parts, fmt.Sprintf(`{"name":%q,"type":"int","default":7,"weir":"new"}`, p.field))
		default:
			parts = append(parts, fmt.Sprintf(`{"name":%q,"type":%s,"aliases":%q}`, p.field, p, strings.Fields(p.alias)))
		}
	}
	list := strings.Join(parts, ",")
	switch s.kind {
	case "record":
		return recordOf(s.name, list)
	case "union":
		return "[" + list + "]"
	case "enum":
		return fmt.Sprintf(`{"type":"enum","name":%q,"symbols":["%s"]}`, s.name, strings.Join(s.symbols, `","`))
	case "array":
		return `{"type":"array","items":` + list + `}`
	case "map":
		return `{"type":"map","values":` + list + `}`
	}
	return `"` + s.kind + `"`
}

// heir returns the type, or the branch, that takes a stored one which is no union.
func (s sketch) heir(was sketch) (sketch, bool) {
	offered := []sketch{s}
	if s.kind == "union" {
		offered = s.parts
	}
	i := slices.IndexFunc(offered, func(b sketch) bool { return b.branch() == was.branch() })
	if i < 0 {
		i = slices.IndexFunc(offered, func(b sketch) bool { return slices.Contains(promotesTo[was.kind], b.kind) })
	}
	return offered[max(i, 0)], i >= 0
}

func (s sketch) tagged(branch sketch, value string) string {
	if s.kind != "union" || branch.kind == "null" {
		return value
	}
	return fmt.Sprintf("{%q:%s}", branch.branch(), value)
}

// values returns the JSON of a random value, before and after. It is not ok if any value would fail.
func (g *sketcher) values(was, now sketch) (before, after string, ok bool) {
	if was.kind == "union" {
		chosen := g.IntN(len(was.parts))
		for i, branch := range was.parts {
			b, a, ok := g.values(branch, now)
			if !ok {
				return "", "", false
			} else if i == chosen {
				before, after = was.tagged(branch, b), a
			}
		}
		return before, after, true
	}
	heir, ok := now.heir(was)
	if !ok {
		return "", "", false
	}
	switch was.kind {
	case "record":
		before, after, ok = g.fields(was, heir)
	case "array", "map":
		layout := map[string]string{"array": "[%s,%[1]s]", "map": `{"b":%s,"a":%[1]s,"":%[1]s}`}[was.kind]
		before, after, ok = g.values(was.parts[0], heir.parts[0])
		before, after = fmt.Sprintf(layout, before), fmt.Sprintf(layout, after)
	case "enum":
		before = `"` + g.pick(was.symbols...) + `"`
		after = before
		ok = !slices.ContainsFunc(was.symbols, func(s string) bool { return !slices.Contains(heir.symbols, s) })
	default:
		number := fmt.Sprint(g.IntN(2000) - 1000)
		before = map[string]string{"null": "null", "boolean": g.pick("true", "false"), "string": `"` + number + `"`, "bytes": `"` + number + `"`}[was.kind]
		if before == "" {
			before = number
		}
		after = before
	}
	return before, now.tagged(heir, after), ok
}

func (g *sketcher) fields(was, now sketch) (before, after string, ok bool) {
	var befores, afters []string
	for _, f := range now.parts {
		if f.isNew {
			afters = append(afters, fmt.Sprintf("%q:7", f.field))
		}
	}
	for _, old := range was.parts {
		i := slices.IndexFunc(now.parts, func(f sketch) bool { return f.field == old.field || f.alias == old.field })
		heir := old
		if i >= 0 {
			heir = now.parts[i]
		}
		b, a, ok := g.values(old, heir)
		if !ok {
			return "", "", false
		}
		befores = append(befores, fmt.Sprintf("%q:%s", old.field, b))
		if i >= 0 {
			afters = append(afters, fmt.Sprintf("%q:%s", heir.field, a))
		}
	}
	return "{" + strings.Join(befores, ",") + "}", "{" + strings.Join(afters, ",") + "}", len(afters) == len(now.parts)
}

func TestRandomChangesAreJudgedAndMadeAsTheModelSays(t *testing.T) {
	const pairs = 1000
	var accepted int
	for seed := range uint64(pairs) {
		g := &sketcher{Rand: rand.New(rand.NewPCG(seed, 0))}
		// With a field that always takes bytes, {} is never the zero Record.
		root := func(s sketch) sketch {
			s.field = "f"
			return sketch{kind: "record", name: "R", parts: []sketch{s, {kind: "int", field: "g"}}}
		}
		inner := g.sketch(3, "record", "union")
		was, now := root(inner), root(g.mutate(inner))
		changes, convert, err := format{}.Evolve(was.String(), now.String())
		if was.hasArrayOfNothing() || now.hasArrayOfNothing() {
			if !strings.Contains(fmt.Sprint(err), "which holds nothing") {
				t.Fatalf("seed %d: an array of nothing gives %v\n%s\n%s", seed, err, was, now)
			}
			continue
		}
		before, after, ok := g.values(was, now)
		if _, refused := errors.AsType[codec.Mismatch](err); ok && err != nil || !ok && !refused {
			t.Fatalf("seed %d: the model accepts it: %t; weir says %v\n%s\n%s", seed, ok, err, was, now)
		} else if !ok {
			continue
		}
		accepted++
		stored, want := fromJSON(t, was.String(), before), fromJSON(t, now.String(), after)
		if got, err := convert(stored); err != nil || string(got) != string(want) || len(changes) == 0 && string(stored) != string(want) {
			t.Fatalf("seed %d: %v made % x and %v of % x, want % x\n%s\n%s", seed, changes, got, err, stored, want, was, now)
		}
	}
	t.Log(accepted, "accepted")
	if min(accepted, pairs-accepted) < pairs/5 {
		t.Errorf("%d of %d pairs were accepted", accepted, pairs)
	}
}
