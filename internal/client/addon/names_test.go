package addon

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

func TestWhatASecretAddsToANameIsMasked(t *testing.T) {
	const template = `{apiVersion: v1, kind: ConfigMap, metadata: {name: login-{{ sha256sum .Values.login.password | trunc 10 }}-r{{ .Release.Revision }} } }`
	for _, path := range []string{"c/templates/a.yaml", "c/charts/sub/templates/a.yaml"} {
		s := newScene(t, trouble{})
		chartWith := func(password string) []Addon {
			files := map[string]string{"c/Chart.yaml": chartFile, "PASSWORD": password, path: template}
			if strings.Contains(path, "sub") {
				files["c/charts/sub/Chart.yaml"] = "{apiVersion: v2, name: sub, version: 1.0.0}"
			}
			return must(load(t, "{name: a, chart: c, secretValues: {login.password: {env: PASSWORD}, sub.login.password: {env: PASSWORD}}}", files))
		}
		if err := s.apply(chartWith(oldPassword)...); err != nil {
			t.Fatal(err)
		}
		next := chartWith(newPassword)
		found := must(must(Open(s.config, next, nil)).Observe(t.Context()))["a"]
		refusal := s.apply(next...)
		shown := fmt.Sprint(found.Changes[0].AddonObject, found.Changes[0].After, found.Prunes, refusal)
		expectShown(t, shown, "ConfigMap/default/login-(secret)-r2", "would now delete ConfigMap/default/login-(secret)-r1")
		for _, password := range []string{oldPassword, newPassword} {
			if made := fmt.Sprintf("%.5x", sha256.Sum256([]byte(password))); strings.Contains(shown, made) {
				t.Errorf("%s is shown in:\n%s", made, shown)
			}
		}
		if err := must(Open(s.config, next, nil)).Apply(t.Context(), "a", found.Prunes, func(string) {}); err != nil {
			t.Errorf("the masked prunes do not count as approved: %v", err)
		}
	}
}
