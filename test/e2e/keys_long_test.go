//go:build e2e && long

package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// leafEnds returns when the first and the last leaf on any disk expire.
func leafEnds(r *rig.Rig) (first, last time.Time) {
	r.Helper()
	var ends []time.Time
	for _, c := range listCerts(r) {
		if !c.IsCA {
			end, err := time.Parse(time.RFC3339, c.Expires)
			r.NoError(err)
			ends = append(ends, end)
		}
	}
	return slices.MinFunc(ends, time.Time.Compare), slices.MaxFunc(ends, time.Time.Compare)
}

func awaitTime(r *rig.Rig, what string, when time.Time) {
	r.Helper()
	r.Logf("waiting %s for %s", time.Until(when).Round(time.Second), what)
	select {
	case <-time.After(time.Until(when)):
	case <-r.Context().Done():
		r.Fatal(r.Context().Err())
	}
}

// TestLongExpiry lets short-lived certificates come due, and then run out, on hosts that do not renew them.
func TestLongExpiry(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 1})
	const lifetime = 3 * time.Minute
	r.Stage("a new lifetime is applied in place", func(r *rig.Rig) {
		r.Apply().OK()
		r.Slipway("status").Exits(rig.Done)
		r.Kube().Run("create", "secret", "generic", "kept", "--from-literal=key=value")
		r.Edit(func(f *rig.File) { f.PKI.LeafLifetime, f.Upkeep.Enabled = lifetime.String(), new(false) })
		r.Apply().OK()
		r.Slipway("status").Exits(rig.Attention, "expires on", "upkeep is turned off")
		for _, h := range r.Hosts() {
			h.AwaitGone("slipway-node listen")
			h.AwaitGone("slipway-upkeep")
		}
	})
	r.Stage("what reloads is renewed without a restart", func(r *rig.Rig) {
		cp, ends := r.Host("cp1"), func() (served []string) {
			for _, c := range listCerts(r) {
				if c.Node == "cp1" && c.ServedAt != "" && !strings.Contains(c.Path, "scheduler") && !strings.Contains(c.Path, "controller") {
					rig.Equal(r, c.Path+" as served", c.ServedExpires, c.Expires)
					served = append(served, c.ServedExpires)
				}
			}
			return served
		}
		running := func() []int { return []int{cp.Process("etcd").PID, cp.Process("kube-apiserver").PID} }
		before, processes := ends(), running()
		first, _ := leafEnds(r)
		awaitTime(r, "the last third", first.Add(-lifetime/4))
		r.Apply().Exits(rig.Done, "renew")
		for i, end := range ends() {
			if end <= before[i] {
				r.Errorf("a server's certificate ends at %s, and did at %s", end, before[i])
			}
		}
		rig.Equal(r, "etcd and the API server", running(), processes)
		for _, h := range r.ControlPlanes() {
			ask := []string{"/opt/slipway/bin/kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "--server=https://" + h.Address + ":6443", "get", "--raw=/api/v1/nodes/w1/proxy/healthz"}
			// The handshake in which an API server finds its new client certificate closes its own connection.
			if first := h.Try(ask...); first.Err() != nil {
				r.Contains("the first request to a kubelet from "+h.Name, first.Output(), "use of closed network connection")
			}
			h.Run(ask...)
		}
	})
	r.Stage("every leaf has expired", func(r *rig.Rig) {
		// While they run, kubelets renew their own.
		stopped := time.Now()
		for _, h := range r.Hosts() {
			h.Stop()
		}
		awaitTime(r, "the last certificate to expire", stopped.Add(lifetime+5*time.Second))
		for _, h := range r.Hosts() {
			h.Start()
		}
		if _, last := leafEnds(r); last.After(time.Now()) {
			r.Fatalf("a certificate lasts until %s", last)
		}
		r.Slipway("status").Exits(rig.Attention, "expired on", "the API cannot be read")
		r.Apply().OK()
		rig.Equal(r, "the Secret", r.Kube().Run("get", "secret", "kept", "--output=jsonpath={.data.key}"), "dmFsdWU=")
		testNodesReady(r)
		r.Kube().Serve("after-expiry", r.Host("w1"))
		r.Contains("exec", r.Kube().Run("exec", "after-expiry", "--", "/workload", "cat", "/etc/hostname"), "after-expiry")
	})
}

// TestLongVault keeps the CAs of a small cluster in a real Vault.
func TestLongVault(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 1})
	vault, cp, worker := r.StartVault(), r.Host("cp1"), r.Host("w1")
	caKeys := func() string { return cp.Run("find", "/etc/kubernetes", "/var/lib/slipway", "-name", "*ca.key") }
	r.Stage("install", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.PKI = r.UseVault(vault); f.PKI.LeafLifetime = "90d" })
		same := r.Elsewhere()
		same.Edit(func(f *rig.File) { f.PKI.EtcdCA.Vault = f.PKI.ClusterCA.Vault + "/issuer/first" })
		same.Apply().Exits(rig.Refused, "have the same key")
		r.ApplyAsPlanned()
		rig.Equal(r, "CA keys on the host", caKeys(), "")
		for _, file := range []string{"/ca.crt", "/etcd/ca.crt", "/front-proxy-ca.crt"} {
			trusted := certificatesIn(r, cp.Read(pkiDir+file))
			if len(trusted) != 1 || trusted[0].Subject.String() == trusted[0].Issuer.String() {
				r.Errorf("%s has %d certificates, want the intermediate alone", file, len(trusted))
			}
		}
		r.Kube().Serve("pod", worker)
		r.Contains("exec", r.Kube().Run("exec", "pod", "--", "/workload", "cat", "/etc/hostname"), "pod")
		r.Slipway("status").Exits(rig.Done, "cannot renew the certificates of the CAs in Vault", "Keep slipway serve running")
		awaitSnapshots(r, cp, 1)
		r.Slipway("backup", "--to=vault.age", "--recipient", ageKeyPair(r, "key.txt")).OK()
	})
	r.Stage("apply renews the kubelets' certificates", func(r *rig.Rig) {
		r.Contains("the kubelet's configuration", worker.Read("/var/lib/kubelet/config.yaml"), "rotateCertificates: false")
		r.Edit(func(f *rig.File) {
			f.PKI.LeafLifetime, f.PKI.Vault.AppRole, f.PKI.Vault.Token = "60d", rig.AppRole{}, rig.Value{File: "token"}
		})
		r.WriteFile("token", vault.Token)
		r.Apply().Exits(rig.Done, "kubelet-client-current.pem has another lifetime")
		if first, last := leafEnds(r); time.Until(first) < 59*24*time.Hour || time.Until(last) > 60*24*time.Hour {
			r.Errorf("the leaves end between %s and %s, want 60 days", first, last)
		}
	})
	r.Stage("etcd's CA moves to another issuer, and the front proxy's out of Vault", func(r *rig.Rig) {
		next := vault.AddMount("pki-etcd-2")
		r.Edit(func(f *rig.File) { f.PKI.EtcdCA.Vault, f.PKI.FrontProxyCA = "pki-etcd-2", rig.Authority{} })
		r.Apply().Exits(rig.Refused, "slipway rotate ca etcd")
		r.Slipway("rotate", "ca", "etcd", "front-proxy", "--yes").Exits(rig.Refused, "--allow outage")
		r.Slipway("rotate", "ca", "etcd", "front-proxy", "--yes", "--allow=outage").OK()
		rig.Equal(r, "etcd's trust file", strings.TrimSpace(cp.Read(pkiDir+"/etcd/ca.crt")), strings.TrimSpace(next))
		rig.Equal(r, "CA keys on the host", caKeys(), pkiDir+"/front-proxy-ca.key\n")
	})
	r.Stage("encryption is turned off and on", func(r *rig.Rig) {
		r.Kube().Run("create", "secret", "generic", "at-rest", "--from-literal=key=in-the-clear")
		for _, encrypts := range []bool{false, true} {
			r.Edit(func(f *rig.File) { f.Security.EncryptSecrets = &encrypts })
			r.Apply("--allow=outage").OK()
			stored := cp.Etcdctl("get", "--print-value-only", "/registry/secrets/default/at-rest").OK()
			rig.Equal(r, fmt.Sprint("whether etcd shows it, with encryptSecrets ", encrypts), strings.Contains(stored, "in-the-clear"), !encrypts)
			rig.Equal(r, "the Secret", r.Kube().Run("get", "secret", "at-rest", "--output=jsonpath={.data.key}"), "aW4tdGhlLWNsZWFy")
		}
	})
	r.Case("no secret was printed", func(r *rig.Rig) {
		for _, run := range r.Runs() {
			r.Lacks(run.Command, run.Output(), vault.Token, vault.SecretID)
		}
	})
}

// TestLongSnapshot goes back below the floor, by the snapshot that an upgrade took.
func TestLongSnapshot(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 1})
	cp := r.Host("cp1")
	setVersion(r, rig.Previous)
	r.Apply().OK()
	r.Kube().Run("create", "secret", "generic", "from-before", "--from-literal=key=value")
	setVersion(r, rig.Kubernetes)
	r.Apply("--allow=outage").OK()
	r.Kube().Run("create", "configmap", "from-after")

	from := "--from=" + strings.Join(upgradeSnapshots(cp), " ")
	r.Slipway("restore", "--yes", from, "--allow=outage").Exits(rig.Refused, "from Kubernetes 1.33")
	setVersion(r, rig.Previous)
	r.Slipway("restore", "--yes", from, "--allow=outage").Exits(rig.Refused, "--allow downgrade")
	r.Slipway("restore", "--yes", from, "--allow=outage,downgrade").OK()
	expectVersions(r, versions{controlPlane: rig.Previous, nodes: rig.Previous, etcd: "3.5"})
	rig.Equal(r, "a Secret from before", r.Kube().Run("get", "secret", "from-before", "--output=jsonpath={.data.key}"), "dmFsdWU=")
	r.Kube().Try("get", "configmap", "from-after").Exits(1, "NotFound")
	r.Slipway("status").Exits(rig.Done)
}

func certificatesIn(r *rig.Rig, text string) []*x509.Certificate {
	var all []*x509.Certificate
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		cert, err := x509.ParseCertificate(block.Bytes)
		r.NoError(err)
		all = append(all, cert)
	}
	return all
}

// TestLongExpiredCAs lets all three CAs, and with them every leaf, run out under a running cluster.
func TestLongExpiredCAs(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3})
	r.Edit(func(f *rig.File) { f.PKI.LeafLifetime, f.PKI.CALifetime, f.Taints = "2m", "2m", []corev1.Taint{} })
	r.Apply().OK()
	r.Kube().Run("create", "secret", "generic", "kept", "--from-literal=key=value")
	_, last := leafEnds(r)
	awaitTime(r, "the CAs to expire", last.Add(5*time.Second))

	r.Edit(func(f *rig.File) { f.PKI = rig.PKI{} })
	r.Apply().Exits(rig.Refused, "the expired set of CAs", "slipway rotate ca")
	r.Slipway("rotate", "ca", "--yes").OK()
	r.Slipway("status").Exits(rig.Done)
	rig.Equal(r, "the Secret", r.Kube().Run("get", "secret", "kept", "--output=jsonpath={.data.key}"), "dmFsdWU=")
	r.Kube().Serve("first", r.Host("cp1"))
	r.Kube().Serve("second", r.Host("cp2"))
	r.Kube().AwaitReach("first", "second")
}
