package addon

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// storeAPI is an API server that keeps what it is given, which is enough for Helm. It has no controllers, and its watches stay silent.
type storeAPI struct {
	mu sync.Mutex
	// objects has them by their path.
	objects map[string]object
	// made stands for the controllers. It sees each object before that is first stored.
	made func(o object)
}

var storedKinds = map[string][]string{
	"v1":       {"Namespace", "ConfigMap", "Secret", "Pod", "Event", "PersistentVolumeClaim"},
	"batch/v1": {"Job"},
	"apps/v1":  {"Deployment", "StatefulSet"},
}

func groupPath(version string) string {
	if version == "v1" {
		return "/api/v1"
	}
	return "/apis/" + version
}

func plural(kind string) string { return strings.ToLower(kind) + "s" }

// documents has discovery's answers. Helm also looks in OpenAPI's whether the server validates fields.
func documents() map[string]any {
	found := map[string]any{"/version": map[string]string{"gitVersion": "v1.34.3"}, "/api": metav1.APIVersions{Versions: []string{"v1"}}}
	groups, schemas := metav1.APIGroupList{}, map[string]any{}
	for version, kinds := range storedKinds {
		group := must(schema.ParseGroupVersion(version)).Group
		resources, operations := metav1.APIResourceList{GroupVersion: version}, map[string]any{}
		for _, kind := range kinds {
			resources.APIResources = append(resources.APIResources, metav1.APIResource{Name: plural(kind), Kind: kind, Namespaced: kind != "Namespace"})
			operations["/"+kind] = json.RawMessage(fmt.Sprintf(`{"patch": {"parameters": [{"name": "fieldValidation", "in": "query"}],
				"x-kubernetes-group-version-kind": {"group": %q, "version": "v1", "kind": %q}}}`, group, kind))
		}
		at := groupPath(version)
		found[at], found["/openapi/v3"+at] = resources, map[string]any{"openapi": "3.0.0", "paths": operations}
		schemas[at[1:]] = map[string]string{"serverRelativeURL": "/openapi/v3" + at}
		if group != "" {
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: group, Versions: []metav1.GroupVersionForDiscovery{{GroupVersion: version, Version: "v1"}}})
		}
	}
	found["/apis"], found["/openapi/v3"] = groups, map[string]any{"paths": schemas}
	return found
}

func newStoreAPI(t *testing.T) (*storeAPI, *rest.Config) {
	api := &storeAPI{objects: map[string]object{}, made: func(object) {}}
	server := httptest.NewServer(api)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return api, &rest.Config{Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
}

func fromYAML(text string) (value map[string]any) {
	return *must(&value, yaml.Unmarshal([]byte(text), &value))
}

// add takes an object of the core API. The caller has the lock, or nothing runs yet.
func (api *storeAPI) add(o object) {
	api.objects[path.Join("/api/v1/namespaces", o.GetNamespace(), plural(o.GetKind()), o.GetName())] = o
}

// drop deletes every object of a kind. The caller has the lock.
func (api *storeAPI) drop(kind string) {
	maps.DeleteFunc(api.objects, func(_ string, o object) bool { return o.GetKind() == kind })
}

// edit runs a change under the lock.
func (api *storeAPI) edit(change func()) {
	api.mu.Lock()
	defer api.mu.Unlock()
	change()
}

func (api *storeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if query := r.URL.Query(); query.Has("watch") && !query.Has("sendInitialEvents") {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		return
	}
	api.mu.Lock()
	defer api.mu.Unlock()
	answer := api.answer(r)
	if answer == nil {
		w.WriteHeader(http.StatusNotFound)
		answer = json.RawMessage(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404}`)
	}
	_ = json.NewEncoder(w).Encode(answer) // the client may have gone
}

// answer returns nil for what does not exist.
func (api *storeAPI) answer(r *http.Request) any {
	live := api.objects[r.URL.Path]
	switch document := documents()[r.URL.Path]; {
	case document != nil:
		return document
	case r.URL.Query().Has("watch"): // The client then lists.
		return nil
	case r.Header.Get("Content-Type") == string(types.MergePatchType):
		// The only such patch gives a Job its time to live.
		if delete(api.objects, r.URL.Path); live == nil {
			return nil
		}
	case r.Method != http.MethodGet && r.Method != http.MethodDelete:
		return api.store(r, live)
	case live == nil:
		return api.list(r)
	case r.Method == http.MethodDelete:
		if delete(api.objects, r.URL.Path); live.GetKind() == "Job" {
			api.drop("Pod")
		}
	}
	return live
}

func (api *storeAPI) store(r *http.Request, live object) object {
	o, at := &unstructured.Unstructured{}, r.URL.Path
	must(o, json.NewDecoder(r.Body).Decode(o))
	if r.Method == http.MethodPost {
		at += "/" + o.GetName()
	}
	o.SetUID(types.UID("uid-" + o.GetName()))
	if r.URL.Query().Has("dryRun") {
		return o
	}
	if live == nil {
		api.made(o)
	} else if status, has := live.Object["status"]; has {
		o.Object["status"] = status
	}
	if api.objects[at] = o; fleeting(o) {
		delete(api.objects, at) // it has ended, and its time to live has passed
	}
	return o
}

// list returns nil for a path that is not that of a collection.
func (api *storeAPI) list(r *http.Request) any {
	byLabel, byField := must(labels.Parse(r.URL.Query().Get("labelSelector"))), must(fields.ParseSelector(r.URL.Query().Get("fieldSelector")))
	items := []object{}
	for _, at := range slices.Sorted(maps.Keys(api.objects)) {
		o, has := api.objects[at], fields.Set{}
		for _, wanted := range byField.Requirements() {
			has[wanted.Field], _, _ = unstructured.NestedString(o.Object, strings.Split(wanted.Field, ".")...)
		}
		if path.Dir(at) == r.URL.Path && byLabel.Matches(labels.Set(o.GetLabels())) && byField.Matches(has) {
			items = append(items, o)
		}
	}
	for version, kinds := range storedKinds {
		for _, kind := range kinds {
			if path.Base(r.URL.Path) == plural(kind) {
				return map[string]any{"apiVersion": version, "kind": kind + "List", "metadata": map[string]string{"resourceVersion": "1"}, "items": items}
			}
		}
	}
	return nil
}
