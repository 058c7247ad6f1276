package clusterfile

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

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Local is the absolute path of the add-on's files once Resolve has run, and empty for a chart from a repository.
func (a Addon) Local() string { return a.local }

// Patience returns the add-on's timeout: how long it may take to become ready.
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

func readChart(e *yamltree.Element) (c Chart) {
	switch text := e.Text(); {
	case !e.Is(yaml.ScalarNode):
		e.DecodeStruct(&c)
	case strings.HasPrefix(text, "oci://"):
		c.Repository, c.Name = path.Split(text)
		c.Name, c.Version, _ = strings.Cut(c.Name, ":")
	case strings.Contains(text, "://"):
		e.Fail("for a chart from a repository, write {repository: URL, name: NAME, version: VERSION}")
	default:
		c.Path = e.ReadText()
	}
	c.Repository = strings.TrimRight(c.Repository, "/")
	u, err := url.Parse(c.Repository)
	switch {
	case e.Failed || c == Chart{Path: c.Path}:
	case c.Path != "":
		e.Fail("a chart has a path or a repository, not both")
	case err != nil || !slices.Contains([]string{"https", "http", "oci"}, u.Scheme) || u.Host == "" || u.User != nil || u.RawQuery != "":
		e.Get("repository").Fail("must be an https or oci URL with no user or query, such as https://charts.example.com")
	case c.Name == "" || strings.ContainsAny(c.Name, "/: "):
		e.Get("name").Fail("the chart needs its name in the repository")
	case !exactVersion.MatchString(c.Version):
		e.Get("version").Fail("the chart needs an exact version, such as 1.2.3, so that the same file always means the same")
	}
	return c
}

func (r *resolver) addons(addons []Addon) {
	for i, a := range pointers(addons) {
		a.local = cmp.Or(a.Manifests, a.Kustomize, a.Chart.Path)
		r.makeAbsolute(&a.local)
		for key, secret := range a.SecretValues {
			a.SecretValues[key] = r.secret(secret, ForAddons, r.readLine)
		}
		readLocalFile(r, fmt.Sprintf("addons[%d].values", i), &a.Values, nil)
	}
}
