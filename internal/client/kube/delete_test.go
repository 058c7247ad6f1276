package kube

import (
	"fmt"
	"net/http"
	"path"
	"testing"
)

func TestOnlyAPodOfAReadyNodeLingers(t *testing.T) {
	for node, want := range map[string]string{"live": "cache-a on live", "dead": "", "deleted": "", "": ""} {
		got, err := serve(t, func(req *http.Request) (int, string) {
			const ready = `{"status": {"conditions": [{"type": "Ready", "status": %q}]}}`
			switch path.Base(req.URL.Path) {
			case "pods":
				return 200, fmt.Sprintf(`{"items": [{"metadata": {"name": "cache-a"}, "spec": {"nodeName": %q}}]}`, node)
			case "live":
				return 200, fmt.Sprintf(ready, "True")
			case "dead":
				return 200, fmt.Sprintf(ready, "Unknown")
			}
			return status(404)
		}).LingeringPod(t.Context(), "cache")
		if got != want || err != nil {
			t.Errorf("on the Node %q: got %q, %v; want %q", node, got, err, want)
		}
	}
}
