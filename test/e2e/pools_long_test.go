//go:build e2e && long

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

func TestLongPools(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 1, Spares: 2})
	hosts := slices.Concat(r.LabFile().Nodes, r.Spares())
	byName := map[string]*rig.Node{}
	for _, h := range r.Hosts() {
		n := &hosts[slices.IndexFunc(hosts, func(n rig.Node) bool { return string(n.Address) == h.Address })]
		n.Name, n.Role, n.Labels, byName[h.Name] = h.Name, "", map[string]string{"class": "control"}, n
	}
	// By their names, the spares come after the control plane. The workers' spare is offered later.
	byName["w1"].Labels["class"], byName["spare2"].Labels["class"], byName["spare2"].Retired = "work", "work", true
	publish := func(r *rig.Rig) {
		r.WriteJSON("hosts.new", hosts)
		r.Local("mv", r.Path("hosts.new"), r.Path("hosts.json")).OK()
	}
	nodes := func(r *rig.Rig) string {
		return strings.Join(strings.Fields(r.Kube().Run("get", "nodes", "--output=jsonpath={.items[*].metadata.name}")), " ")
	}
	awaitSaid := func(r *rig.Rig, s rig.Serve, text string) {
		r.Helper()
		r.Eventually("serve to say "+text, func() error {
			if !strings.Contains(s.Log(), text) {
				return fmt.Errorf("it has said:\n%s", s.Log())
			}
			return nil
		})
	}

	r.Stage("the pools choose, and keep their choice", func(r *rig.Rig) {
		publish(r)
		r.Edit(func(f *rig.File) {
			f.Nodes, f.NodesFrom, f.Repair.After = []rig.Node{}, map[string][]string{"command": {"cat", "hosts.json"}}, "30s"
			f.Pools = []rig.Pool{
				{Name: "control", Role: "control-plane", Count: 3, Selector: "class=control", ReplaceAfter: "1s"},
				{Name: "work", Role: "worker", Count: 1, Selector: "class=work", ReplaceAfter: "1s"},
			}
		})
		r.Apply().OK()
		rig.Equal(r, "the Nodes", nodes(r), "cp1 cp2 cp3 w1")
		byName["spare2"].Retired = false
		reversed := slices.Clone(hosts)
		slices.Reverse(reversed)
		r.WriteJSON("hosts.json", reversed)
		r.Apply().Exits(rig.Done, "Nothing to do")
	})
	r.Stage("a retired worker is replaced once the source can be read, although serve is killed", func(r *rig.Rig) {
		s := r.StartServeWithFile("--interval=1s")
		r.WriteFile("hosts.json", "[]")
		awaitSaid(r, s, "no node is replaced while the file cannot be read")
		byName["w1"].Retired = true
		publish(r)
		awaitSaid(r, s, "join cluster")
		s.Kill()
		s = r.StartServeWithFile("--interval=1s")
		awaitSaid(r, s, "replace w1 with spare2: leave")
		awaitSaid(r, s, "the replacement of w1 has ended")
		awaitHealthy(r)
		rig.Equal(r, "the Nodes", nodes(r), "cp1 cp2 cp3 spare2")
		rig.Equal(r, "whether w1 has a kubelet", r.Host("w1").Exists(kubeletConfigFile), false)
	})
	r.Stage("a dead control-plane node is replaced", func(r *rig.Rig) {
		s := r.StartServeWithFile("--interval=1s")
		r.Host("cp3").Stop()
		awaitSaid(r, s, "replace cp3 with spare1: leave")
		awaitSaid(r, s, "the replacement of cp3 has ended")
		awaitHealthy(r)
		s.Terminate()
		rig.Equal(r, "the Nodes", nodes(r), "cp1 cp2 spare1 spare2")
		members := r.Host("spare1").Etcdctl("member", "list").OK()
		r.Contains("etcd's members", members, "cp1", "cp2", "spare1")
		r.Lacks("etcd's members", members, "cp3", ", true")
		r.Apply().Exits(rig.Done, "Nothing to do")
		r.Contains("the history", r.Slipway("history").OK(), "replace cp3 with spare1")
	})
}
