//go:build e2e && long

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const shopPassword = `sh0p "pass" $word`

func TestLongAddons(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1})
	r.NoError(os.CopyFS(r.Path("."), os.DirFS("testdata/addons")))
	r.WriteFile("password", shopPassword)
	r.Stage("an add-on brings the pod network of a new cluster", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) {
			f.Network.CNI, f.Addons = "none", []rig.Addon{{Name: "network", Namespace: "kube-system", Manifests: "network"}}
		})
		r.Apply("--stage-only").OK()
		r.Host("cp1").ImportWorkload()
		r.ApplyAsPlanned()
		r.Contains("CoreDNS", r.Kube().Run("get", "deployment", "coredns", "--namespace=kube-system"), " 1/1 ")
	})
	r.Stage("install", testAddonsInstall)
	r.Stage("a second apply does nothing", func(r *rig.Rig) {
		versions := func() string {
			return r.Kube().Run("get", "configmaps,secrets,deployments,widgets,orders", "--all-namespaces", "--output=jsonpath={..resourceVersion}")
		}
		before := versions()
		r.Elsewhere().Apply().Exits(rig.Done, "Nothing to do")
		rig.Equal(r, "the objects' versions", versions(), before)
		r.Slipway("status").OK()
	})
	r.Case("upstream servers and stub zones", testForwardedNames)
	r.Stage("change and prune", testAddonsChange)
	r.Case("drift is put right", func(r *rig.Rig) {
		kube := r.Kube()
		kube.Run("delete", "service", "shop", "--namespace=shop")
		kube.Run("patch", "configmap", "settings", "--type=merge", `--patch={"data": {"colour": "black", "other": "stays"}}`)
		r.Slipway("status").Exits(rig.Attention, "the add-on shop differs", "the add-on plain differs")
		r.ApplyAsPlanned()
		kube.Run("get", "service", "shop", "--namespace=shop")
		rig.Equal(r, "the settings", kube.Run("get", "configmap", "settings", "--output=jsonpath={.data}"), `{"colour":"blue","other":"stays"}`)
	})
	r.Case("so is an upgrade by hand, and not an autoscaler's work", func(r *rig.Rig) {
		kube := r.Kube()
		kube.Helm("upgrade", "shop", "shop", "--namespace=shop", "--reuse-values", "--set=replicas=1")
		r.Slipway("plan", "--verbose").Exits(rig.Done, "upgrade to shop 1.0.0", "+  replicas: 2")
		r.ApplyAsPlanned()
		kube.Run("patch", "deployment", "shop", "--namespace=shop", "--subresource=scale", "--field-manager=autoscaler", `--patch={"spec": {"replicas": 1}}`)
		r.Slipway("plan", "--exit-code").OK()
	})
	r.Case("one that never becomes ready says why", func(r *rig.Rig) {
		other := r.Elsewhere()
		other.Edit(func(f *rig.File) {
			f.Addons[2].Values, f.Addons[2].Timeout = json.RawMessage(`{"image": "slipway.test/absent:1", "order": false}`), "10s"
		})
		other.Apply().Exits(rig.Failed, "Deployment/shop/shop is not ready", "ErrImageNeverPull", "slipway.test/absent:1")
		other.Apply().Exits(rig.Failed, "ErrImageNeverPull")
		r.ApplyAsPlanned()
	})
	r.Case("a hook that fails names its pod and the cause", testFailingHook)
	r.Case("a run that is killed in Helm is finished by the next", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.Addons[2].Values = json.RawMessage(`{"order": false}`) })
		r.KillApply(func(e rig.Event) bool { return e.Message == "running Helm" })
		r.Apply().OK()
		r.Contains("the releases", r.Kube().Helm("list", "--namespace=shop"), "deployed")
	})
	r.Case("a chart whose install failed is installed, with the data of the manifests before it", func(r *rig.Rig) {
		crd := r.Local("cat", "shop/crds/order.yaml").OK()
		r.WriteFile("late/Chart.yaml", "{apiVersion: v2, name: late, version: 1.0.0}")
		r.WriteFile("late/templates/crd.yaml", strings.NewReplacer("order", "parcel", "Order", "Parcel").Replace(crd))
		r.WriteFile("late/templates/hook.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: BAD, annotations: {helm.sh/hook: pre-install}}}")
		r.Edit(func(f *rig.File) {
			f.Addons = append(f.Addons, rig.Addon{Name: "late", Manifests: "late/templates/crd.yaml"})
		})
		r.Apply().OK()
		uid := func() string {
			return r.Kube().Run("get", "crd", "parcels.example.com", "--output=jsonpath={.metadata.uid}")
		}
		before := uid()
		r.Edit(func(f *rig.File) { f.Addons[len(f.Addons)-1] = rig.Addon{Name: "late", Chart: "late"} })
		r.Apply().Exits(rig.Failed, "BAD")
		replaceIn(r, "late/templates/hook.yaml", "BAD", "installed")
		r.ApplyAsPlanned()
		r.Kube().Run("get", "configmap", "installed")
		rig.Equal(r, "the CRD", uid(), before)
	})
	r.Case("one that keeps the cluster from being ready can be taken out", func(r *rig.Rig) {
		r.WriteFile("quota.yaml", "{apiVersion: v1, kind: ResourceQuota, metadata: {name: none, namespace: kube-system}, spec: {hard: {pods: 0}}}")
		other := r.Elsewhere()
		other.Edit(func(f *rig.File) { f.Addons = append(f.Addons, rig.Addon{Name: "quota", Manifests: "quota.yaml"}) })
		other.Apply().OK()
		r.Kube().Run("delete", "pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns")
		r.Apply().OK()
	})
	r.Stage("remove", testAddonsRemove)
	r.Case("a release leaves them, and no record by which to prune them", func(r *rig.Rig) {
		kube := r.Kube()
		r.Edit(func(f *rig.File) { f.API.Endpoint = r.Host("cp1").Address })
		r.Apply("--allow=outage").OK()
		r.Slipway("release", "--yes").OK()
		objects := kube.Run("get", "configmaps,daemonsets", "--namespace=kube-system")
		r.Contains("the objects", objects, "daemonset.apps/bridge")
		r.Lacks("the objects", objects, "slipway-addon-")
	})
	for _, res := range r.Runs() {
		for _, secret := range []string{"-s3cret", "sh0p", base64.StdEncoding.EncodeToString([]byte("first-s3cret")), base64.StdEncoding.EncodeToString([]byte(shopPassword))} {
			r.Lacks("the output of "+res.Command, res.Output(), secret)
		}
	}
}

func replaceIn(r *rig.Rig, file, old, text string) {
	r.Helper()
	content, err := os.ReadFile(r.Path(file))
	r.NoError(err)
	r.Contains(file, string(content), old)
	r.WriteFile(file, strings.Replace(string(content), old, text, 1))
}

func testAddonsInstall(r *rig.Rig) {
	kube := r.Kube()
	kube.Run("create", "configmap", "theirs", "--from-literal=owner=someone")
	replaceIn(r, "overlay/names.yaml", "image: coredns", "image: "+kube.Run("get", "deployment", "coredns", "--namespace=kube-system", "--output=jsonpath={..containers[0].image}"))
	r.Edit(func(f *rig.File) {
		f.Addons = append(f.Addons,
			rig.Addon{Name: "plain", Manifests: "plain"},
			rig.Addon{Name: "shop", Namespace: "shop", Chart: "shop", SecretValues: map[string]rig.Value{"login.password": {File: "password"}}},
			rig.Addon{Name: "names", Namespace: "names", Kustomize: "overlay"})
	})
	r.Slipway("plan", "--verbose").Exits(rig.Done, "Widget/tools/first", "+  colour: red", "token: (secret)", "encoded: (secret)", "install shop 1.0.0")
	r.ApplyAsPlanned()
	r.Contains("the releases", kube.Helm("list", "--all-namespaces"), "shop-1.0.0", "deployed")
	r.Contains("the objects", kube.Run("get", "widgets,orders,deployments", "--all-namespaces"), "widget.example.com/first", "order.example.com/sample", "deployment.apps/names")
	r.Lacks("the deployments", kube.Run("get", "deployments", "--all-namespaces"), " 0/")
	rig.Equal(r, "the secret value", kube.Run("get", "secret", "shop", "--namespace=shop", "--output=go-template={{base64decode .data.password}}"), shopPassword)
}

func testForwardedNames(r *rig.Rig) {
	r.Edit(func(f *rig.File) {
		f.DNS.Upstreams, f.DNS.StubZones = []string{"10.96.0.53:5302"}, []rig.StubZone{{Name: "corp.test", Servers: []string{"10.96.0.53"}}}
	})
	r.ApplyAsPlanned()
	kube := r.Kube()
	kube.Serve("asker", r.Host("cp1"))
	for _, name := range []string{"shop.corp.test", "shop.outside.test"} {
		r.Eventually(name+" to answer", func() error { return kube.Try("exec", "asker", "--", "/workload", "get", "http://"+name+"./").Err() })
	}
}

func testAddonsChange(r *rig.Rig) {
	kube := r.Kube()
	replaceIn(r, "plain/a-widget.yaml", "red", "blue")
	replaceIn(r, "plain/a-widget.yaml", "first-s3cret, revoked: old", "second-s3cret")
	replaceIn(r, "plain/d-jobs.yaml", "/etc/passwd", "/etc/hostname")
	replaceIn(r, "overlay/Corefile", "shop.corp.test", "shop.corp.test till.corp.test")
	r.NoError(os.Remove(r.Path("plain/b-extras.yaml")))
	r.Edit(func(f *rig.File) { f.Addons[2].Values = json.RawMessage(`{"replicas": 2, "order": false}`) })
	shown := r.Slipway("plan", "--verbose").Exits(rig.Done, "-  colour: red", "+  colour: blue", "+  token: (secret, new)", "+  replicas: 2",
		"prune ConfigMap/default/extra, Job/default/lasting", "prune Order/shop/sample", "prune ConfigMap/names/names-")
	r.Lacks("the plan", shown.Output(), "theirs", "kept")
	r.ApplyAsPlanned()
	maps := kube.Run("get", "configmaps", "--output=name")
	r.Contains("the ConfigMaps", maps, "/theirs", "/kept")
	r.Lacks("the ConfigMaps", maps, "/extra")
	rig.Equal(r, "the generated ConfigMaps", strings.Count(kube.Run("get", "configmaps", "--namespace=names", "--output=name"), "/names-"), 1)
	rig.Equal(r, "the orders", kube.Run("get", "orders", "--all-namespaces", "--output=name"), "")
	r.Contains("the shop", kube.Run("get", "deployments", "--namespace=shop"), " 2/2 ")
	rig.Equal(r, "the revision that the hook saw", kube.Run("get", "configmap", "hook", "--namespace=shop", "--output=jsonpath={.data.revision}"), "2")
	rig.Equal(r, "the Secret", kube.Run("get", "secret", "token", "--output=go-template={{range .data}}{{base64decode .}}{{end}}"), "second-s3cret")
	rig.Equal(r, "the Job", kube.Run("get", "job", "lasting", "--output=jsonpath={..args[1]} {.status.succeeded}"), "/etc/hostname 1")
}

func testFailingHook(r *rig.Rig) {
	apply := func(values, timeout string) rig.Result {
		other := r.Elsewhere()
		other.Edit(func(f *rig.File) {
			f.Addons = append(f.Addons, rig.Addon{
				Name: "migrate", Chart: "migrate", Timeout: timeout,
				Values: json.RawMessage(values), SecretValues: map[string]rig.Value{"password": {File: "password"}},
			})
		})
		return other.Apply()
	}
	apply(`{}`, "2m").Exits(rig.Failed, "the hook Job/default/migrate has failed", "pod migrate-", "job ended with 1", "open (secret)")
	r.Lacks("the Jobs", r.Kube().Run("get", "jobs", "--output=name"), "migrate")
	apply(`{"account": "absent"}`, "5s").Exits(rig.Failed, "the hook Job/default/migrate has not finished", `serviceaccount "absent" not found`)
	apply(`{"image": "slipway.test/absent:1"}`, "10s").Exits(rig.Failed, "has not finished; pod migrate-", "ErrImageNeverPull", "slipway.test/absent:1")
	r.Apply().OK()
	r.Lacks("the releases", r.Kube().Helm("list", "--all-namespaces"), "migrate")
}

func testAddonsRemove(r *rig.Rig) {
	kube := r.Kube()
	r.Edit(func(f *rig.File) { f.Addons, f.DNS = f.Addons[:1], rig.DNS{} })
	r.Apply().Exits(rig.Refused, "CustomResourceDefinition/widgets.example.com", "Namespace/tools", "PersistentVolumeClaim/default/data", "--allow prune-data")
	kube.Run("get", "widget", "first", "--namespace=tools")
	kube.Run("get", "deployment", "names", "--namespace=names")
	r.ApplyAsPlanned("--allow=prune-data")
	r.Lacks("the releases", kube.Helm("list", "--all-namespaces"), "shop")
	kube.Run("wait", "--for=delete", "namespace/tools", "crd/widgets.example.com", "crd/orders.example.com", "pvc/data", "--timeout=2m")
	r.Lacks("the objects", kube.Run("get", "deployments,configmaps", "--all-namespaces", "--output=name"), "apps/shop", "apps/names", "/settings", "addon-plain", "addon-shop")
	kube.Run("get", "configmap", "theirs", "kept")
}
