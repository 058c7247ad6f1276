//go:build e2e

package e2e

import (
	"errors"
	"regexp"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// testConflicts needs a cluster with one API server, whose counters it reads.
func testConflicts(r *rig.Rig) {
	kube, cp1 := r.Kube(), r.Host("cp1")
	// Each round is an apply that must succeed, and they go on until one has met a conflict.
	untilConflict := func(path, verb, resource string, round func(n string)) {
		counter := regexp.MustCompile(`(?m)^apiserver_request_total\{code="409",.*resource="` + resource + `",.*subresource="",verb="` + verb + `",.*$`)
		conflicts := func() string { return counter.FindString(kube.Run("get", "--raw=/metrics")) }
		before, n := conflicts(), 0
		kube.Contend(path, func() {
			r.Eventually("a conflict on "+path, func() error {
				n++
				if round(strconv.Itoa(n)); conflicts() == before {
					return errors.New("every write came first")
				}
				return nil
			})
		})
	}

	original := r.File()
	node := rig.Get[corev1.NodeList](kube, "nodes").Items[0].Name
	untilConflict("/api/v1/nodes/"+node, "PATCH", "nodes", func(n string) {
		r.Edit(func(f *rig.File) { f.Node(cp1).Labels = map[string]string{"round": n} })
		r.Apply().OK()
		rig.Equal(r, "the label", rig.Get[corev1.Node](kube, "node", node).Labels["round"], n)
	})
	r.Save(original)
	untilConflict("/api/v1/namespaces/kube-system/configmaps/kubeadm-config", "APPLY", "configmaps", func(n string) {
		theirs := "certificateValidityPeriod: " + n + "h"
		setKubeadmConfig(r, kube, "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"+theirs+"\n")
		r.Apply().OK()
		r.Contains("kubeadm-config", r.Slipway("get", "kubeadm-config").OK(), "dnsDomain: cluster.local", theirs)
	})
}

func setKubeadmConfig(r *rig.Rig, kube rig.Kube, text string) {
	r.Helper()
	setConfigMapKey(r, kube, "kubeadm-config", "ClusterConfiguration", text)
}

func configMapKey(kube rig.Kube, name, key string) string {
	return rig.Get[corev1.ConfigMap](kube, "configmap", name, "--namespace=kube-system").Data[key]
}

func setConfigMapKey(r *rig.Rig, kube rig.Kube, name, key, text string) {
	r.Helper()
	r.WriteJSON("patch.json", corev1.ConfigMap{Data: map[string]string{key: text}})
	kube.Run("patch", "configmap", name, "--namespace=kube-system", "--patch-file="+r.Path("patch.json"))
}
