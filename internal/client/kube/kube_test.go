package kube

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// serve returns a client of an API whose answers come from fn.
func serve(t *testing.T, fn func(*http.Request) (code int, body string)) *Client {
	t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		code, body := fn(req)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	client, err := New(server.Listener.Addr().String(), &tls.Config{RootCAs: roots}, new(net.Dialer).DialContext)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func wantRequest(t *testing.T, req *http.Request, want string) {
	t.Helper()
	query := req.URL.Query()
	query.Del("timeout")
	body, err := io.ReadAll(req.Body)
	if got := fmt.Sprintf("%s %s?%s %s %s", req.Method, req.URL.Path, query.Encode(), req.Header.Get("Content-Type"), body); got != want || err != nil {
		t.Errorf("got  %s (%v)\nwant %s", got, err, want)
	}
}

func TestObserve(t *testing.T) {
	items := map[string]string{
		"/api/v1/nodes": `{"metadata": {"name": "new"}}, {"metadata": {"name": "w1"}, "status": {
			"addresses": [{"type": "ExternalIP", "address": "198.51.100.1"}, {"type": "InternalIP", "address": "192.0.2.21"}],
			"conditions": [{"type": "Ready", "status": "True", "message": "fine"}], "nodeInfo": {"kubeletVersion": "v1.34.3"}}}`,
		"/api/v1/namespaces/kube-system/pods": `{"metadata": {"name": "leaving", "deletionTimestamp": "2030-01-01T00:00:00Z"}},
			{"metadata": {"name": "evicted"}, "status": {"phase": "Failed"}},
			{"metadata": {"name": "crashing", "labels": {"k8s-app": "kube-dns"}}, "spec": {"nodeName": "w1"},
			 "status": {"containerStatuses": [{"restartCount": 3, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}}`,
		systemLeases:                `{"metadata": {"name": "kube-scheduler"}, "spec": {"holderIdentity": "cp1_1"}}, {"metadata": {"name": "free"}}`,
		"/apis/apps/v1/deployments": `{"metadata": {"name": "coredns", "namespace": "kube-system"}}`,
	}
	got, err := serve(t, func(req *http.Request) (int, string) {
		if name, named := strings.CutPrefix(req.URL.Path, "/api/v1/namespaces/kube-system/configmaps/"); named && name == "kubeadm-config" {
			return 200, `{"data":{"of":"kubeadm"}}`
		} else if named || regexp.MustCompile(`/(cluster-info|kube-proxy|kube-dns|.*:.*)$`).MatchString(req.URL.Path) {
			return status(404)
		}
		return 200, `{"items": [` + items[req.URL.Path] + `]}`
	}).Observe(t.Context())
	want := &state.API{
		Nodes:   map[string]state.Node{"new": {Problem: "it has reported no status"}, "w1": {Address: netip.MustParseAddr("192.0.2.21"), Ready: true, Version: "v1.34.3"}},
		Pods:    []state.Pod{{Name: "crashing", App: "kube-dns", Node: "w1", Problem: "CrashLoopBackOff", Restarts: 3}},
		Leaders: map[string]string{"kube-scheduler": "cp1_1"},
		Objects: map[state.ObjectRef]json.RawMessage{
			{Kind: "ConfigMap", Namespace: "kube-system", Name: "kubeadm-config"}: []byte(`{"data":{"of":"kubeadm"}}`),
			{Kind: "Deployment", Namespace: "kube-system", Name: "coredns"}:       []byte(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"coredns","namespace":"kube-system"}}`),
		},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
	}
}

func TestOneFailedListIsNoObservation(t *testing.T) {
	client := serve(t, func(req *http.Request) (int, string) {
		return cmp.Or(map[string]int{"/api/v1/services": 500}[req.URL.Path], 200), "{}"
	})
	if api, err := client.Observe(t.Context()); api != nil || err == nil {
		t.Errorf("got %+v, %v: the Services would pass as absent", api, err)
	}
}

func TestApplyTellsRefusalsFromFailures(t *testing.T) {
	for _, c := range []struct {
		code                int
		permanent, answered bool
	}{{422, true, true}, {403, true, true}, {404, false, true}, {409, false, true}, {503, false, false}} {
		err := serve(t, func(req *http.Request) (int, string) {
			wantRequest(t, req, "PATCH /api/v1/namespaces/kube-system/configmaps/a?fieldManager=slipway&force=true application/apply-patch+yaml {}")
			return c.code, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": "because"}`, c.code)
		}).Apply(t.Context(), state.ObjectRef{Kind: "ConfigMap", Namespace: "kube-system", Name: "a"}, []byte("{}"))
		if err == nil || !strings.Contains(err.Error(), "ConfigMap/a: because") || Permanent(err) != c.permanent || Answered(err) != c.answered {
			t.Errorf("%+v: got %v, permanent %v, answered %v", c, err, Permanent(err), Answered(err))
		}
	}
}

func TestRemarkPatchesTheVersionThatItRead(t *testing.T) {
	const taints = `"spec":{"taints":[{"key":"a","effect":"NoExecute","timeAdded":"2030-01-01T00:00:00Z"}]}`
	patches := make(chan struct{}, 10)
	err := serve(t, func(req *http.Request) (int, string) {
		if req.Method != http.MethodGet {
			patches <- struct{}{}
			wantRequest(t, req, `PATCH /api/v1/nodes/w1?fieldManager=slipway application/merge-patch+json `+
				`{"metadata":{"labels":{"new":"","old":null},"resourceVersion":"7"}}`)
		}
		return 200, `{"metadata": {"resourceVersion": "7", "labels": {"old": "1"}}, ` + taints + `}`
	}).EditMetadata(t.Context(), "w1", func(m state.Metadata) state.Metadata {
		m.Labels = map[string]string{"new": ""}
		return m
	})
	if err != nil || len(patches) != 1 {
		t.Errorf("got %v after %d patches", err, len(patches))
	}
}
