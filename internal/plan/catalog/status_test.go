package catalog_test

import (
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

func TestStatusMentionsWhatARestoreKeptAside(t *testing.T) {
	const folder = "/var/lib/etcd/before-restore-20300101T000000.000Z"
	w := newWorld(t)
	w.do("running cp1 w1")
	w.host("cp1").BeforeRestore = []string{folder}
	status := must(status.Describe(w.goal().Cluster, w.observe()))
	if len(status.Attention) > 0 || len(status.Deferred) != 1 || !strings.Contains(status.Deferred[0], folder) {
		t.Errorf("%q needs attention, and %q is deferred", status.Attention, status.Deferred)
	}
}

func TestStatusMentionsEtcdsDataOnAWorker(t *testing.T) {
	const folder = "/var/lib/etcd/former-member"
	w := newWorld(t)
	w.do("running cp1 w1")
	w.host("cp1").FormerMember, w.host("w1").FormerMember = folder, folder
	status := must(status.Describe(w.goal().Cluster, w.observe()))
	if len(status.Deferred) != 1 || !strings.HasPrefix(status.Deferred[0], "w1 ") || !strings.Contains(status.Deferred[0], folder) {
		t.Errorf("%q is deferred", status.Deferred)
	}
}

func TestOnlyATouchedFileThatAProcessReadsAtItsStartIsDrift(t *testing.T) {
	for path, drifts := range map[string]bool{layout.KubeletConfig: true, layout.ContainerdConfig: false} {
		w := newWorld(t)
		w.do("running cp1 w1")
		kubelet := w.host("w1").Processes[component.Kubelet]
		kubelet.Touched = []string{path}
		w.host("w1").Processes[component.Kubelet] = kubelet
		attention := must(status.Describe(w.goal().Cluster, w.observe())).Attention
		if named := strings.Contains(strings.Join(attention, ""), "was touched after it started"); named != drifts {
			t.Errorf("with %s touched, %q needs attention", path, attention)
		}
	}
}
