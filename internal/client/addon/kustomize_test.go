package addon

import (
	"strconv"
	"strings"
	"testing"
)

func TestKustomizesErrorsNameTheCauseAndNoValue(t *testing.T) {
	const (
		secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: hunter2}\n"
		listed = "resources: [a.yaml]\n"
		target = "target: {version: v1, kind: Secret, name: s}"
	)
	malformed, operations := strconv.Quote(secret+"b: [\n"), strconv.Quote("- {op: add, path: /a, value: hunter2}")
	for _, c := range []struct{ kustomization, file, want string }{
		{"secretGenerator: [{name: s, literals: [password=hunter2, hunter3]}]", "", "expected key=value"},
		{"secretGenerator: [{name: s, envs: [a.yaml]}]", "password=hunter2\xff\n", "invalid utf8 bytes"},
		{"secretGenerator: [{name: s, behavior: merge, literals: [password=hunter2]}]", "", "does not exist; cannot merge"},
		{listed + "secretGenerator: [{name: s, literals: [password=hunter2]}]", secret, "behavior must be merge or replace"},
		{"patches: [{patch: " + malformed + "}]", "", "unable to parse SM or JSON patch"},
		{"patches: [{path: a.yaml, patch: " + malformed + "}]", "", "can't be set at the same time"},
		{"patches: [{path: gone.yaml}]", "", "gone.yaml"},
		{"patches: [{patch: " + operations + "}]", "", "must specify a target"},
		{"patchesJson6902: [{" + target + ", patch: '[{value: hunter2'}]", "", "invalid character"},
		{"patchesStrategicMerge: [" + malformed + "]", "", "written in place"},
		{"generators: [" + malformed + "]", "", "written in place"},
		{listed, "kind: Secret\nstringData: {a: hunter2}\n", "missing metadata.name"},
		{listed, "- hunter2\n", "a.yaml"},
		{listed, secret + "data: {a: *hunter2}\n", "unknown anchor"},
		{listed, secret + "data: {a: !!int hunter2}\n", "cannot decode"},
		{listed + "replacements: [{source: {kind: Secret, fieldPath: stringData.a, options: {delimiter: /, index: 3}}, " +
			"targets: [{select: {kind: Secret}}]}]",
			secret, "out of bounds"},
	} {
		// Kustomize escapes the errors of a component once more.
		for header, root := range map[string]string{
			"": "resources: [b]", "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n": "components: [b]",
		} {
			_, err := load(t, "{name: a, kustomize: k}", map[string]string{
				"k/kustomization.yaml": root, "k/b/kustomization.yaml": header + c.kustomization, "k/b/a.yaml": c.file,
			})
			const inDecimal = "104 117 110"
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter") ||
				strings.Contains(err.Error(), inDecimal) {
				t.Errorf("%s, with %s: got %v, want %q", root, c.kustomization, err, c.want)
			}
		}
	}
}
