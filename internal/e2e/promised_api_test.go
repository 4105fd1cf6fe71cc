package e2e

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const weirModule = "github.com/weir-io/weir/"

func TestPromisedGoAPI(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	project, err := os.Getwd()
	u.check(err)
	compiled := map[string]string{}
	var public []string
	for line := range strings.Lines(u.tool(".", "go", "-C", project, "list", "-export", "-f", "{{.ImportPath}} {{.Name}} {{.Export}}", weirModule+"jobs/...", weirModule+"internal/fault")) {
		fields := strings.SplitN(strings.TrimSpace(line), " ", 3)
		compiled[fields[0]] = fields[2]
		if fields[1] != "main" && !strings.Contains(fields[0], "/internal/") {
			public = append(public, fields[0])
		}
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	var lines, codes []string
	for _, path := range public {
		p, err := packages.Import(path)
		u.check(err)
		lines = append(lines, apiOf(p)...)
	}
	for _, line := range lines {
		if strings.Contains(line, "internal/") {
			t.Errorf("this names a type that other programs cannot: %s", line)
		}
	}
	mustKeepPromises(t, "api", lines)

	faults, err := packages.Import(weirModule + "internal/fault")
	u.check(err)
	for _, name := range faults.Scope().Names() {
		if code, ok := faults.Scope().Lookup(name).(*types.Const); ok && code.Type() == faults.Scope().Lookup("Code").Type() {
			codes = append(codes, code.Val().ExactString())
		}
	}
	mustKeepPromises(t, "error-codes", codes)
}

// apiOf lists what other programs can depend on in a package, so that a change which could break one takes a line away.
// golang.org/x/exp/apidiff would miss a change to the type parameters of a function, and most of weir's have some.
func apiOf(p *types.Package) (lines []string) {
	add := func(words ...any) {
		lines = append(lines, strings.TrimPrefix(p.Path(), weirModule)+": "+strings.TrimSpace(fmt.Sprintln(words...)))
	}
	for _, name := range p.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch o := p.Scope().Lookup(name).(type) {
		case *types.Const:
			add("const", name, spellType(p, o.Type()), "=", o.Val().ExactString())
		case *types.Var:
			add("var", name, spellType(p, o.Type()))
		case *types.Func:
			add("func", name+spellParameters(p, o.Signature().TypeParams())+strings.TrimPrefix(spellType(p, o.Type()), "func"))
		case *types.TypeName:
			name += spellParameters(p, o.Type().(interface{ TypeParams() *types.TypeParamList }).TypeParams())
			if o.IsAlias() {
				add("type", name, "=", spellType(p, o.Type()))
				continue
			}
			for _, fact := range factsOfType(p, o.Type()) {
				add("type", name, fact)
			}
		}
	}
	return lines
}

func factsOfType(p *types.Package, t types.Type) (facts []string) {
	var methods []string
	for _, receiver := range []struct {
		kind string
		types.Type
	}{{"method ", t}, {"pointer method ", types.NewPointer(t)}} {
		for m := range types.NewMethodSet(receiver.Type).Methods() {
			if name := m.Obj().Name(); m.Obj().Exported() && !slices.Contains(methods, name) {
				methods, facts = append(methods, name), append(facts, receiver.kind+name+strings.TrimPrefix(spellType(p, m.Type()), "func"))
			}
		}
	}
	switch u := t.Underlying().(type) {
	case *types.Struct:
		facts = append(facts, fieldsOf(p, u)...)
		if types.Comparable(t) {
			facts = append(facts, "comparable")
		}
		return append(facts, "struct")
	case *types.Interface:
		if !u.IsMethodSet() {
			return append(facts, spellType(p, u))
		} else if len(methods) < u.NumMethods() {
			return append(facts, "interface that only weir implements")
		}
		return append(facts, fmt.Sprint("interface of just ", methods))
	default:
		return append(facts, spellType(p, u))
	}
}

func fieldsOf(p *types.Package, s *types.Struct) (facts []string) {
	for i := range s.NumFields() {
		if f := s.Field(i); f.Exported() {
			facts = append(facts, fmt.Sprint("field ", f.Name(), " ", spellType(p, f.Type()), " ", s.Tag(i)))
		} else if inner, ok := f.Type().Underlying().(*types.Struct); ok && f.Embedded() {
			facts = append(facts, fieldsOf(p, inner)...)
		}
	}
	return facts
}

func spellParameters(p *types.Package, list *types.TypeParamList) string {
	var each []string
	for parameter := range list.TypeParams() {
		each = append(each, spellType(p, parameter)+" "+spellType(p, parameter.Constraint()))
	}
	return spellList("[", each, "]")
}

func spellList(open string, each []string, end string) string {
	if each == nil {
		return ""
	}
	return open + strings.Join(each, ", ") + end
}

// spellType leaves out the names that are free to change: those of parameters, and of type parameters, which it numbers.
func spellType(p *types.Package, t types.Type) string {
	spellAll := func(tuple *types.Tuple) (each []string) {
		for v := range tuple.Variables() {
			each = append(each, spellType(p, v.Type()))
		}
		return each
	}
	switch t := types.Unalias(t).(type) {
	case *types.TypeParam:
		return fmt.Sprint("$", t.Index())
	case *types.Pointer:
		return "*" + spellType(p, t.Elem())
	case *types.Slice:
		return "[]" + spellType(p, t.Elem())
	case *types.Map:
		return "map[" + spellType(p, t.Key()) + "]" + spellType(p, t.Elem())
	case *types.Signature:
		in := spellAll(t.Params())
		if t.Variadic() {
			in[len(in)-1] = "..." + in[len(in)-1][len("[]"):]
		}
		return "func(" + strings.Join(in, ", ") + ")" + spellList(" (", spellAll(t.Results()), ")")
	case *types.Named:
		var arguments []string
		for argument := range t.TypeArgs().Types() {
			arguments = append(arguments, spellType(p, argument))
		}
		name := t.Obj().Name()
		if home := t.Obj().Pkg(); home != nil && home != p {
			name = strings.TrimPrefix(home.Path(), weirModule) + "." + name
		}
		return name + spellList("[", arguments, "]")
	default:
		return synonyms.ReplaceAllStringFunc(types.TypeString(t, nil), func(s string) string { return map[string]string{"interface{}": "any", "uint8": "byte"}[s] })
	}
}

var synonyms = regexp.MustCompile(`interface\{\}|\buint8\b`)

func TestPromisedGoAPITellsWhatBreaksAProgram(t *testing.T) {
	t.Parallel()
	listOf := func(source string) []string {
		set := token.NewFileSet()
		file, err := parser.ParseFile(set, "p.go", "package p; "+source, 0)
		if err != nil {
			t.Fatal(err)
		}
		p, err := new(types.Config).Check("p", set, []*ast.File{file}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return apiOf(p)
	}
	for _, c := range [][3]string{
		{"broken", "func F() {}", "func f() {}"},
		{"broken", "func F(int) {}", "func F(int, ...int) {}"},
		{"broken", "func F([]int) {}", "func F(...int) {}"},
		{"broken", "func F[T any](T) {}", "func F[T comparable](T) {}"},
		{"broken", "func F[T any](T) {}", "func F[T, U any](T) {}"},
		{"broken", "func F[K, V any](K, V) {}", "func F[V, K any](K, V) {}"},
		{"broken", "type S[K, V any] struct{}; func (S[K, V]) M(K) {}", "type S[K, V any] struct{}; func (S[K, V]) M(V) {}"},
		{"broken", "type S struct{}; func (S) M() {}", "type S struct{}; func (*S) M() {}"},
		{"broken", "type h struct{}; func (h) M() {}; type S struct{ h }", "type S struct{}"},
		{"broken", "type h struct{ A int }; type S struct{ h }", "type S struct{}"},
		{"broken", "type S struct{ A int }", "type S struct{ A int64 }"},
		{"broken", "type S struct{ A int `json:\"a\"` }", "type S struct{ A int `json:\"b\"` }"},
		{"broken", "type S struct{ A int }", "type S struct{ A int; b []int }"},
		{"broken", "type I interface{ A() }", "type I interface{ A(); B() }"},
		{"broken", "type I interface{ A() }", "type I interface{ A(); b() }"},
		{"broken", "type N interface{ int | string }", "type N interface{ int }"},
		{"broken", "const C = 1", "const C = 2"},
		{"broken", "var V int", "const V = 0"},
		{"added", "func F() {}", "func F() {}; func G() {}"},
		{"added", "type S struct{ A int }", "type S struct{ A, B int }"},
		{"added", "type I interface{ a() }", "type I interface{ a(); B() }"},
		{"same", "func F[T any](a T, f func(b []byte)) {}", "func F[U interface{}](c U, g func([]uint8)) {}"},
		{"same", "type S struct{ a int }", "type S struct{ b string }; func (S) m() {}"},
	} {
		got := "same"
		if broken, added := comparePromises(listOf(c[1]), listOf(c[2])); len(broken) > 0 {
			got = "broken"
		} else if len(added) > 0 {
			got = "added"
		}
		if got != c[0] {
			t.Errorf("from %s to %s: %s, want %s", c[1], c[2], got, c[0])
		}
	}
}
