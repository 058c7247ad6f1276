package kube

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

func TestDependents(t *testing.T) {
	const before, since, after = "2030-01-01T00:00:00Z", "2030-01-02T00:00:00Z", "2030-01-03T00:00:00Z"
	const token = `{"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}`
	ownedBy := func(owner string) string {
		kind, name, owned := strings.Cut(owner, "/")
		if !owned {
			return `"ownerReferences": []`
		}
		return fmt.Sprintf(`"ownerReferences": [{"apiVersion": "apps/v1", "kind": %q, "name": %q, "uid": %q, "controller": true}]`, kind, name, owner)
	}
	pod := func(name, owner, volume, started string) string {
		return fmt.Sprintf(`{"metadata": {"name": %q, "namespace": "ns", %s}, "spec": {"volumes": [%s]},
			"status": {"containerStatuses": [{"state": {"running": {"startedAt": %q}}}]}}`, name, ownedBy(owner), volume, started)
	}
	secret := func(name, created, renewed string) string {
		return fmt.Sprintf(`{"metadata": {"name": %q, "namespace": "ns", "creationTimestamp": %q, "annotations": {%q: %q}}}`, name, created, renewedAnnotation, renewed)
	}
	items := func(all ...string) string { return `"items": [` + strings.Join(all, ",") + `]` }
	const apps = "/apis/apps/v1/namespaces/ns/"
	answers := map[string]string{
		"/api/v1/pods": `"metadata": {"continue": "/second"}, ` + items(
			pod("web-1", "ReplicaSet/web-a", token, before), pod("started-since", "ReplicaSet/web-a", token, after), pod("no-token", "", "", before)),
		"/api/v1/pods/second": items(
			pod("bare", "", token, before), pod("agent-1", "DaemonSet/agent", token, before), pod("db-0", "StatefulSet/db", token, before), pod("orphan", "ReplicaSet/gone", token, before)),
		"/api/v1/secrets":          items(secret("old", before, before), secret("renewed", before, since), secret("new", after, "")),
		apps + "replicasets/web-a": `"metadata": {"namespace": "ns", ` + ownedBy("Deployment/web") + `}`,
		apps + "deployments/web":   `"spec": {}`,
		apps + "daemonsets/agent":  `"spec": {"updateStrategy": {"type": "OnDelete"}}`,
		apps + "statefulsets/db":   `"spec": {"updateStrategy": {"rollingUpdate": {"partition": 1}}}`,
	}
	client := serve(t, func(req *http.Request) (int, string) {
		if answer, ok := answers[req.URL.Path+req.URL.Query().Get("continue")]; ok {
			return http.StatusOK, "{" + answer + "}"
		}
		return http.StatusNotFound, ""
	})

	const byHand = " (nothing would replace it, so restart it yourself)"
	pods := []string{"Pod ns/web-1 (Deployment/web)", "Pod ns/bare" + byHand, "Pod ns/agent-1" + byHand, "Pod ns/db-0" + byHand, "Pod ns/orphan" + byHand}
	for kind, want := range map[state.RotationKind][]string{
		state.RotateCA:         pods,
		state.RotateAccountKey: append(slices.Clone(pods), "Secret ns/old (a service account's token)"),
	} {
		found, err := client.Dependents(t.Context(), state.Rotation{Kind: kind, Since: time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)})
		var got []string
		for _, d := range found {
			got = append(got, d.String())
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v\nwant %q", kind, got, err, want)
		}
	}
}
