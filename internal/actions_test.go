package internal

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// receiversOf lists the types of a package that have a method.
func receiversOf(t *testing.T, pattern, method string) (names []string) {
	t.Helper()
	inspect(t, pattern, func(n ast.Node) {
		if f, ok := n.(*ast.FuncDecl); ok && f.Recv != nil && f.Name.Name == method {
			names = append(names, types.ExprString(f.Recv.List[0].Type))
		}
	})
	return names
}

// inspect visits every node of the files that match a pattern, but for those of tests.
func inspect(t *testing.T, pattern string, visit func(ast.Node)) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		ast.Inspect(file, func(n ast.Node) bool { visit(n); return true })
	}
}

// The compiler cannot tell that a type switch lacks a case, and a live cluster must not be the first to.
func TestEveryActionAndConditionIsCarriedOut(t *testing.T) {
	all := receiversOf(t, "plan/action/*.go", "Predict")
	if len(all) < 70 {
		t.Fatalf("only %d were found", len(all))
	}
	for _, executor := range []string{"engine/act.go", "../test/sim/act.go"} {
		handled := map[string]bool{}
		inspect(t, executor, func(n ast.Node) {
			if clause, ok := n.(*ast.CaseClause); ok {
				for _, name := range clause.List {
					handled[types.ExprString(name)] = true
				}
			}
		})
		for _, name := range all {
			if !handled["action."+name] {
				t.Errorf("%s has no case for action.%s", executor, name)
			}
		}
	}
}
