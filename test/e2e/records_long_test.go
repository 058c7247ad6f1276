//go:build e2e && long

package e2e

import (
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const (
	recordsDir    = "/var/lib/slipway"
	inventoryFile = recordsDir + "/host.json"
	inventoryCopy = "/opt/slipway/host.json"
)

// expectRepair wants status to name the damage, and the planned steps to fix it without a restart.
func expectRepair(r *rig.Rig, named ...string) {
	r.Helper()
	before := pids(r.Hosts()...)
	r.Slipway("status").Exits(rig.Attention, named...)
	r.Log(r.Slipway("plan").OK())
	r.ApplyAsPlanned()
	rig.Equal(r, "the processes", pids(r.Hosts()...), before)
	r.Slipway("status").Exits(rig.Done)
}

// TestLongDamagedRecords damages the records of two control-plane hosts and a worker.
func TestLongDamagedRecords(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 2, Workers: 1})
	r.Stage("a cluster", func(r *rig.Rig) { r.Apply("--message=the first run").OK() })
	r.Stage("every record is truncated, emptied or garbage", func(r *rig.Rig) {
		cp2, w1 := r.Host("cp2"), r.Host("w1")
		inventory := w1.Read(inventoryFile)
		cp2.Run("sh", "-c", "cd "+recordsDir+" && truncate --size=20 host.json applied.json history.json")
		cp2.Run("truncate", "--size=0", recordsDir+"/roster.json", recordsDir+"/course.json")
		for _, name := range []string{"queue", "credentials", "new-keys", "swap", "swap-result"} {
			cp2.Write(recordsDir+"/"+name+".json", "garbage")
		}
		w1.Run("rm", inventoryFile)
		expectRepair(r, "host.json on cp2", "applied.json on cp2", "history.json on cp2", "swap.json on cp2", "host.json on w1")
		rig.Equal(r, "the inventory", w1.Read(inventoryFile), inventory)
		r.Contains("the history", cp2.Read(recordsDir+"/history.json"), "the first run")
	})
	r.Stage("the whole folder is deleted", func(r *rig.Rig) {
		r.Host("cp1").Run("rm", "-r", recordsDir)
		expectRepair(r, "host.json on cp1", "roster.json on cp1")
	})
	r.Stage("the inventory's copy is lost too", func(r *rig.Rig) {
		r.Host("cp1").Run("rm", "-r", recordsDir, inventoryCopy)
		r.Host("w1").Run("truncate", "--size=0", inventoryFile, inventoryCopy)
		expectRepair(r, "cp1 is skipped: its record", "w1 is skipped: its record")
	})
	r.Stage("a host with another CA is left alone", func(r *rig.Rig) {
		w1 := r.Host("w1")
		ca := w1.Read(caCert)
		w1.Run("rm", inventoryFile)
		w1.Write(caCert, r.Host("cp1").Read(pkiDir+"/etcd/ca.crt"))
		r.Apply().Exits(rig.Failed, "does not have this cluster's CA")
		rig.Equal(r, "whether it has an inventory", w1.Exists(inventoryFile), false)
		w1.Write(caCert, ca)
		r.Apply().OK()
	})
	r.Stage("rebuilt inventories clean their hosts, in a removal and a destroy", func(r *rig.Rig) {
		r.Host("w1").Run("rm", inventoryFile, inventoryCopy)
		r.Slipway("remove", "w1", "--yes").OK()
		r.Edit(func(f *rig.File) { f.Delete(r.Host("w1")) })
		r.Slipway("destroy", r.File().Name, "--yes").Exits(rig.Done)
		for _, h := range r.Hosts() {
			left := h.Try("find", "/etc/kubernetes", "/etc/slipway", "/etc/containerd", "/opt", "/var/lib/etcd", "/var/lib/kubelet",
				"/var/lib/containerd", recordsDir, "-not", "-type", "d")
			rig.Equal(r, "the files left on "+h.Name, left.Stdout, "")
			rig.Equal(r, "the units left on "+h.Name, h.Try("grep", "-rl", "Slipway", "/etc/systemd/system").Stdout, "")
		}
	})
}
