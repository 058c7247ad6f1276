//go:build e2e && long

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// clusterLine is an item of what status prints for several clusters.
type clusterLine struct {
	Name, Health, Kubernetes string
	Drift, HasBackup         *bool
}

// TestLongOneView has a cluster of two nodes, and the spare as a second cluster.
func TestLongOneView(t *testing.T) {
	const schedulerManifest = "/etc/kubernetes/manifests/kube-scheduler.yaml"
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 1, Spares: 1})
	name, other, colleagues := r.File().Name, "--file="+r.Path("other.yaml"), "--kubeconfig="+r.Path("colleague")
	r.Stage("install", func(r *rig.Rig) {
		file, only := r.File(), r.Spares()[0]
		only.Role = "control-plane"
		file.Name, file.Nodes, file.API = "other", []rig.Node{only}, rig.API{}
		r.WriteJSON("other.yaml", file)
		r.Apply().OK()
		r.Apply(other).OK()
	})
	expectLines := func(r *rig.Rig, code int, want ...clusterLine) {
		r.Helper()
		result := r.Slipway("status", "--file="+rig.ClusterFile, other, "--output=json").Exits(code)
		rig.Equal(r, "the lines", rig.Decode[struct{ Clusters []clusterLine }](r, result.Stdout).Clusters, want)
	}
	awaitColleague := func(r *rig.Rig, code int, phrase string) {
		r.Helper()
		r.Eventually("the colleague to see "+phrase, func() error {
			result := r.Slipway("status", colleagues)
			if result.Code != code || !strings.Contains(result.Output(), phrase) {
				return fmt.Errorf("exit %d: %s", result.Code, result.Output())
			}
			r.Log(result.Output())
			return nil
		})
	}
	yes, no := new(true), new(false)

	r.Case("each cluster gets a line", func(r *rig.Rig) {
		key, err := age.GenerateX25519Identity()
		r.NoError(err)
		r.Slipway("backup", "--to=backups", "--recipient="+key.Recipient().String()).OK()
		expectLines(r, rig.Done, clusterLine{name, "healthy", rig.Kubernetes, no, yes}, clusterLine{"other", "healthy", rig.Kubernetes, no, no})
	})
	r.Stage("a colleague needs the view role", func(r *rig.Rig) {
		admin, colleague := r.Kube(), r.Kube("--user=ann")
		r.WriteFile("colleague", r.Slipway("kubeconfig", "--user=ann").OK())
		r.Slipway("status", colleagues).Exits(rig.Failed, "the view role", `User "ann" cannot`)
		admin.Run("create", "clusterrolebinding", "ann", "--clusterrole=view", "--user=ann")
		awaitColleague(r, rig.Done, "The API shows no problem")
		colleague.Try("get", "nodes").Exits(1, "Forbidden")
		r.Slipway("status", colleagues).Exits(rig.Done, "Cluster "+name+" "+rig.Kubernetes, "Not checked: Nodes", "\nw1 ", "5 healthy")

		r.WriteFile("admin", r.Slipway("kubeconfig").OK())
		r.Lacks("an administrator's view", r.Slipway("status", "--kubeconfig=admin").Exits(rig.Done, " Ready ").Stdout, "Not checked: Nodes")
	})
	r.Case("serve repairs one cluster while the other is dead", func(r *rig.Rig) {
		cp1, spare := r.Host("cp1"), r.Host("spare1")
		spare.Cut()
		cp1.Run("rm", schedulerManifest)
		awaitColleague(r, rig.Attention, "kube-scheduler on cp1: it has no pod")
		expectLines(r, rig.Attention, clusterLine{name, "needs-attention", rig.Kubernetes, yes, yes}, clusterLine{Name: "other", Health: "unreachable"})
		r.Log(r.Slipway("status", "--file="+rig.ClusterFile, other).Exits(rig.Attention).Stdout)

		s := r.StartServeWithFile(other, "--interval=2s")
		s.AwaitShown(">1 of 2 healthy<")
		s.AwaitShown("no control-plane host of cluster other can be read")
		r.Contains("the log", s.Log(), "["+name+"] done", "[other] login: no control-plane host")
		metrics, err := s.TryGet("/metrics")
		r.NoError(err)
		r.Contains("the metrics", metrics, `slipway_blind{cluster="other"} 1`, `slipway_blind{cluster="`+name+`"} 0`)
		spare.Heal()
		s.AwaitShown(">2 of 2 healthy<")
		s.Terminate()
	})
	r.Case("the colleague sees a dead worker without its Node, and a dead API", func(r *rig.Rig) {
		r.Host("spare1").Stop() // The lab would forward to its API server in cp1's place.
		r.Host("w1").Stop()
		awaitColleague(r, rig.Attention, "kube-proxy on w1: its pod is not ready")
		r.Host("cp1").Stop()
		awaitColleague(r, rig.Attention, "the API cannot be read")
	})
}
