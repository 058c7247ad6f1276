package plan

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// declaredCodes reads the constants from the source, by name.
func declaredCodes() map[string]Code {
	codes := map[string]Code{}
	ast.Inspect(must(parser.ParseFile(token.NewFileSet(), "code.go", nil, 0)), func(n ast.Node) bool {
		if constant, ok := n.(*ast.ValueSpec); ok && constant.Type != nil && types.ExprString(constant.Type) == "Code" {
			codes[constant.Names[0].Name] = Code(must(strconv.Unquote(types.ExprString(constant.Values[0]))))
		}
		return true
	})
	return codes
}

func TestEveryCodeIsListedOnce(t *testing.T) {
	var listed []Code
	for _, info := range Codes {
		if slices.Contains(listed, info.Code) || info.Meaning == "" || !regexp.MustCompile(`^[a-z]+(-[a-z]+)*$`).MatchString(string(info.Code)) {
			t.Errorf("%+v is listed twice, or is malformed", info)
		}
		listed = append(listed, info.Code)
	}
	declared := declaredCodes()
	for name, code := range declared {
		if !slices.Contains(listed, code) {
			t.Errorf("%s is not in Codes", name)
		}
	}
	if len(declared) != len(listed) {
		t.Errorf("%d codes are declared, and %d listed", len(declared), len(listed))
	}
}

// TestEveryRefusalAndNoteHasACodeAndARemedy reads the source, since no test brings all of them about.
func TestEveryRefusalAndNoteHasACodeAndARemedy(t *testing.T) {
	codes, files, checked := declaredCodes(), token.NewFileSet(), 0
	check := func(kind string, literal *ast.CompositeLit) {
		fields := map[string]string{}
		for i, element := range literal.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				fields[types.ExprString(pair.Key)] = types.ExprString(pair.Value)
			} else if kind == "Refusal" {
				fields[[]string{"Code", "Node", "Reason", "Remedy"}[i]] = types.ExprString(element)
			} else if i == 0 {
				fields["Code"] = types.ExprString(element)
			}
		}
		code, isConstant := codes[strings.TrimPrefix(fields["Code"], "plan.")]
		hasUsualRemedy := kind != "Refusal" && (!isConstant || code.Remedy("") != "")
		if checked++; fields["Code"] == "" || strings.Contains(fields["Code"], `"`) {
			t.Errorf("%s: this %s has no code from the list", files.Position(literal.Pos()), kind)
		} else if strings.Trim(fields["Remedy"], `"`) == "" && !hasUsualRemedy {
			t.Errorf("%s: this %s has no remedy", files.Position(literal.Pos()), kind)
		}
	}
	for _, path := range sourceFiles("..") {
		file := must(parser.ParseFile(files, path, nil, 0))
		ast.Inspect(file, func(n ast.Node) bool {
			if call, ok := n.(*ast.CallExpr); ok && strings.TrimPrefix(types.ExprString(call.Fun), "plan.") == "Refuse" {
				check("Refusal", &ast.CompositeLit{Lbrace: call.Pos(), Elts: call.Args})
			}
			literal, ok := n.(*ast.CompositeLit)
			if !ok || literal.Type == nil {
				return true
			}
			kind, isList := strings.CutPrefix(types.ExprString(literal.Type), "[]")
			kind, qualified := strings.CutPrefix(kind, "plan.")
			switch {
			case !qualified && file.Name.Name != "plan", !slices.Contains([]string{"Refusal", "Note", "CodedError"}, kind):
			case !isList:
				check(kind, literal)
			default:
				for _, element := range literal.Elts {
					if item, ok := element.(*ast.CompositeLit); ok {
						check(kind, item)
					}
				}
			}
			return true
		})
	}
	if checked < 150 {
		t.Errorf("only %d were found", checked)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// sourceFiles lists the product's Go files below a folder.
func sourceFiles(root string) (paths []string) {
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".go" && !strings.HasSuffix(path, "_test.go") {
			paths = append(paths, path)
		}
		return err
	})
	return must(paths, err)
}
