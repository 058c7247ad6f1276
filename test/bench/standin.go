//go:build bench

package main

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
)

// The collections that the pod network follows.
const (
	nodesPath      = "/api/v1/nodes"
	namespacesPath = "/api/v1/namespaces"
	podsPath       = "/api/v1/pods"
	policiesPath   = "/apis/networking.k8s.io/v1/networkpolicies"
)

// The types of a watch's events.
const added, modified, deleted = "ADDED", "MODIFIED", "DELETED"

// standInAPI answers lists and watches, over HTTP/2 on loopback.
type standInAPI struct {
	*httptest.Server

	mu sync.Mutex
	// events is the whole history. The resource version of each is its place in it, counted from one.
	events []apiEvent
	// grown is closed, and replaced, with each event.
	grown chan struct{}
}

type apiEvent struct {
	kind, collection, key string
	object                []byte
}

func startStandInAPI() *standInAPI {
	api := &standInAPI{grown: make(chan struct{})}
	mux := http.NewServeMux()
	for _, collection := range []string{nodesPath, namespacesPath, podsPath, policiesPath} {
		mux.HandleFunc("GET "+collection, func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("watch") == "true" {
				api.watch(w, r, collection)
			} else {
				api.list(w, collection)
			}
		})
	}
	api.Server = httptest.NewUnstartedServer(mux)
	api.EnableHTTP2 = true
	api.StartTLS()
	return api
}

// record adds an event. The object's template gets its resource version as Version, and the values as Is.
func (a *standInAPI) record(kind, collection, key, template string, values any) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	object, err := renderJSON(template, map[string]any{"Version": len(a.events) + 1, "Is": values})
	if err != nil {
		return fmt.Errorf("%s for %s: %w", template, key, err)
	}
	a.events = append(a.events, apiEvent{kind, collection, key, object})
	close(a.grown)
	a.grown = make(chan struct{})
	return nil
}

func (a *standInAPI) history() ([]apiEvent, <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.events, a.grown
}

func (a *standInAPI) list(w io.Writer, collection string) {
	events, _ := a.history()
	objects := map[string][]byte{}
	for _, e := range events {
		switch {
		case e.collection != collection:
		case e.kind == deleted:
			delete(objects, e.key)
		default:
			objects[e.key] = e.object
		}
	}
	fmt.Fprintf(w, `{"metadata":{"resourceVersion":"%d"},"items":[`, len(events))
	separator := ""
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		fmt.Fprintf(w, "%s%s", separator, objects[key])
		separator = ","
	}
	fmt.Fprintln(w, "]}")
}

func (a *standInAPI) watch(w http.ResponseWriter, r *http.Request, collection string) {
	sent, err := strconv.Atoi(r.FormValue("resourceVersion"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	for {
		events, grown := a.history()
		for ; sent < len(events); sent++ {
			if e := events[sent]; e.collection == collection {
				fmt.Fprintf(w, `{"type":%q,"object":%s}`+"\n", e.kind, e.object)
			}
		}
		w.(http.Flusher).Flush()
		select {
		case <-r.Context().Done():
			return
		case <-grown:
		}
	}
}
