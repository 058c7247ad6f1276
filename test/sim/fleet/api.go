package fleet

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// api is what the cluster holds. A workload has its pods, ready, as soon as it is applied.
type api struct {
	reports agentapi.Reports
	refuses func(path string) bool

	mu      sync.Mutex // covers the rest
	members []state.Member
	nodes   map[string]corev1.Node
	// names are those of nodes, sorted, or nil.
	names []string
	// objects are by their path.
	objects map[string]json.RawMessage
	events  []corev1.Event
}

func newAPI() *api {
	return &api{nodes: map[string]corev1.Node{}, objects: map[string]json.RawMessage{}}
}

func (a *api) started(m state.Member, process string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	node, registered := a.nodes[m.Name]
	switch {
	case process == component.Etcd && !slices.Contains(a.members, m):
		a.members = append(a.members, m)
	case process == component.Kubelet && !registered:
		node.Name, node.Status.Addresses = m.Name, []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.Address.String()}}
		a.nodes[m.Name], a.names = node, nil
	case process == component.PodNetwork:
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		a.nodes[m.Name] = node
	}
}

// SetNotReady has a Node cease to be Ready as of now.
func (f *Fleet) SetNotReady(name string) {
	f.api.mu.Lock()
	defer f.api.mu.Unlock()
	node := f.api.nodes[name]
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.Now()}}
	f.api.nodes[name] = node
}

// routes is the report of every pod network.
func (a *api) routes() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.names == nil {
		a.names = slices.Sorted(maps.Keys(a.nodes))
	}
	return a.names
}

type list[T any] struct {
	Items []T `json:"items"`
}

func (a *api) handler() http.Handler {
	mux := http.NewServeMux()
	// A nil answer is an object that is not there.
	on := func(pattern string, fn func(path string, body []byte) (any, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				return // the caller has gone, and half a body must not be stored
			}
			a.mu.Lock()
			found, err := fn(r.URL.Path, body)
			a.mu.Unlock()
			switch {
			case err != nil:
				http.Error(w, err.Error(), http.StatusBadRequest)
			case found == nil:
				http.NotFound(w, r)
			default:
				w.Header().Set("Content-Type", "application/json")
				_ = json.NewEncoder(w).Encode(found) // fails if the caller has gone
			}
		})
	}
	on("GET /api/v1/nodes", func(string, []byte) (any, error) { return list[corev1.Node]{slices.Collect(maps.Values(a.nodes))}, nil })
	on("GET /api/v1/nodes/{name}", func(at string, _ []byte) (any, error) { return a.nodes[path.Base(at)], nil })
	on("PATCH /api/v1/nodes/{name}", a.patchNode)
	on("PATCH /api/v1/nodes/{name}/status", a.patchNodeStatus)
	on("POST /api/v1/namespaces/default/events", a.addEvent)
	on("DELETE /api/v1/nodes/{name}", func(at string, _ []byte) (any, error) {
		delete(a.nodes, path.Base(at))
		a.names = nil
		return metav1.Status{Status: metav1.StatusSuccess}, nil
	})
	on("GET /api/v1/namespaces/kube-system/pods", func(string, []byte) (any, error) { return a.pods() })
	on("GET /apis/coordination.k8s.io/", func(string, []byte) (any, error) { return list[any]{}, nil })
	on("GET /", func(at string, _ []byte) (any, error) { return a.get(at), nil })
	on("PATCH /", func(at string, object []byte) (any, error) {
		if a.refuses(at) {
			return nil, errors.New("it is not admitted")
		}
		a.objects[at] = object
		return a.objects[at], nil
	})
	return mux
}

func (a *api) patchNode(at string, patch []byte) (any, error) {
	before, encodeErr := json.Marshal(a.nodes[path.Base(at)])
	after, patchErr := jsonpatch.MergePatch(before, patch)
	var node corev1.Node
	if err := errors.Join(encodeErr, patchErr, json.Unmarshal(after, &node)); err != nil {
		return nil, err
	}
	a.nodes[node.Name] = node
	return node, nil
}

// get answers for one object, or for those of a kind in all namespaces.
func (a *api) get(at string) any {
	if object, found := a.objects[at]; found {
		return object
	}
	if strings.Contains(at, "/namespaces/") || strings.Contains(at, ":") {
		return nil
	}
	return list[json.RawMessage]{a.ofKind(path.Base(at))}
}

func (a *api) ofKind(plural string) (objects []json.RawMessage) {
	for at, object := range a.objects {
		if path.Base(path.Dir(at)) == plural {
			objects = append(objects, object)
		}
	}
	return objects
}

func (a *api) pods() (pods list[corev1.Pod], _ error) {
	for _, object := range append(a.ofKind("daemonsets"), a.ofKind("deployments")...) {
		var workload appsv1.Deployment
		if err := json.Unmarshal(object, &workload); err != nil {
			return pods, err
		}
		template, placed := workload.Spec.Template, int32(0)
		for name := range a.nodes {
			pods.Items = append(pods.Items, corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: workload.Name + "-" + name, Labels: template.Labels, Annotations: template.Annotations},
				Spec:       corev1.PodSpec{NodeName: name},
				Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
			})
			if placed++; workload.Spec.Replicas != nil && placed == *workload.Spec.Replicas {
				break
			}
		}
	}
	return pods, nil
}
