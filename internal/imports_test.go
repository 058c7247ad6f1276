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

// layer is a folder under internal, with all that is below it and has no row of its own.
type layer struct {
	folder string
	// imports are the other folders that it may use. A name that ends in a slash stands for all below it too.
	imports []string
	// pure says that the same input always gives the same result, so it does no I/O.
	pure bool
}

var (
	base      = []string{"lib/", "model/"}
	pureBase  = []string{"lib/charset", "lib/lists", "lib/memo", "model/"}
	planBase  = append([]string{"component", "component/apiobject", "component/kubeletconf", "plan", "plan/action"}, pureBase...)
	ruleBase  = append([]string{"plan/snapshot", "plan/versions", "plan/desired"}, planBase...)
	operation = append([]string{"plan/check", "plan/gate", "plan/planner", "plan/preflight", "migrate/adopt", "migrate/kubeadm"}, ruleBase...)
)

func with(imports []string, more ...string) []string { return slices.Concat(imports, more) }

// layers lists every import that is allowed between Slipway's own packages, from the bottom up.
var layers = []layer{
	{"lib", []string{"lib/"}, false},
	{"model", pureBase, true},
	{"migrate/kubeadm", nil, true},
	{"component", with(pureBase, "component/apiobject", "component/encode", "component/kubeletconf", "migrate/kubeadm"), true},
	{"migrate", with(pureBase, "component", "migrate/ansible", "migrate/kubeadm"), true},
	{"migrate/convert", with(pureBase, "migrate/ansible", "migrate/convert/input"), true},
	{"migrate/convert/input", with(pureBase, "migrate/ansible"), true},

	{"plan/action", with(pureBase, "component", "component/apiobject"), true},
	{"plan", planBase, true},
	{"plan/snapshot", planBase, true},
	{"plan/versions", with(planBase, "plan/snapshot"), true},
	{"plan/desired", ruleBase, true},
	{"plan/gate", ruleBase, true},
	{"plan/check", ruleBase, true},
	{"plan/preflight", with(ruleBase, "plan/check"), true},
	{"plan/planner", with(ruleBase, "component/mask", "plan/gate"), true},
	{"plan/locate", planBase, true},
	{"plan/op", operation, true}, // and so no operation imports another
	{"plan/catalog", with(operation, "plan/op/"), true},
	{"plan/status", with(operation, "plan/op/", "plan/catalog"), true},

	{"client", with(base, "client/etcd", "client/remote/"), false},
	{"client/kube", with(base, "component", "migrate/adopt"), false}, // it reads the objects that those describe
	{"client/nodesource", with(base, "migrate/hostlist"), false},
	{"artifact", with(base, "artifact/"), false},
	{"artifact/resolve", with(base, "artifact/", "component", "plan"), false}, // for the file's images, and to refuse
	{"agent", with(base, "agent/", "artifact/download", "client/etcd/", "migrate/kubeadm"), false},

	{"engine/loop", with(planBase, "plan/planner", "plan/op/reboot"), true},
	{"engine/spread", base, false},
	{"engine", with(base, "client/backup", "client/etcd", "client/kube", "client/vault", "component", "component/apiobject", "component/kubeletconf", "engine/loop", "engine/spread", "plan/"), false},
	{"engine/keeper", with(base, "component", "engine", "plan/"), false},
	{"engine/serve", with(base, "client/vault", "engine/", "plan/"), false},

	// The lab's hosts must be treated like any others, so only its own command knows of it.
	{"lab", with(base, "artifact/cache"), false},
	{"cli/ui", with(base, "artifact/cache", "client/backup", "component", "plan/"), false},
	{"cli/support", with(base, "component", "component/mask", "migrate/kubeadm", "plan/"), false},
	{"cli/command", with(base, "artifact/", "cli/ui", "client/addon", "client/backup", "client/nodesource", "client/remote", "engine", "plan", "plan/locate", "plan/op/pool", "plan/status"), false},
	{"cli/survey", with(base, "cli/command", "engine"), false},
	{"cli/monitor", with(base, "artifact/resolve", "cli/command", "cli/survey", "cli/ui", "client/kube", "client/remote", "engine", "engine/serve/", "plan", "plan/status"), false},
	// These commands never contact a cluster, so they have neither the engine nor SSH.
	{"cli/local", with(base, "artifact/", "cli/command", "cli/ui", "client/addon", "lab", "migrate/convert/"), false},
	{"cli", with(base, "artifact/", "cli/command", "cli/local", "cli/monitor", "cli/support", "cli/survey", "cli/ui", "client/", "component", "engine/", "migrate/", "plan/"), false},
}

// programs has the same for the folders under cmd.
var programs = map[string]layer{
	"cmd/slipway":        {imports: []string{"cli"}},
	"cmd/slipway-upkeep": {imports: []string{"engine/keeper", "model/event"}},
	"cmd/slipway-node":   {imports: with(base, "agent/")},
}

var doesIO = []string{"os", "syscall", "io/ioutil", "log", "net/http", "golang.org/x/sys", "golang.org/x/crypto/ssh", "k8s.io/client-go", "google.golang.org/grpc"}

// layerOf returns the row with the longest folder that has a package.
func layerOf(pkg string) (found layer) {
	for _, l := range layers {
		if within(pkg, "internal/"+l.folder) && len(l.folder) > len(found.folder) {
			found = l
		}
	}
	if found.folder == "" {
		return programs[pkg]
	}
	return found
}

func (l layer) allows(pkg string) bool {
	return slices.ContainsFunc(l.imports, func(allowed string) bool {
		folder, withAllBelow := strings.CutSuffix("internal/"+allowed, "/")
		return pkg == folder || withAllBelow && within(pkg, folder)
	})
}

// objection says why a package must not import another, or "". Slipway's own are named by their folder.
func objection(from, to string) string {
	switch l := layerOf(from); {
	case within(to, "k8s.io/kubernetes"):
		return "it is no library, and cannot be built without replace directives"
	case within(to, "cmd", "hack", "internal", "test") && !l.allows(to):
		return "its row in layers does not list that"
	case l.pure && within(to, doesIO...):
		return "the same input must always give the same plan, so this package does no I/O: have the caller pass in what it needs"
	case within(to, "golang.org/x/text/encoding") && from != "internal/lib/charset":
		return "bytes become text in one place: call charset.Decode or userfile.ReadText"
	}
	return ""
}

func TestImportsThatAreNotListedAreRefused(t *testing.T) {
	for _, pair := range [][2]string{
		{"internal/plan/op/upgrade", "internal/plan/op/converge"},
		{"internal/plan", "internal/plan/catalog"},
		{"internal/plan/gate", "os"},
		{"internal/client/etcd", "internal/plan"},
		{"internal/engine", "internal/lab"},
		{"internal/cli/local", "internal/engine"},
		{"internal/engine", "test/golden"},
		{"internal/unlisted", "internal/model/state"},
	} {
		if objection(pair[0], pair[1]) == "" {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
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
	const format = `{{.ImportPath}} {{join .Imports " "}}`
	list := exec.CommandContext(t.Context(), "go", "list", "-tags", "grpcnotrace", "-deps", "-f", format, module+"cmd/slipway-node")
	list.Env, list.Stderr = append(os.Environ(), "GOOS=linux"), t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	heavy := []string{"k8s.io/client-go", "k8s.io/api", module + "internal/model/clusterfile", module + "internal/component", module + "internal/plan"}
	for line := range strings.Lines(string(out)) {
		packages := strings.Fields(line)
		for _, to := range packages[1:] {
			if to == "text/template" {
				t.Errorf("slipway-node links %s through %s: the linker then keeps every exported method", to, packages[0])
			}
			if within(to, heavy...) && !within(packages[0], heavy...) {
				t.Errorf("slipway-node links %s through %s: the agent is uploaded to every host and stays in its memory, so it holds neither policy nor Kubernetes' types", to, packages[0])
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
