package spec

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Local is the absolute path of the add-on's files once Resolve has run, and empty for a chart from a repository.
func (a Addon) Local() string { return a.local }

// Patience is how long the add-on may take to become ready.
func (a Addon) Patience() time.Duration { return cmp.Or(a.Timeout.Duration, 5*time.Minute) }

// Home is the add-on's namespace.
func (a Addon) Home() string { return cmp.Or(a.Namespace, "default") }

// Remote says that the chart comes from a repository.
func (c Chart) Remote() bool { return c.Repository != "" }

func (c Chart) String() string {
	if !c.Remote() {
		return c.Path
	}
	return c.Repository + "/" + c.Name + ":" + c.Version
}

var exactVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$`)

func readChart(e *element) (c Chart) {
	switch text := e.text(); {
	case !e.is(yaml.ScalarNode):
		e.DecodeStruct(&c)
	case strings.HasPrefix(text, "oci://"):
		c.Repository, c.Name = path.Split(text)
		c.Name, c.Version, _ = strings.Cut(c.Name, ":")
	case strings.Contains(text, "://"):
		e.fail("for a chart from a repository, write {repository: URL, name: NAME, version: VERSION}")
	default:
		c.Path = e.ReadText()
	}
	c.Repository = strings.TrimRight(c.Repository, "/")
	u, err := url.Parse(c.Repository)
	switch {
	case e.failed || c == Chart{Path: c.Path}:
	case c.Path != "":
		e.fail("a chart has a path or a repository, not both")
	case err != nil || !slices.Contains([]string{"https", "http", "oci"}, u.Scheme) || u.Host == "" || u.User != nil || u.RawQuery != "":
		e.get("repository").fail("must be an https or oci URL with no user or query, such as https://charts.example.com")
	case c.Name == "" || strings.ContainsAny(c.Name, "/: "):
		e.get("name").fail("the chart needs its name in the repository")
	case !exactVersion.MatchString(c.Version):
		e.get("version").fail("the chart needs an exact version, such as 1.2.3, so that the same file always means the same")
	}
	return c
}

func readValues(e *element) (v Values) {
	if e.is(yaml.ScalarNode) && e.parent != nil {
		v.path = readLocalPath(e)
	} else if e.expect(yaml.MappingNode, "a mapping") {
		v.JSON = e.ReadJSON()
	}
	return v
}

// maxReleaseName is Helm's limit.
const maxReleaseName = 53

func checkAddons(addons *element) {
	checkItemNames(addons)
	for _, e := range addons.items() {
		if len(e.get("name").text()) > maxReleaseName {
			e.get("name").fail("an add-on's name has at most %d characters", maxReleaseName)
		}
		if namespace := e.get("namespace"); namespace.text() != "" && len(validation.IsDNS1123Label(namespace.text())) > 0 {
			namespace.fail("%s is not the name of a namespace", quote(namespace.text()))
		}
		sources := slices.DeleteFunc([]*element{e.get("manifests"), e.get("kustomize"), e.get("chart")}, func(source *element) bool {
			return !source.failed && source.text() == "" && len(source.keys()) == 0
		})
		if len(sources) != 1 && e.is(yaml.MappingNode) {
			e.fail("an add-on has exactly one of manifests, kustomize and chart")
		}
		for _, key := range []string{"manifests", "kustomize"} {
			if strings.Contains(e.get(key).text(), "://") {
				e.get(key).fail("must be a local path; download it, so that the same file always means the same")
			}
		}
		for _, key := range []string{"values", "secretValues", "skipCRDs"} {
			if e.get(key).given() && !e.get("chart").given() && !e.get("chart").failed {
				e.get(key).failKey("has no effect without a chart, so remove it")
			}
		}
		for _, secret := range e.get("secretValues").keys() {
			if !secret.given() || slices.Contains(strings.Split(secret.name(), "."), "") {
				secret.failKey("write KEY.KEY: {env: NAME}, or {file: PATH}")
			}
		}
		for _, image := range e.get("images").items() {
			checkImage(image)
		}
	}
}

func (r *resolver) addons(addons []Addon) {
	for i, a := range pointers(addons) {
		a.local = cmp.Or(a.Manifests, a.Kustomize, a.Chart.Path)
		r.locate(&a.local)
		for key, secret := range a.SecretValues {
			a.SecretValues[key] = r.secret(secret, ForAddons, r.readLine)
		}
		if a.Values.path == "" {
			continue
		}
		if values, ok := readLocalFile(r, fmt.Sprintf("addons[%d].values", i), a.Values.path, func(*Values, *element) {}); ok {
			a.Values = *values
		}
	}
}

// addonsAsWritten returns a copy whose secrets are bare references.
func addonsAsWritten(addons []Addon) []Addon {
	addons = slices.Clone(addons)
	for _, a := range pointers(addons) {
		a.SecretValues = mergeMaps(nil, a.SecretValues)
		for key, secret := range a.SecretValues {
			a.SecretValues[key] = secret.asWritten()
		}
	}
	return addons
}
