//go:build e2e && long

package e2e

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongRotations replaces every key of a cluster of three control-plane nodes and
// two workers under the write probe, and kills each rotation at each of its stages.
func TestLongRotations(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2})
	own := r.WriteCA("first")
	r.Stage("a cluster with an intermediate CA of its own", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.PKI.ClusterCA = own.Authority })
		r.Apply().OK()
		for _, h := range nodes(r) {
			rig.Equal(r, "the trust file of "+h.Name, h.Read(caCert), own.Cert)
		}
		r.Kube().StartProbe(r.Host("w2"))
		r.Kube().Replicate(app)
		makeSecrets(r)
		takeBackup(r, "first.age", ageKeyPair(r, "key.txt"))
	})
	r.Stage("the CAs", testRotateCAs)
	r.Stage("the service-account key", testRotateAccountKey)
	r.Stage("the encryption key", testRotateEncryptionKey)
	r.Stage("the certificates", func(r *rig.Rig) {
		before := privateKeys(r)
		withoutFailedWrite(r, func() {
			killAtStages(r, []string{"switch"}, "certs")
			r.Slipway("rotate", "certs", "--yes").OK()
		})
		for where, key := range privateKeys(r) {
			if key == before[where] {
				r.Errorf("%s is the same as before", where)
			}
		}
		// Every API server has been restarted since the last encryption key went.
		expectSecrets(r, r.ControlPlanes()...)
		r.Slipway("status").Exits(rig.Done)
	})
	r.Stage("a backup from before them all", func(r *rig.Rig) {
		r.Kube().StopProbe()
		r.Edit(func(f *rig.File) { f.PKI.ClusterCA = own.Authority })
		r.Slipway("restore", "--yes", "--allow=outage", "--from=first.age", "--identity=key.txt").OK()
		rig.Equal(r, "the trust file of a worker", r.Host("w1").Read(caCert), own.Cert)
		expectSecrets(r, r.ControlPlanes()...)
		expectWorkloads(r, "after-restore")
	})
}

// killAtStages runs a rotation until each stage in turn, and kills it: by turns when one
// host has just made the stage's keys, and in the middle of the first restart after that.
func killAtStages(r *rig.Rig, stages []string, args ...string) {
	r.Helper()
	for i, stage := range stages {
		reached := false
		r.Kill(func(e rig.Event) bool {
			if e.Kind == "done" && e.Component == "rotation" {
				if reached = strings.HasPrefix(e.Message, "stage "+stage); !reached {
					r.Fatalf("the rotation went on to %q, want the stage %s", e.Message, stage)
				}
				return i%2 == 1
			}
			return reached && e.Kind == "waiting" && (strings.HasPrefix(e.Message, "st") || e.Component == "kube-proxy")
		}, append([]string{"rotate"}, args...)...)
		r.Slipway("status").Exits(rig.Attention)
	}
}

// privateKeys has the file with each leaf's key, by host and path.
func privateKeys(r *rig.Rig) map[string]string {
	keys := map[string]string{}
	for _, c := range listCerts(r) {
		if !c.IsCA {
			keys[c.Node+":"+c.Path] = r.Host(c.Node).Read(strings.Replace(c.Path, ".crt", ".key", 1))
		}
	}
	return keys
}

func appPods(r *rig.Rig) []string {
	return strings.Fields(r.Kube().Run("get", "pods", "--selector=app="+app, "--output=jsonpath={.items[*].metadata.name}"))
}

func testRotateCAs(r *rig.Rig) {
	cp := r.Host("cp2")
	const old = rig.Scratch + "/old"
	cp.Run("mkdir", "-p", rig.Scratch)
	cp.Run("cp", "--recursive", pkiDir, old)
	// With the present trust file, so that only the client's certificate is in question.
	answers := func(dir string) []int {
		ask := func(url, ca, pair string, options ...string) int {
			return cp.Curl(url, append(options, "--http1.1", "--cacert", pkiDir+ca, "--cert", dir+pair+".crt", "--key", dir+pair+".key")...).Status
		}
		return []int{
			ask("https://127.0.0.1:6443/api", "/ca.crt", "/apiserver-kubelet-client"),
			ask("https://"+cp.Address+":10250/healthz", "/ca.crt", "/apiserver-kubelet-client"),
			ask("https://127.0.0.1:2379/version", "/etcd/ca.crt", "/etcd/healthcheck-client"),
			ask("https://127.0.0.1:6443/api", "/ca.crt", "/front-proxy-client", "--header", "X-Remote-User: someone"),
		}
	}
	accepted := slices.Repeat([]int{http.StatusOK}, 4)
	rig.Equal(r, "the answers to the old certificates, before", answers(old), accepted)

	r.Slipway("rotate", "ca", "--yes").Exits(rig.Refused, "names the cluster CA that is in use")
	next, pods := r.WriteCA("second"), appPods(r)
	r.Edit(func(f *rig.File) { f.PKI.ClusterCA = next.Authority })
	r.Apply().Exits(rig.Refused, "slipway rotate ca")
	withoutFailedWrite(r, func() {
		killAtStages(r, []string{"trust", "refresh", "pods"}, "ca")
		waits := r.Slipway("rotate", "ca", "--yes").Exits(rig.Refused, pods[0]+" (Deployment/app)", pods[1], "write-probe", "--pods restart")
		_, refusal, _ := strings.Cut(waits.Stderr, "Error:")
		r.Lacks("the pods that it names", refusal, "kube-proxy", "coredns")
		rig.Equal(r, "the answers to the old certificates, while it waits", answers(old), accepted)
		killAtStages(r, []string{"switch", "drop"}, "ca", "--pods=restart")
		r.Slipway("rotate", "ca", "--yes").Exits(rig.Done, "kubeconfig from before is void")
	})
	rig.Equal(r, "the answers to the old certificates", answers(old), []int{http.StatusUnauthorized, http.StatusUnauthorized, 0, http.StatusUnauthorized})
	rig.Equal(r, "the answers to the new ones", answers(pkiDir), accepted)
	for _, h := range nodes(r) {
		rig.Equal(r, "the trust file of "+h.Name, h.Read(caCert), next.Cert)
	}
	if now := appPods(r); slices.Contains(now, pods[0]) || slices.Contains(now, pods[1]) {
		r.Errorf("the app had the pods %v, and has %v", pods, now)
	}
	r.Eventually("aggregated servers to be told of the new CAs alone", func() error {
		published, err := rig.TryGet[corev1.ConfigMap](r.Kube(), "configmap", "extension-apiserver-authentication", "--namespace=kube-system")
		if err == nil && (published.Data["client-ca-file"] != next.Cert || published.Data["requestheader-client-ca-file"] != cp.Read(pkiDir+"/front-proxy-ca.crt")) {
			err = errors.New("the list has others")
		}
		return err
	})
	rig.Equal(r, "what is left of the rotation", cp.Run("find", pkiDir, "-path", "*/next/*", "-type", "f"), "")
	r.Slipway("status").Exits(rig.Done)
}

func testRotateAccountKey(r *rig.Rig) {
	kube, pods := r.Kube(), appPods(r)
	answers := func(token string) []int {
		var codes []int
		for _, h := range r.ControlPlanes() {
			codes = append(codes, h.Curl("https://127.0.0.1:6443/api", "--cacert", caCert, "--header", "Authorization: Bearer "+token).Status)
		}
		return codes
	}
	kube.Apply(&corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Name: "kept-token", Annotations: map[string]string{corev1.ServiceAccountNameKey: "default"}}, Type: corev1.SecretTypeServiceAccountToken,
	})
	old, accepted := strings.TrimSpace(kube.Run("create", "token", "default")), slices.Repeat([]int{http.StatusOK}, 3)
	rig.Equal(r, "the answers to the old token, before", answers(old), accepted)
	withoutFailedWrite(r, func() {
		killAtStages(r, []string{"trust", "switch", "refresh", "pods"}, "service-account-key")
		r.Slipway("rotate", "service-account-key", "--yes").Exits(rig.Refused, pods[0], "Secret default/kept-token")
		asked := r.OnTerminal("rotate", "service-account-key")
		for _, question := range []string{"Restart them?", "Go on without restarting them?"} {
			asked.Await(question)
			asked.Answer("n")
		}
		asked.Wait().Exits(rig.Refused, pods[0], "both keys stay valid")
		killAtStages(r, []string{"drop"}, "service-account-key", "--pods=restart")
		r.Apply().OK() // a plain apply finishes it too
	})
	rig.Equal(r, "the answers to the old token", answers(old), slices.Repeat([]int{http.StatusUnauthorized}, 3))
	rig.Equal(r, "the answers to the token in a Secret", answers(string(rig.Get[corev1.Secret](kube, "secret", "kept-token").Data["token"])), accepted)
	r.Slipway("status").Exits(rig.Done)
}

// storedForms counts how the Secrets of makeSecrets start in etcd.
func storedForms(r *rig.Rig, prefix string) int {
	return strings.Count("\n"+r.Host("cp1").Etcdctl("get", "--prefix", "--print-value-only", "/registry/secrets/many/").OK(), "\n"+prefix)
}

func testRotateEncryptionKey(r *rig.Rig) {
	const config, encrypted = pkiDir + "/encryption.yaml", "k8s:enc:secretbox:v1:"
	_, secret, _ := strings.Cut(r.Host("cp1").Read(config), "secret: ")
	secret = strings.Fields(secret)[0]
	rig.Equal(r, "Secrets under the first key, before", storedForms(r, encrypted+"key1:"), secretCount)
	withoutFailedWrite(r, func() {
		killAtStages(r, []string{"trust", "switch"}, "encryption-key")
		r.Kill(func(e rig.Event) bool { return strings.HasSuffix(e.Message, "Secrets are rewritten") }, "rotate", "encryption-key")
		killAtStages(r, []string{"drop"}, "encryption-key")
		r.Slipway("rotate", "encryption-key", "--yes").OK()
	})
	rig.Equal(r, "Secrets under the first key, and under any", []int{storedForms(r, encrypted+"key1:"), storedForms(r, encrypted)}, []int{0, secretCount})
	for _, h := range r.ControlPlanes() {
		// A snapshot from before could not be restored without the key.
		holders := h.Try("grep", "-rlF", "--exclude-dir=snapshots", "--", secret, "/etc", "/var/lib/slipway")
		rig.Equal(r, "files with the old key on "+h.Name, holders.Stdout, "")
	}
	expectSecrets(r, r.ControlPlanes()...)
}
