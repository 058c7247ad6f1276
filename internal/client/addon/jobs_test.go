package addon

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// jobAPI is an API server whose Jobs end as soon as they are made, and go as soon as they have a time to live.
type jobAPI struct {
	mu      sync.Mutex
	objects map[string]object
	// outcome is the condition that a new Job gets.
	outcome string
	runs    int
}

var jobAPIDiscovery = map[string]string{
	"/api":  `{"versions": ["v1"]}`,
	"/apis": `{"groups": [{"name": "batch", "versions": [{"groupVersion": "batch/v1", "version": "v1"}]}]}`,
	"/api/v1": `{"groupVersion": "v1", "resources": [
		{"name": "namespaces", "kind": "Namespace"}, {"name": "configmaps", "kind": "ConfigMap", "namespaced": true}]}`,
	"/apis/batch/v1": `{"groupVersion": "batch/v1", "resources": [{"name": "jobs", "kind": "Job", "namespaced": true}]}`,
}

func (api *jobAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	api.mu.Lock()
	defer api.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	name := r.URL.Path
	var answer any
	switch live := api.objects[name]; {
	case jobAPIDiscovery[name] != "":
		answer = json.RawMessage(jobAPIDiscovery[name])
	case path.Base(name) == "configmaps":
		items := []object{}
		for key, o := range api.objects {
			if path.Dir(key) == name {
				items = append(items, o)
			}
		}
		answer = map[string]any{"apiVersion": "v1", "kind": "ConfigMapList", "items": items}
	case r.Method == http.MethodPatch && strings.Contains(r.Header.Get("Content-Type"), "apply"):
		answer = api.apply(r, live)
	case live == nil:
		http.NotFound(w, r)
		return
	case r.Method == http.MethodPatch:
		if patch, _ := io.ReadAll(r.Body); strings.Contains(string(patch), `"ttlSecondsAfterFinished":0`) {
			delete(api.objects, name)
		}
		answer = live
	default:
		answer = live
	}
	if err := json.NewEncoder(w).Encode(answer); err != nil {
		panic(err)
	}
}

func (api *jobAPI) apply(r *http.Request, live object) object {
	o := &unstructured.Unstructured{}
	if err := json.NewDecoder(r.Body).Decode(o); err != nil {
		panic(err)
	}
	if r.URL.Query().Has("dryRun") {
		return o
	}
	if o.GetKind() == "Job" && live == nil {
		api.runs++
		o.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": api.outcome, "status": "True"}}}
	} else if live != nil {
		o.Object["status"] = live.Object["status"]
	}
	if api.objects[r.URL.Path] = o; fleeting(o) {
		delete(api.objects, r.URL.Path)
	}
	return o
}

func TestAJobThatRemovesItselfMustHaveSucceeded(t *testing.T) {
	const jobPath = "/apis/batch/v1/namespaces/default/jobs/migrate"
	job := &unstructured.Unstructured{}
	text := `{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"}, "spec": {"ttlSecondsAfterFinished": 0}}`
	if err := job.UnmarshalJSON([]byte(text)); err != nil {
		t.Fatal(err)
	}
	api := &jobAPI{objects: map[string]object{}, outcome: "Failed"}
	server := httptest.NewServer(api)
	defer server.Close()
	addons := []Addon{{Addon: clusterfile.Addon{Name: "database"}, Digest: "first", objects: []object{job}}}
	c, err := Open(&rest.Config{Host: server.URL, QPS: -1}, addons, nil)
	if err != nil {
		t.Fatal(err)
	}
	apply := func() error { return c.Apply(t.Context(), "database", nil, func(string) {}) }
	differs := func() bool {
		found, err := c.Observe(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return found["database"].Differs()
	}

	for range 2 {
		if err := apply(); !strings.Contains(fmt.Sprint(err), "migrate is not ready") || !differs() {
			t.Fatalf("a failed Job passes as done: %v", err)
		}
	}
	delete(api.objects, jobPath)
	api.outcome = "Complete"
	for range 2 {
		if err := apply(); err != nil || differs() {
			t.Fatalf("a Job that has succeeded does not pass as done: %v", err)
		}
	}
	if api.runs != 2 || api.objects[jobPath] != nil {
		t.Errorf("it ran %d times, and what is left of it is %v", api.runs, api.objects[jobPath])
	}
}

func TestAChartsJobThatRemovesItselfMustHaveSucceeded(t *testing.T) {
	s := newScene(t, trouble{})
	outcome, runs := jobGivenUp, 0
	s.api.made = func(o object) {
		if o.GetKind() == "Job" {
			o.Object["status"], runs = fromYAML(outcome), runs+1
		}
	}
	job := strings.Replace(workload("Job", ""), "spec: {", "spec: {ttlSecondsAfterFinished: 0, ", 1)
	differs := func(a Addon) bool {
		return must(must(Open(s.config, []Addon{a}, nil)).Observe(t.Context()))["a"].Differs()
	}

	// The second chart differs only in a secret value, which its record does not show.
	for i, password := range []string{oldPassword, newPassword} {
		a := *loadChartOf(t, job, withSecret, password)
		s.api.edit(func() { outcome = jobGivenUp })
		for range 2 {
			s.expectError(s.apply(a), "Job/default/work is not ready", "backoff limit")
		}
		s.api.edit(func() {
			s.api.drop("Job")
			outcome = jobDone
		})
		if !differs(a) {
			t.Error("a failed Job that was deleted passes as done")
		}
		for range 2 {
			if err := s.apply(a); err != nil || differs(a) {
				t.Fatalf("a Job that has succeeded does not pass as done: %v", err)
			}
		}
		s.api.edit(func() {
			if runs != 2*(i+1) || s.api.objects[workPath] != nil {
				t.Errorf("it ran %d times, and what is left of it is %v", runs, s.api.objects[workPath])
			}
		})
	}
}

func TestAPodThatHasFailedIsNotReady(t *testing.T) {
	for status, want := range map[string]string{podExited: "it has failed; pod work: main ended with 3", "{phase: Unknown}": "its state is unknown", podSucceeded: ""} {
		s := newScene(t, trouble{status: status})
		a := s.manifests(workload("Pod", ""))
		err := s.applyUntil("unknown", a)
		lacks := must(must(Open(s.config, []Addon{a}, nil)).Observe(t.Context()))["a"].Lacks
		if ready := want == ""; ready != (err == nil) || ready != (lacks == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: the apply ends with %v, and the add-on lacks %q", status, err, lacks)
		}
	}
}
