package plan

import (
	"strings"
	"testing"
)

func TestStatusMentionsWhatARestoreKeptAside(t *testing.T) {
	const folder = "/var/lib/etcd/before-restore-20300101T000000.000Z"
	w := newWorld(t)
	w.do("running cp1 w1")
	w.host("cp1").BeforeRestore = []string{folder}
	status := must(Describe(w.goal(nil).Cluster, w.observe()))
	if len(status.Attention) > 0 || len(status.PutOff) != 1 || !strings.Contains(status.PutOff[0], folder) {
		t.Errorf("%q needs attention, and %q is put off", status.Attention, status.PutOff)
	}
}
