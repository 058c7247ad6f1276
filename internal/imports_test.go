package internal

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"
)

const module = "github.com/slipway-k8s/slipway/"

// within says whether a package is one of the roots or lies below one.
func within(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(pkg+"/", root+"/") })
}

var (
	pure = []string{"internal/model/clusterfile", "internal/model/release", "internal/model/state", "internal/component", "internal/plan", "internal/model/layout", "internal/model/daemon", "internal/model/pki", "internal/lib/memo", "internal/migrate/convert", "internal/migrate/kubeadm", "internal/migrate/adopt", "internal/model/distro",
		"internal/lib/charset", "internal/model/yamltree"}
	// Pure packages take only the types of requests from agentapi.
	openToPure = append([]string{"internal/model/agentapi"}, pure...)
	doesIO     = []string{"os", "syscall", "io/ioutil", "log", "net/http", "golang.org/x/sys", "golang.org/x/crypto/ssh", "k8s.io/client-go", "google.golang.org/grpc"}
)

// objection says why a package must not import another, or "". Slipway's own
// are named by their folder.
func objection(from, to string) string {
	switch {
	case within(to, "k8s.io/kubernetes"):
		return "it is no library, and cannot be built without replace directives"
	case within(from, pure...) && (within(to, doesIO...) || within(to, "internal") && !within(to, openToPure...)):
		return "the same input must always give the same plan, so this package does no I/O: have the caller pass in what it needs"
	case within(to, "golang.org/x/text/encoding") && from != "internal/lib/charset":
		return "bytes become text in one place: call charset.Decode or userfile.ReadText"
	case within(to, "internal/lab") && !within(from, "internal/lab", "internal/cli", "cmd"):
		return "the lab's hosts must be treated like any others: go by observed facts, or by a field of the cluster file"
	case within(to, "internal/cli/ui") && !within(from, "internal/cli/ui", "internal/cli", "cmd"):
		return "only commands print: emit an event, or return a value"
	case within(to, "internal/cli") && !within(from, "internal/cli", "cmd"):
		return "commands are the top of the program: move what is shared below them"
	case within(to, "internal/agent") && !within(from, "internal/agent", "cmd/slipway-node"):
		return "that code acts on the machine that it runs on: call the helper through wire"
	case within(to, "test/golden"):
		return "it is for tests, and would add their flags to the program"
	}
	return ""
}

func TestDirectionOfImports(t *testing.T) {
	checked := 0
	for _, root := range []string{"cmd", "internal"} {
		err := fs.WalkDir(os.DirFS(".."), root, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join("..", name), nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			for _, spec := range file.Imports {
				checked++
				to := strings.TrimPrefix(strings.Trim(spec.Path.Value, `"`), module)
				if why := objection(path.Dir(name), to); why != "" {
					t.Errorf("%s must not import %s: %s", name, to, why)
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if checked == 0 {
		t.Error("found no imports to check")
	}
}

func TestTheAgentStaysSmall(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"cmd/slipway-node")
	list.Env, list.Stderr = append(os.Environ(), "GOOS=linux"), t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	heavy := []string{"k8s.io/client-go", "k8s.io/api", module + "internal/model/clusterfile", module + "internal/component", module + "internal/plan"}
	for line := range strings.Lines(string(out)) {
		packages := strings.Fields(line)
		for _, to := range packages[1:] {
			if within(to, heavy...) && !within(packages[0], heavy...) {
				t.Errorf("slipway-node links %s through %s: the helper is uploaded to every host and stays in its memory, so it holds neither policy nor Kubernetes' types", to, packages[0])
			}
		}
	}
}

func TestTheModuleStandsAlone(t *testing.T) {
	data, err := os.ReadFile("../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	file, err := modfile.Parse("go.mod", data, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range file.Replace {
		t.Errorf("go.mod replaces %s: go install refuses such a module", r.Old.Path)
	}
	for _, r := range file.Require {
		if why := objection("", r.Mod.Path); why != "" {
			t.Errorf("go.mod requires %s: %s", r.Mod.Path, why)
		}
	}
}
