package addon

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// aliasBomb is a ConfigMap whose first value doubles at each level.
func aliasBomb(first string, levels int) string {
	text := configMap + "x:\n  a0: &a0 " + first + "\n"
	for i := range levels {
		text += fmt.Sprintf("  a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	return text
}

func inUTF16(ascii string) string {
	return "\xff\xfe" + strings.Join(strings.Split(ascii, ""), "\x00") + "\x00"
}

func TestAliasBombsAreRefused(t *testing.T) {
	const kustomization, want = "resources: [a.yaml]\n", "with its aliases expanded, is over 1,000,000 values or 32 MiB"
	bomb := aliasBomb("x", 40)
	for name, files := range map[string][2]string{
		"a resource":          {kustomization, bomb},
		"a later document":    {kustomization, configMap + "---\n" + bomb},
		"many small ones":     {kustomization, strings.Repeat(aliasBomb("x", 15)+"---\n", 20)},
		"UTF-16":              {kustomization, inUTF16(bomb)},
		"the kustomization":   {kustomization + bomb, configMap},
		"a patch in a string": {kustomization + "patches: [{patch: " + strconv.Quote(bomb) + "}]", configMap},
	} {
		_, err := load(t, "{name: a, kustomize: k}", map[string]string{"k/kustomization.yaml": files[0], "k/a.yaml": files[1]})
		if err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	// The YAML library counts values, and not their length.
	_, err := load(t, "{name: a, manifests: m}", map[string]string{"m": aliasBomb(strings.Repeat("x", 1<<20), 6)})
	if err == nil || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("long text: got %v", err)
	}
}

func TestOrdinaryAliasesAreExpanded(t *testing.T) {
	files := map[string]string{"k/kustomization.yaml": "resources: [a.yaml]", "k/a.yaml": configMap + "data: {a: &v 'b && *c', d: *v}"}
	for _, item := range []string{"{name: a, kustomize: k}", "{name: a, manifests: k/a.yaml}"} {
		addons, err := load(t, item, files)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(addons[0].objects[0].Object["data"]); got != "map[a:b && *c d:b && *c]" {
			t.Errorf("%s: got %s", item, got)
		}
	}
}

func TestAKustomizationsFileHasALimit(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "kustomization.yaml")
	if err := os.WriteFile(path, make([]byte, 32<<20+1), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := kustomize(dir); err == nil || !strings.HasSuffix(err.Error(), "kustomization.yaml is larger than 32 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestKustomizeGetsManifestsAsTextAndOtherFilesExact(t *testing.T) {
	wide := inUTF16(configMap + "---\n" + strings.Replace(configMap, "name: a", "name: b", 1))
	addons, err := load(t, "{name: a, kustomize: k}", map[string]string{
		"k/kustomization.yaml": inUTF16("resources: [a.yaml]\nconfigMapGenerator: [{name: c, files: [blob]}]"),
		"k/a.yaml":             wide, "k/blob": wide,
	})
	if err != nil || len(addons[0].objects) != 3 {
		t.Fatalf("got %v, %v; want both documents and the generated one", addons[0].objects, err)
	}
	got := strings.ReplaceAll(fmt.Sprint(addons[0].objects[2].Object["binaryData"]), "\n", "")
	if want := "map[blob:" + base64.StdEncoding.EncodeToString([]byte(wide)) + "]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
