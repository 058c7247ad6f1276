//go:build e2e

package e2e

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

func testRemark(r *rig.Rig) {
	kube, w1 := r.Kube(), r.Host("w1")
	const soft = corev1.TaintEffectPreferNoSchedule
	kube.Run("label", "node", "w1", "theirs=1", "unwanted=1")
	kube.Run("taint", "node", "w1", "theirs=1:PreferNoSchedule", "unwanted=1:PreferNoSchedule")
	before := pids(nodes(r)...)
	marks := func() (labels, taints map[string]string, note string) {
		node := rig.Get[corev1.Node](kube, "node", "w1")
		labels, taints = map[string]string{}, map[string]string{}
		for _, key := range []string{"theirs", "unwanted", "ours", "slipway/os", corev1.LabelTopologyZone} {
			if value, has := node.Labels[key]; has {
				labels[key] = value
			}
		}
		for _, taint := range node.Spec.Taints {
			taints[taint.Key] = taint.Value
		}
		return labels, taints, node.Annotations["note"]
	}

	r.Edit(func(f *rig.File) {
		node := f.Node(w1)
		node.Zone, node.Labels, node.Annotations = "a", map[string]string{"ours": "1", "unwanted-": ""}, map[string]string{"note": "hello"}
		node.Taints = []corev1.Taint{{Key: "ours", Value: "1", Effect: soft}, {Key: "unwanted-", Effect: soft}}
	})
	r.ApplyAsPlanned()
	labels, taints, note := marks()
	rig.Equal(r, "labels", labels, map[string]string{"theirs": "1", "ours": "1", "slipway/os": "debian", corev1.LabelTopologyZone: "a"})
	rig.Equal(r, "taints", taints, map[string]string{"theirs": "1", "ours": "1"})
	rig.Equal(r, "the annotation", note, "hello")

	r.Edit(func(f *rig.File) { f.Node(w1).Settings = rig.Settings{SSH: f.Node(w1).SSH} })
	r.ApplyAsPlanned()
	labels, taints, note = marks()
	rig.Equal(r, "labels after their deletion", labels, map[string]string{"theirs": "1", "slipway/os": "debian"})
	rig.Equal(r, "taints after their deletion", taints, map[string]string{"theirs": "1"})
	rig.Equal(r, "the annotation after its deletion", note, "")
	rig.Equal(r, "processes", pids(nodes(r)...), before)
}
