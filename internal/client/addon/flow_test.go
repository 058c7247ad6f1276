package addon

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
)

const (
	oldPassword = "ops:hunter2-before"
	newPassword = "ops:sesame42-after"
	withSecret  = "secretValues: {login.password: {env: PASSWORD}}"
	// passes sends the password through functions, into a value, a line, a list, a number and a key.
	passes = `apiVersion: v1
kind: ConfigMap
metadata:
  name: a
  annotations: {checksum: {{ sha256sum .Values.login.password }}, colour: {{ .Values.colour }} }
  labels: { {{ .Values.login.password | b32enc | trunc 16 }}: x }
data:
  encoded: {{ b64enc .Values.login.password }}
  config: |
    level = {{ .Values.colour }}
    login = {{ upper .Values.login.password }}
args: [--plain, --as={{ .Values.login.password | trunc -6 }}]
size: {{ len .Values.login.password | add 9000 }}
`
	chartDefaults = "login: {password: ''}"
)

var cluster134 = capabilities{kubernetes: "v1.34.3"}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func loadChartOf(t *testing.T, template, keys, password string) *Addon {
	t.Helper()
	return &must(load(t, "{name: a, chart: c, "+keys+"}", map[string]string{
		"c/Chart.yaml": chartFile, "c/values.yaml": chartDefaults, "c/templates/a.yaml": template, "PASSWORD": password,
	}))[0]
}

// storedRelease returns an add-on's release as Helm stores it.
func storedRelease(t *testing.T, a *Addon) (stored *helmrelease.Release) {
	t.Helper()
	if err := json.Unmarshal(must(json.Marshal(must(a.chart.render(t.Context(), a.Addon, cluster134)))), &stored); err != nil {
		t.Fatal(err)
	}
	return stored
}

func traced(t *testing.T, a *Addon, stored ...*helmrelease.Release) (flow, object) {
	t.Helper()
	l := lineage{wanted: a, next: storedRelease(t, a), stored: stored}
	return l.trace(t.Context(), func() (capabilities, error) { return cluster134, nil }), must(parseObjects(l.next.Manifest))[0]
}

// expectShown also fails if the text has anything that the template passes makes of a password.
func expectShown(t *testing.T, text string, want ...string) {
	t.Helper()
	for _, password := range []string{oldPassword, newPassword} {
		for _, made := range []string{
			base64.StdEncoding.EncodeToString([]byte(password)), fmt.Sprintf("%x", sha256.Sum256([]byte(password))),
			strings.ToUpper(password), password[len(password)-6:], "N5YHGO", "9018",
		} {
			if strings.Contains(text, made) {
				t.Errorf("%s is shown in:\n%s", made, text)
			}
		}
	}
	for _, phrase := range want {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not shown in:\n%s", phrase, text)
		}
	}
}

func TestWhatIsMadeFromASecretValueIsMasked(t *testing.T) {
	f, o := traced(t, loadChartOf(t, passes, "values: {colour: red}, "+withSecret, newPassword))
	expectShown(t, f.show(o, nil), "encoded: (secret)", "checksum: (secret)", "colour: red", "level = red", "--plain", "name: a")
	refusal := errors.New(`Invalid value: "` + base64.StdEncoding.EncodeToString([]byte(newPassword)) + `": too red`)
	expectShown(t, f.conceal(refusal).Error(), `Invalid value: "(secret)": too red`)
}

func TestALiveObjectHidesTheFormerSecret(t *testing.T) {
	const plain = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, annotations: {colour: blue}}"
	for name, c := range map[string]struct {
		template, keys, password, after string
		unannotated                     bool
	}{
		"it stays":                    {passes, withSecret, oldPassword, "encoded: (secret)\n", false},
		"it changes":                  {passes, withSecret, newPassword, "encoded: (secret, new)", false},
		"an older Slipway applied it": {passes, withSecret, newPassword, "encoded: (secret, new)", true},
		"the chart drops it":          {plain, withSecret, newPassword, "", false},
		"the file drops it":           {plain, "", "", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			old := storedRelease(t, loadChartOf(t, passes, "values: {colour: red}, "+withSecret, oldPassword))
			if c.unannotated {
				old.Chart.Metadata.Annotations = nil
			}
			live := must(parseObjects(old.Manifest))[0]
			live.SetFinalizers([]string{"of-another"})
			f, next := traced(t, loadChartOf(t, c.template, "values: {colour: blue}, "+c.keys, c.password), old)
			expectShown(t, f.show(live, nil), "colour: red", "level = red", "of-another")
			expectShown(t, f.show(next, live), "colour: blue", c.after)
		})
	}
}

func TestAChartThatChecksItsSecret(t *testing.T) {
	const keys = "values: {colour: red}, " + withSecret
	beforeSize, _, _ := strings.Cut(passes, "size:")
	splits := `{{ if not (contains ":" .Values.login.password) }}{{ fail "no user" }}{{ end }}` + beforeSize
	f, o := traced(t, loadChartOf(t, splits, keys, newPassword))
	expectShown(t, f.show(o, nil), "colour: red")

	insists := `{{ if not (hasPrefix "ops" .Values.login.password) }}{{ fail "not ops" }}{{ end }}` + passes
	f, o = traced(t, loadChartOf(t, insists, keys, newPassword))
	expectShown(t, f.show(o, nil), "(secret)")
}

func TestAChartsErrorShowsNoSecret(t *testing.T) {
	const fails = `{{ fail (printf "cannot use %s here" (b64enc .Values.login.password)) }}`
	for template, want := range map[string]string{
		fails: "cannot use (secret) here",
		`{{ if hasPrefix "ops" .Values.login.password }}` + fails + "{{ end }}": "one of its secretValues",
	} {
		expectShown(t, fmt.Sprint(loadChartOf(t, template, withSecret, newPassword).Doubt()), want)
	}
}

func TestAChartWithoutSecretValuesIsShownWhole(t *testing.T) {
	f, o := traced(t, loadChartOf(t, configMap+"data: {a: {{ randAlpha 8 }} }", "", ""))
	if got := f.show(o, nil); got != toYAML(withoutSecretData(o, nil).Object) {
		t.Errorf("got %s", got)
	}
}

func TestASecretObjectKeepsItsKeysAndMarks(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {same: fixed, own: {{ .Values.login.password }} }"
	old := storedRelease(t, loadChartOf(t, secret, withSecret, oldPassword))
	f, next := traced(t, loadChartOf(t, secret, withSecret, newPassword), old)
	live := must(parseObjects(old.Manifest))[0]
	foldStringData(live)
	foldStringData(next)
	expectShown(t, f.show(next, live), "same: (secret)\n", "own: (secret, new)")
}
