package addon

import (
	"encoding/json"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-k8s/slipway/test/golden/released"
)

// releasedFiles are those that the release made its records from.
var releasedFiles = map[string]string{
	"m/a.yaml": configMap + `---
{apiVersion: v1, kind: Namespace, metadata: {name: tools}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {token: throw-away}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: idle, namespace: tools}, spec: {replicas: 0}}`,
	"c/Chart.yaml":       chartFile,
	"c/templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: {colour: {{ .Values.colour }} }}",
	"PASSWORD":           "throw-away",
}

const releasedAddons = "{name: plain, manifests: m}, {name: shop, namespace: shop, chart: c, values: {colour: red}, secretValues: {password: {env: PASSWORD}}}"

// openReleased returns a cluster with all that the release applied: the objects, its records and Helm's.
func openReleased(t *testing.T, addons []Addon) (*storeAPI, *Cluster) {
	api, config := newStoreAPI(t)
	must(api, json.Unmarshal(released.Read(t, "objects.json"), &api.objects))
	return api, must(Open(config, addons, nil))
}

func TestReleasedRecordsLoseNothingWhenWrittenAgain(t *testing.T) {
	api, c := openReleased(t, nil)
	records := must(c.records(t.Context()))
	for _, name := range []string{"plain", "shop"} {
		stored := func() (text string) {
			api.edit(func() {
				text, _, _ = unstructured.NestedString(api.objects["/api/v1/namespaces/kube-system/configmaps/slipway-addon-"+name].Object, "data", "record")
			})
			return text
		}
		written := stored()
		must(c, c.save(t.Context(), name, *records[name]))
		released.Kept(t, []byte(written), json.RawMessage(stored()))
	}
}

func TestAddonsThatTheReleaseAppliedAreInOrder(t *testing.T) {
	_, c := openReleased(t, must(load(t, releasedAddons, releasedFiles)))
	found := must(c.Observe(t.Context()))
	for order, name := range []string{"plain", "shop"} {
		if a, seen := found[name]; !seen || a.Differs() || a.Order != order {
			t.Errorf("%s is %+v", name, a)
		}
	}
}

func TestAddonsThatTheReleaseAppliedCanBePruned(t *testing.T) {
	_, c := openReleased(t, nil)
	found := must(c.Observe(t.Context()))
	for name, want := range map[string]string{
		"plain": "[Deployment/tools/idle Secret/default/login Namespace/tools ConfigMap/default/a]",
		"shop":  "[ConfigMap/shop/shop]",
	} {
		if got := fmt.Sprint(found[name].Prunes); got != want {
			t.Errorf("%s would lose %s, want %s", name, got, want)
		}
	}
}
