//go:build e2e && long

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const (
	shortLife  = 3 * time.Minute
	smallQuota = "67108864"
)

// TestLongLeftAlone runs no command while a cluster with short-lived leaves outlives them, both running and switched off.
func TestLongLeftAlone(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2})
	logUpkeepOnFailure(t, r)
	r.Stage("install", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) {
			f.PKI.LeafLifetime, f.Upkeep.Snapshots.Every, f.Upkeep.Snapshots.Keep = shortLife.String(), "2m", 2
			f.Components.Etcd.Args = map[string]rig.Arg{"quota-backend-bytes": {smallQuota}}
		})
		r.Apply().OK()
		r.Kube().StartProbe(r.Host("w1"))
		makeSecrets(r)
	})
	r.Stage("it lives through three lifetimes", testThreeLifetimes)
	r.Stage("a command finds nothing to undo", func(r *rig.Rig) {
		expectOneRunAtATime(r)
		r.Eventually("an apply between two renewals", func() error {
			if said := r.Apply().OK(); !strings.Contains(said, "Nothing to do") {
				r.Lacks("an apply that meets a renewal", said, "drift", "has other names", "older configuration")
				return errors.New(said)
			}
			return nil
		})
		awaitHealthy(r)
		r.Kube().StopProbe()
	})
	r.Stage("it comes back after a lifetime switched off", testOffForALifetime)
	r.Stage("a snapshot that nobody asked for restores it", func(r *rig.Rig) {
		names := awaitSnapshots(r, r.Host("cp2"), 2)
		newest := names[len(names)-1]
		r.Slipway("backup", "list").Exits(rig.Done, newest)
		r.Kube().Run("create", "configmap", "after-the-snapshot")
		r.Slipway("restore", "--yes", "--allow=outage", "--from="+newest).Exits(rig.Done, "is back")
		r.Kube().Try("get", "configmap", "after-the-snapshot").Exits(1, "NotFound")
		expectSecrets(r, r.ControlPlanes()...)
		restored := time.Now()
		r.Eventually("a renewal in the new generation", func() error { return renewedSince(r, r.Host("w1"), restored) })
	})
}

func logUpkeepOnFailure(t *testing.T, r *rig.Rig) {
	t.Cleanup(func() {
		for _, h := range r.ControlPlanes() {
			if t.Failed() {
				t.Log(h.Name, h.Try("journalctl", "--unit=slipway-upkeep", "--output=short", "--lines=80", "--no-pager").Output())
			}
		}
	})
}

// firstLeafEnd reads the certificates that are in plain files, without Slipway's help.
func firstLeafEnd(r *rig.Rig, h rig.Host) (first time.Time) {
	r.Helper()
	const pairs = "cat /var/lib/kubelet/pki/kubelet.crt; sed -n '/BEGIN CERT/,/END CERT/p' /var/lib/kubelet/pki/kubelet-client-current.pem; " +
		"find /etc/kubernetes/pki -name '*.crt' ! -name '*ca.crt' -exec cat {} +; "
	const embedded = "sed -n 's/.*client-certificate-data: //p' /etc/kubernetes/*.conf | base64 -d"
	for _, leaf := range certificatesIn(r, h.Run("sh", "-c", pairs+embedded)) {
		if first.IsZero() || leaf.NotAfter.Before(first) {
			first = leaf.NotAfter
		}
	}
	return first
}

func renewedSince(r *rig.Rig, h rig.Host, when time.Time) error {
	if leaf := certificatesIn(r, h.Read("/var/lib/kubelet/pki/kubelet.crt"))[0]; leaf.NotAfter.Before(when.Add(shortLife)) {
		return fmt.Errorf("its kubelet's certificate ends at %s", leaf.NotAfter)
	}
	return nil
}

func testThreeLifetimes(r *rig.Rig) {
	cp1 := r.Host("cp1")
	servers := func() (pids []int) {
		for _, h := range r.ControlPlanes() {
			pids = append(pids, h.Process("etcd").PID, h.Process("kube-apiserver").PID)
		}
		return pids
	}
	before := servers()
	withoutFailedWrite(r, func() {
		end := time.Now().Add(3 * shortLife)
		fragmentEtcd(r, cp1, 24)
		for time.Now().Before(end) {
			for _, h := range r.Hosts() {
				if first := firstLeafEnd(r, h); time.Now().After(first) {
					r.Fatalf("a certificate on %s expired at %s", h.Name, first)
				}
			}
			awaitTime(r, "the next look", time.Now().Add(15*time.Second))
		}
	})
	rig.Equal(r, "etcd and the API servers", servers(), before)
	for _, h := range r.ControlPlanes() {
		awaitSnapshots(r, h, 2)
		r.NoError(isDefragmented(h))
	}
	for _, h := range r.Workers() {
		rig.Equal(r, "the keys on "+h.Name, h.Run("find", "/etc/kubernetes", "/var/lib/slipway", "-name", "*.key"), "")
	}
}

// fragmentEtcd leaves every member's database large, and mostly free.
func fragmentEtcd(r *rig.Rig, h rig.Host, mebibytes int) {
	for i := range mebibytes {
		h.FeedEtcdctl(strings.NewReader(strings.Repeat("x", 1<<20)), "put", fmt.Sprint("/filler/", i)).OK()
	}
	deleted := rig.Decode[struct{ Header struct{ Revision int } }](r, h.Etcdctl("del", "--prefix", "/filler/", "--write-out=json").OK())
	h.Etcdctl("compact", "--physical", fmt.Sprint(deleted.Header.Revision)).OK()
}

func isDefragmented(h rig.Host) error {
	return h.Try("find", "/var/lib/etcd/member/snap/db", "-size", "+20M", "-exec", "false", "{}", "+").Err()
}

// expectOneRunAtATime reads the history, which has only the last of the upkeep's runs.
func expectOneRunAtATime(r *rig.Rig) {
	type run struct {
		Time            time.Time
		Command, Result string
		Seconds         float64
		Nodes           []string
	}
	runs := rig.Decode[struct{ Runs []run }](r, r.Slipway("history", "--output=json").OK()).Runs
	runs = slices.DeleteFunc(runs, func(one run) bool { return one.Command != "upkeep renewal" })
	if len(runs) < len(r.Hosts()) {
		r.Fatalf("the history has %d renewals", len(runs))
	}
	for i, next := range runs[1:] {
		last := runs[i]
		end := last.Time.Add(time.Duration((last.Seconds - 0.1) * float64(time.Second)))
		if last.Result != "succeeded" || len(last.Nodes) != 1 || next.Time.Before(end) {
			r.Errorf("the renewal %+v was followed by %+v", last, next)
		}
	}
}

func testOffForALifetime(r *rig.Rig) {
	w1, removed := r.Host("w1"), r.Host("w2")
	removed.Stop()
	r.Slipway("remove", removed.Name, "--yes").OK()
	r.Edit(func(f *rig.File) { f.Delete(removed) })
	r.Apply().OK()
	rest := append(r.ControlPlanes(), w1)
	for _, h := range rest {
		h.Stop()
	}
	awaitTime(r, "the last certificate to expire", time.Now().Add(shortLife+5*time.Second))
	booted := time.Now()
	for _, h := range r.Hosts() {
		h.Start()
	}
	// The hosts' own kubectl needs no command of Slipway's.
	kubectl := func(args ...string) rig.Result {
		return r.Host("cp3").Try(append([]string{"/opt/slipway/bin/kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "--request-timeout=10s"}, args...)...)
	}
	for _, h := range rest {
		r.Eventually(h.Name+" to renew", func() error { return renewedSince(r, h, booted) })
		r.Eventually(h.Name+" to answer through the API", func() error { return kubectl("get", "--raw=/api/v1/nodes/"+h.Name+"/proxy/healthz").Err() })
	}
	// That takes the controller manager, the scheduler and the worker's kubelet.
	r.Eventually("a Deployment", func() error {
		return kubectl("create", "deployment", "after-expiry", "--image="+rig.WorkloadImage).Err()
	})
	r.Eventually("its pod", func() error { return kubectl("rollout", "status", "deployment/after-expiry", "--timeout=10s").Err() })
	r.Logf("it ran a new pod %s after the hosts were switched on", time.Since(booted).Round(time.Second))

	kubectl("get", "node", removed.Name).Exits(1, "NotFound")
	if renewedSince(r, removed, booted.Add(-shortLife)) == nil {
		r.Errorf("%s was removed, and has a new certificate", removed.Name)
	}
	removed.Stop()
	awaitHealthy(r)
}

// TestLongAlerts has each fault that needs a person at once, and then ends them.
func TestLongAlerts(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 2})
	logUpkeepOnFailure(t, r)
	r.Stage("install", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) {
			f.PKI.LeafLifetime, f.PKI.CALifetime, f.Upkeep.Snapshots.Every = "4m", "20d", "2m"
			f.Components.Etcd.Args = map[string]rig.Arg{"quota-backend-bytes": {smallQuota}}
		})
		r.Apply().OK()
		awaitSnapshots(r, r.Host("cp1"), 1)
	})
	const adminConf = "/etc/kubernetes/admin.conf"
	drop := func(h rig.Host, match string) {
		h.Run("nft", "add table inet guard; add chain inet guard early { type filter hook prerouting priority -300; }; add rule inet guard early "+match+" drop")
	}
	r.Stage("they are raised", func(r *rig.Rig) {
		cp1 := r.Host("cp1")
		cp1.Run("mount", "--bind", adminConf, adminConf) // nothing can be renamed over it
		cp1.Run("mount", "--bind", "--read-only", snapshotsDir, snapshotsDir)
		fragmentEtcd(r, cp1, 24)
		drop(r.Host("w1"), "tcp dport 7450")
		drop(r.Host("w2"), "udp dport 7449")

		awaitAlert(r, "cp1", "SlipwayCAExpiring", "slipway rotate ca")
		awaitAlert(r, "w1", "SlipwayListenerUnreachable", "7450")
		awaitAlert(r, "w2", "SlipwayDataPathBroken", "cannot reach")
		r.Slipway("status").Exits(rig.Attention, "cannot use w1 at TCP port 7450")
		r.Host("w1").Run("nft", "delete table inet guard")
		r.Host("w2").Run("nft", "delete table inet guard")
		awaitAlert(r, "cp1", "SlipwaySnapshotFailed", "slipway logs cp1 upkeep")
		awaitAlert(r, "cp1", "SlipwayRenewalFailed", "slipway logs cp1 upkeep")
		cp1.Run("umount", adminConf)
		r.Slipway("logs", "cp1", "upkeep").Exits(rig.Done, "read-only file system")
		r.Eventually("status to find the snapshot overdue", func() error {
			if said := r.Slipway("status").Exits(rig.Attention).Output(); !strings.Contains(said, "is overdue") {
				return errors.New(said)
			}
			return nil
		})
	})
	r.Stage("they are cleared", func(r *rig.Rig) {
		r.Host("cp1").Run("umount", snapshotsDir)
		awaitOnlyAlerts(r, "cp1 SlipwayCAExpiring")
	})
	r.Stage("the only member is defragmented once it nears its quota, and no sooner", func(r *rig.Rig) {
		cp1 := r.Host("cp1")
		if isDefragmented(cp1) == nil {
			r.Error("the API was interrupted without need")
		}
		fragmentEtcd(r, cp1, 52)
		r.Eventually("the database to shrink", func() error { return isDefragmented(cp1) })
	})
	r.Stage("turning the upkeep off leaves none", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.Upkeep.Enabled = new(false) })
		r.Apply().OK()
		rig.Equal(r, "the alerts", len(alertsOnNodes(r)), 0)
	})
}

// alertsOnNodes has the message of each of Slipway's conditions, by node and type.
func alertsOnNodes(r *rig.Rig) map[string]string {
	alerts := map[string]string{}
	for _, node := range rig.Get[corev1.NodeList](r.Kube(), "nodes").Items {
		for _, c := range node.Status.Conditions {
			if strings.HasPrefix(string(c.Type), "Slipway") && c.Status == corev1.ConditionTrue {
				alerts[node.Name+" "+string(c.Type)] = c.Message
			}
		}
	}
	return alerts
}

func awaitAlert(r *rig.Rig, node, kind, phrase string) {
	r.Helper()
	r.Eventually(kind+" on "+node, func() error {
		if alerts := alertsOnNodes(r); !strings.Contains(alerts[node+" "+kind], phrase) {
			return fmt.Errorf("the Nodes have %v", alerts)
		}
		return nil
	})
	_, events, _ := strings.Cut(r.Kube().Run("describe", "node", node), "\nEvents:")
	r.Contains("the events of "+node, events, "Warning", kind)
}

func awaitOnlyAlerts(r *rig.Rig, want ...string) {
	r.Helper()
	r.Eventually("the other alerts to end", func() error {
		if alerts := alertsOnNodes(r); !slices.Equal(slices.Sorted(maps.Keys(alerts)), want) {
			return fmt.Errorf("the Nodes have %v", alerts)
		}
		return nil
	})
}
