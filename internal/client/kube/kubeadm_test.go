package kube

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

func status(code int) (int, string) {
	return code, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "reason": %q}`, code, map[int]string{404: "NotFound", 409: "Conflict"}[code])
}

func TestKubeletConfigFallsBackToTheNewestLegacyOneThatFits(t *testing.T) {
	for want, present := range map[string][]string{
		"kubelet-config":      {"kubelet-config", "kubelet-config-1.33"},
		"kubelet-config-1.23": {"kubelet-config-1.9", "kubelet-config-1.21", "kubelet-config-1.23", "kubelet-config-1.34"},
		"":                    {"kubelet-config-1.34"},
	} {
		got, err := serve(t, func(req *http.Request) (int, string) {
			switch name := path.Base(req.URL.Path); {
			case name == "version":
				return 200, `{"gitVersion": "v1.33.4"}`
			case slices.Contains(present, name):
				return 200, `{"data": {"kubelet": "` + name + `"}}`
			}
			return status(404)
		}).KubeletConfig(t.Context())
		if got != want || err != nil {
			t.Errorf("among %v: got %q, %v", present, got, err)
		}
	}
}

func TestMergeBeginsAnewAfterAConflict(t *testing.T) {
	reads := 0
	var sent []string
	err := serve(t, func(req *http.Request) (int, string) {
		if req.Method == http.MethodGet {
			reads++
			return 200, fmt.Sprintf(`{"metadata": {"resourceVersion": "%d"}, "data": {"theirs": "%[1]d"}}`, reads)
		}
		body, _ := io.ReadAll(req.Body)
		if sent = append(sent, string(body)); reads == 1 {
			return status(409)
		}
		return 200, "{}"
	}).Merge(t.Context(), state.ObjectRef{Kind: "ConfigMap", Namespace: "kube-system", Name: "a"}, func(live json.RawMessage) json.RawMessage {
		var object struct {
			Data map[string]string `json:"data"`
		}
		_ = json.Unmarshal(live, &object)
		merged, _ := json.Marshal(object)
		return merged
	})
	want := []string{`{"data":{"theirs":"1"},"metadata":{"resourceVersion":"1"}}`, `{"data":{"theirs":"2"},"metadata":{"resourceVersion":"2"}}`}
	if err != nil || !slices.Equal(sent, want) {
		t.Errorf("got %q, %v", sent, err)
	}
}
