package manual

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

// hiddenStatements returns the statements in if and switch headers that have nothing to do with the condition. The only
// statement that belongs in a header is an assignment to something that the condition mentions.
func hiddenStatements(file *ast.File) (hidden []ast.Stmt) {
	for node := range ast.Preorder(file) {
		if init, conditions := headerOf(node); init != nil && !assignsForAny(init, conditions) {
			hidden = append(hidden, init)
		}
	}
	return hidden
}

// headerOf returns the init statement of an if or a switch, and what that tests. For a switch this includes its cases.
func headerOf(node ast.Node) (init ast.Stmt, conditions []ast.Node) {
	switch n := node.(type) {
	case *ast.IfStmt:
		return n.Init, []ast.Node{n.Cond}
	case *ast.TypeSwitchStmt:
		return n.Init, []ast.Node{n.Assign}
	case *ast.SwitchStmt:
		if n.Tag != nil {
			conditions = append(conditions, n.Tag)
		}
		for _, clause := range n.Body.List {
			for _, value := range clause.(*ast.CaseClause).List {
				conditions = append(conditions, value)
			}
		}
		return n.Init, conditions
	}
	return nil, nil
}

// assignsForAny reports whether a statement assigns to something that one of the conditions mentions.
func assignsForAny(statement ast.Stmt, conditions []ast.Node) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	if !ok {
		return false
	}
	targets := map[string]bool{}
	for _, target := range assignment.Lhs {
		targets[types.ExprString(target)] = true
	}
	delete(targets, "_")
	for _, condition := range conditions {
		for node := range ast.Preorder(condition) {
			if expr, ok := node.(ast.Expr); ok && targets[types.ExprString(expr)] {
				return true
			}
		}
	}
	return false
}

func TestNoHeaderHidesAnUnrelatedStatement(t *testing.T) {
	module := os.DirFS("../..")
	var checked []string
	err := fs.WalkDir(module, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir() || !strings.HasSuffix(path, ".go"):
			return nil
		}
		source, err := fs.ReadFile(module, path)
		if err != nil {
			return err
		}
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, path, source, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil || ast.IsGenerated(file) {
			return err
		}
		checked = append(checked, path)
		for _, statement := range hiddenStatements(file) {
			t.Errorf("%s: the condition does not use this statement; put it on a line of its own", positions.Position(statement.Pos()))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(checked, "store/store.go") {
		t.Fatalf("the search missed the module's files: it found %q", checked)
	}
}

func TestHiddenStatementsAreToldFromOnesThatTheConditionUses(t *testing.T) {
	for code, want := range map[string]int{
		"if j.Cancel(); errors.Is(j.err, errHandedOver) {}": 1,
		"if depth++; depth > limit {}":                      1,
		"if s.warned = true; cause != nil {}":               1,
		"if a.count = 0; b.count > 0 {}":                    1,
		"if size := len(data); ok { use(size) }":            1,
		"if _ = f(); g(func(_ int) {}) {}":                  1,
		"if ok {} else if done <- true; late {}":            1,
		"switch flush(); { case ok: }":                      1,
		"switch n := f(); kind { case 1: use(n) }":          1,
		"switch flush(); v.(type) {}":                       1,
		"go func() { if a(); b { if c(); d {} } }()":        2,

		"if ok {}":                                  0,
		"if err := f(); err != nil {}":              0,
		"if value, ok := m[key]; ok { use(value) }": 0,
		"if s.err = f(); s.err != nil {}":           0,
		"switch n := f(); { case n > 0: }":          0,
		"switch n := f(); n.kind {}":                0,
		"switch v := f(); v.(type) {}":              0,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() { "+code+" }", 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(hiddenStatements(file)); got != want {
			t.Errorf("%s hides %d statements, want %d", code, got, want)
		}
	}
}
