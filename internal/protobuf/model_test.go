package protobuf

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// extremes are values of each type, of which a type that is too narrow for it lacks one.
var extremes = map[string][]string{
	"int32": {"-2147483648", "2147483647"}, "sint32": {"-2147483648", "2147483647"}, "uint32": {"4294967295"}, "fixed32": {"4294967295"},
	"int64": {"-9223372036854775807"}, "sfixed64": {"-9223372036854775807"}, "uint64": {"18446744073709551615"},
	"float": {"0.5", "-inf"}, "double": {"0.1"}, "bool": {"true"}, "string": {"'é'"}, "bytes": {`'\xff'`}, "N": nil,
}

// held lists the types that each may become.
var held = map[string]string{
	"int32": "sint32 int64 sfixed64 double", "sint32": "int32 int64 sfixed64 double",
	"uint32": "fixed32 int64 sfixed64 uint64 double", "fixed32": "uint32 int64 sfixed64 uint64 double",
	"int64": "sfixed64", "sfixed64": "int64", "float": "double", "string": "bytes",
}

type modelField struct {
	label, kind, name string
	number            int
}

// A modelPair is the fields of the message N, which may hold itself, before and after a change.
type modelPair struct {
	*rand.Rand
	was, now []modelField
}

func newPair(seed uint64) modelPair {
	p := modelPair{Rand: rand.New(rand.NewPCG(seed, 0))}
	pick := func(from ...string) string { return from[p.IntN(len(from))] }
	kinds := append(slices.Sorted(maps.Keys(extremes)), "N")
	labels := []string{"", "repeated ", "map string "}
	for i := range 1 + p.IntN(6) {
		f := modelField{pick(labels...), pick(kinds...), string(rune('a' + i)), i + 1}
		if p.IntN(8) > 0 {
			p.was = append(p.was, f)
		}
		switch p.IntN(16) {
		case 0, 1:
			continue
		case 2, 3:
			f.name = string(rune('p' + i))
		case 4:
			f.number += 10
		case 5:
			f.label = pick(labels...)
		case 6:
			f.kind = pick(kinds...)
		case 7, 8, 9:
			f.kind = pick(strings.Fields(held[f.kind] + " " + f.kind)...)
		}
		p.now = append(p.now, f)
	}
	return p
}

func source(fields []modelField) string {
	var lines []string
	for _, f := range fields {
		lines = append(lines, fmt.Sprintf("%s%s %s=%d", f.label, f.kind, f.name, f.number))
	}
	return "N n=1 N {" + strings.Join(lines, ";") + "}"
}

func (p modelPair) accepted() bool {
	for _, old := range p.was {
		for _, f := range p.now {
			fits := f.label == old.label && (f.kind == old.kind || slices.Contains(strings.Fields(held[old.kind]), f.kind))
			if f.number == old.number && !fits || f.number != old.number && f.name == old.name {
				return false
			}
		}
	}
	return true
}

// values returns a random N in protobuf's text format, before and after.
func (p modelPair) values(depth int) (before, after string) {
	for _, old := range p.was {
		var b, a string
		if values := extremes[old.kind]; values != nil {
			b = values[p.IntN(len(values))]
			a = b
		} else if depth > 0 {
			b, a = p.values(depth - 1)
		} else {
			continue
		}
		layout := map[string]string{"": "%s:%s ", "repeated ": "%s:[%s,%[2]s] ", "map string ": "%s{key:'k' value:%s} "}[old.label]
		before += fmt.Sprintf(layout, old.name, b)
		if i := slices.IndexFunc(p.now, func(f modelField) bool { return f.number == old.number }); i >= 0 {
			after += fmt.Sprintf(layout, p.now[i].name, a)
		}
	}
	return "{" + before + "}", "{" + after + "}"
}

func TestRandomChangesAreJudgedAndMadeAsTheModelSays(t *testing.T) {
	const pairs = 600
	var accepted int
	for seed := range uint64(pairs) {
		p := newPair(seed)
		was, now := declare(t, source(p.was)), declare(t, source(p.now))
		changes, convert, err := format{}.Evolve(definitionOf(t, was), definitionOf(t, now))
		if p.accepted() != (err == nil) {
			t.Fatalf("seed %d: from %v to %v, weir says %v", seed, p.was, p.now, err)
		} else if err != nil {
			continue
		}
		accepted++
		before, after := p.values(2)
		stored, want := encodeText(t, was, "n"+before), encodeText(t, now, "n"+after)
		if got, err := convert(stored); err != nil || string(got) != string(want) || len(changes) == 0 && string(stored) != string(want) {
			t.Fatalf("seed %d: %v made % x and %v of %s, want %s", seed, changes, got, err, before, after)
		}
	}
	if min(accepted, pairs-accepted) < pairs/5 {
		t.Errorf("%d of %d pairs were accepted", accepted, pairs)
	}
}
