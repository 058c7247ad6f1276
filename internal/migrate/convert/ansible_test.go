package convert

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

func TestPrecedenceOfVariables(t *testing.T) {
	// The weakest first. A place with a slash is a file.
	places := []string{
		"[all:vars]\n", "[top:vars]\n", "[kube_control_plane:vars]\n", "[rack:vars]\n", "[early:vars]\nansible_group_priority=2\n",
		"group_vars/all.yml", "group_vars/k8s_cluster/a.yml", "group_vars/k8s_cluster/b/c", "group_vars/kube_control_plane.json",
		"[ungrouped]\ncp1 ", "host_vars/cp1",
	}
	text, files := iniHead+"\n[rack]\ncp1\n[early]\ncp1\n[top:children]\nkube_control_plane\nrack\nearly\n", fstest.MapFS{}
	for i, place := range places {
		user := fmt.Sprint("user", i)
		if strings.Contains(place, "/") {
			files[place] = &fstest.MapFile{Data: fmt.Appendf(nil, "\ufeff{\"ansible_user\": %q}\r\n", user)}
		} else {
			text = place + "ansible_user=" + user + "\n" + text
		}
		in := textInput(text)
		in.Folder = files
		if got := mustLoad(t, in).Nodes[0].SSH.User; got != user {
			t.Errorf("%q loses to %s", place, got)
		}
	}
}

func TestWhereWorkloadsRun(t *testing.T) {
	const worker, taint = "\nw1 ip=192.0.2.2", ` node_taints="['a:NoExecute']"`
	for rest, want := range map[string]string{
		"":                                    "[{" + controlPlaneTaint + "  NoSchedule}]",
		"\n[kube_node]\ncp1":                  "default",
		"\n[kube_node]" + worker:              "default",
		"\n[kube_node]\ncp1" + worker:         "[]",
		taint + "\n[kube_node]\ncp1" + worker: "[{a  NoExecute} {" + controlPlaneTaint + "-  }]",
	} {
		got := "default"
		if taints := mustLoad(t, textInput(iniHead+rest)).Nodes[0].Taints; taints != nil {
			got = fmt.Sprint(taints)
		}
		if got != want {
			t.Errorf("%q: got the taints %s, want %s", rest, got, want)
		}
	}
}

func TestTheDefaultDomainByItsTemplate(t *testing.T) {
	r := mustConvert(t, textInput(iniHead+"\n[all:vars]\ndns_domain={{ cluster_name }}"))
	if len(r.NotCarried) > 0 {
		t.Errorf("left %v", r.NotCarried)
	}
}

func TestALargeInventory(t *testing.T) {
	c := mustLoad(t, textInput(iniHead+"\n[kube_node]\n172.16.[1:4].[1:250]\n[all:vars]\nkube_pods_subnet=10.0.0.0/12\nnode_labels={'a': 'b'}"))
	if len(c.Nodes) != 1001 || c.Nodes[1000].Labels["a"] != "b" {
		t.Errorf("got %d nodes, the last %+v", len(c.Nodes), c.Nodes[len(c.Nodes)-1])
	}
}
