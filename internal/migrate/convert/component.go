package convert

import (
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// component is a key of the cluster file's components.
type component string

const (
	etcd              component = "etcd"
	apiServer         component = "apiServer"
	controllerManager component = "controllerManager"
	scheduler         component = "scheduler"
	kubelet           component = "kubelet"
	kubeProxy         component = "kubeProxy"
)

// pod is nil for a component that is no static pod.
func (k component) pod(s *clusterfile.Settings) *clusterfile.StaticPod {
	switch k {
	case etcd:
		return &s.Components.Etcd
	case apiServer:
		return &s.Components.APIServer
	case controllerManager:
		return &s.Components.ControllerManager
	case scheduler:
		return &s.Components.Scheduler.StaticPod
	}
	return nil
}

func (k component) isPod() bool { return k.pod(&clusterfile.Settings{}) != nil }

func (k component) args(s *clusterfile.Settings) *clusterfile.Args {
	switch k {
	case kubelet:
		return &s.Components.Kubelet.Args
	case kubeProxy:
		return &s.Components.KubeProxy.Args
	}
	return &k.pod(s).Args
}

func (k component) config(s *clusterfile.Settings) *json.RawMessage {
	switch k {
	case scheduler:
		return &s.Components.Scheduler.Config
	case kubeProxy:
		return &s.Components.KubeProxy.Config
	}
	return &s.Components.Kubelet.Config
}

// slot names a setting of the component.
func (k component) slot(sort string, keys ...string) string {
	return fmt.Sprintf("%s %s %q", k, sort, keys)
}

// part is one component on some nodes.
type part struct {
	*conversion
	component
	to scope
}

func (c *conversion) part(k component, to scope) part { return part{c, k, to} }

func (p part) env(variables *input.Value) {
	variables.EachText(func(v *input.Value) { p.variable(v.Key, v.Text(), v) })
}

func (p part) variable(name, text string, from ...*input.Value) {
	if !harmlessVariable.MatchString(name) || input.LooksSecret(name, text) {
		input.RefuseAll(from, "it may be a secret; add it to the component's env yourself")
		return
	}
	p.setSlot(p.to, p.slot("variable", name), text, func(s *clusterfile.Settings) {
		switch p.component {
		case kubeProxy:
			put(&s.Components.KubeProxy.Env, name, text)
		case kubelet:
			put(&s.Components.Kubelet.Env, name, clusterfile.Value{Text: text})
		default:
			put(&p.pod(s).Env, name, clusterfile.Value{Text: text})
		}
	}, from...)
}

// mount adds a mount to a static pod. sealos writes each of its own twice.
func (p part) mount(m clusterfile.Mount, from ...*input.Value) {
	if allText(from...) {
		p.set(p.to, func(s *clusterfile.Settings) { p.pod(s).Mounts = lists.AppendNew(p.pod(s).Mounts, m) }, from...)
	}
}

// harmlessVariable matches the environment variables that are known to hold no
// secret. Any other could, whatever its name.
var harmlessVariable = regexp.MustCompile(`^(GO(GC|MAXPROCS|MEMLIMIT|DEBUG|TRACEBACK)|TZ|SSL_CERT_(FILE|DIR)|` +
	`(ETCD|KUBE)_\w+|(?i:(https?|no)_proxy))$`)
