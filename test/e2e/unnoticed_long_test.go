//go:build e2e && long

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongUnnoticed goes through faults that no health check shows: settings that a program ignores, an issuer that
// cannot be reached, an edit that was undone, a secret that cannot be masked, and Secrets that stay in etcd's file once
// they are encrypted. It ends with a CORRUPT alarm.
func TestLongUnnoticed(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3})
	r.Case("an install refuses ignored settings", testIgnoredSettings)
	r.Stage("install", func(r *rig.Rig) {
		// It is on cp1's loopback, so only that API server reaches it.
		issuer := r.Host("cp1").StartIssuer()
		r.WriteFile("issuer-ca.pem", issuer.CA)
		r.Edit(func(f *rig.File) {
			f.Runtime.Patches = []string{"[plugins.'io.containerd.cri.v1.images']\nmax_concurrent_downloads = 2"}
			f.Security = rig.Security{EncryptSecrets: new(false), OIDC: rig.OIDC{IssuerURL: issuer.URL, ClientID: "a", CACert: "issuer-ca.pem"}}
		})
		r.Apply().OK()
	})
	r.Case("an edit refuses ignored settings", testIgnoredSettings)
	r.Case("status names an issuer that is not reached", func(r *rig.Rig) {
		r.Eventually("cp1 to have reached it", func() error {
			status := r.Slipway("status").Exits(rig.Attention, "on cp2 has not reached the issuer", "on cp3 has not reached the issuer")
			if strings.Contains(status.Stdout, "API server on cp1") {
				return errors.New(status.Stdout)
			}
			return nil
		})
		r.Host("cp1").Run("systemctl", "stop", rig.IssuerUnit)
		r.Slipway("status").Exits(rig.Attention, "on cp1 can no longer fetch the keys of the issuer")
	})
	r.Case("an undone edit is seen", testUndoneEdit)
	r.Case("a log is cut short without an add-on's secret", testLogWithoutSecret)
	r.Stage("encryption leaves no Secret in the clear", testNoPlaintextRemains)
	r.Stage("a CORRUPT alarm", testCorruptAlarm)
}

func testUndoneEdit(r *rig.Rig) {
	// A restart by hand is no drift, and nor is a touch under a process that Slipway started.
	r.Host("cp1").Run("systemctl", "restart", "containerd", "kubelet")
	r.Host("cp3").Run("touch", kubeletConfig)

	h, backup := r.Host("cp2"), kubeletConfig+".bak"
	h.Run("cp", "--preserve", kubeletConfig, backup)
	h.Run("sh", "-c", "echo 'maxPods: 17' >>"+kubeletConfig)
	h.Run("systemctl", "restart", "kubelet")
	r.Eventually("the kubelet to run with the edit", func() error {
		if pods := r.Kube().Run("get", "node", h.Name, "--output=jsonpath={.status.capacity.pods}"); pods != "17" {
			return fmt.Errorf("it takes %s pods", pods)
		}
		return nil
	})
	h.Run("mv", backup, kubeletConfig)
	r.Slipway("status").Exits(rig.Attention, "config.yaml was touched after it started")
	rig.Equal(r, "restarts", rig.Batches(r.ApplyAsPlanned(), "restart"), [][]string{{h.Name}})
	r.Slipway("plan", "--exit-code").Exits(rig.Done)
}

func testLogWithoutSecret(r *rig.Rig) {
	// The kubelet logs this path as a value, as it would a container's arguments.
	const quoted = "/etc/kubernetes/manifests"
	r.Slipway("logs", "cp1", "kubelet").Exits(rig.Done, quoted)
	r = r.Elsewhere()
	r.Edit(func(f *rig.File) {
		f.Addons = []rig.Addon{{Name: "a", Chart: "chart", SecretValues: map[string]rig.Value{"a": {File: "absent"}}}}
	})
	log := r.Slipway("logs", "cp1", "kubelet").Exits(rig.Done, `"Adding static pod path" (secret)`, "secretValues")
	r.Lacks("the log", log.Stdout, quoted)
}

func testIgnoredSettings(r *rig.Rig) {
	r = r.Elsewhere()
	r.Edit(func(f *rig.File) {
		f.Components.Kubelet.Config.MemoryReservationPolicy = "None" // it is newer than the lab's Kubernetes
		f.Runtime.Patches = []string{"[debug]\nloudness = 'info'\n[plugins.'io.containerd.cri.v1.images']\nsnapshoter = 'native'\n[plugins.'io.containerd.cri.v1.image']\na = 1"}
	})
	r.Apply().Exits(rig.Refused, `unknown field "memoryReservationPolicy"`,
		`ignore debug.loudness, plugins."io.containerd.cri.v1.image", plugins."io.containerd.cri.v1.images".snapshoter`+"\n")
}

func testNoPlaintextRemains(r *rig.Rig) {
	const text = "plaintext7e1f3a9c5d"
	recipient := ageKeyPair(r, "key.txt")
	holders := func(backup string) (found []string) {
		for _, h := range r.ControlPlanes() {
			search := h.Try("grep", "--count", "--text", text, etcdData+"/member/snap/db")
			if search.Code == 0 {
				found = append(found, h.Name)
			} else {
				search.Exits(1)
			}
		}
		takeBackup(r, backup, recipient)
		if bytes.Contains(decrypted(r, backup, "key.txt"), []byte(text)) {
			found = append(found, "the backup")
		}
		return found
	}
	for _, name := range []string{"kept", "deleted"} {
		r.Kube().Run("create", "secret", "generic", name, "--from-literal=key="+text)
	}
	r.Kube().Run("delete", "secret", "deleted")
	r.Edit(func(f *rig.File) { f.Security = rig.Security{} })
	defragments := func(kind string) func(rig.Event) bool {
		return func(e rig.Event) bool { return e.Kind == kind && strings.Contains(e.Message, "defragment") }
	}
	r.KillApply(defragments("started"))
	// The kill may come after that member's compaction, but the other two still have the text in their files.
	if found := holders("rewritten.age"); len(found) < 2 {
		r.Errorf("once the Secrets are rewritten, only %v have the text", found)
	}
	r.Slipway("status").Exits(rig.Attention)
	events := r.Apply("--output=json").Exits(rig.Done).Events()
	rig.Equal(r, "the batches of members that were defragmented", len(rig.Batches(events, "compact and defragment")), 3)
	rig.Equal(r, "what has the text", holders("purged.age"), nil)
	rig.Equal(r, "the Secret", r.Kube().Run("get", "secret", "kept", "--output=go-template={{base64decode .data.key}}"), text)
	r.Slipway("status").Exits(rig.Done)
}

func decrypted(r *rig.Rig, backup, identityFile string) []byte {
	r.Helper()
	key, err := os.ReadFile(r.Path(identityFile))
	r.NoError(err)
	identities, err := age.ParseIdentities(bytes.NewReader(key))
	r.NoError(err)
	sealed, err := os.ReadFile(r.Path(backup))
	r.NoError(err)
	opened, err := age.Decrypt(bytes.NewReader(sealed), identities...)
	r.NoError(err)
	archive, err := io.ReadAll(opened)
	r.NoError(err)
	return archive
}

func testCorruptAlarm(r *rig.Rig) {
	blamed := r.Host("cp2")
	r.Kube().Run("create", "configmap", "before-the-alarm")
	type status struct {
		Status struct {
			Header struct {
				MemberID uint64 `json:"member_id"`
			}
		}
	}
	id := rig.Decode[[]status](r, blamed.Etcdctl("endpoint", "status", "--write-out=json").OK())[0].Status.Header.MemberID
	// etcdctl cannot raise an alarm, so this is the request that etcd's own check makes.
	raised := blamed.Curl("https://127.0.0.1:2379/v3/maintenance/alarm", "--http1.1", "--cacert", pkiDir+"/etcd/ca.crt",
		"--cert", pkiDir+"/etcd/healthcheck-client.crt", "--key", pkiDir+"/etcd/healthcheck-client.key",
		"--data", fmt.Sprintf(`{"action": "ACTIVATE", "memberID": "%d", "alarm": "CORRUPT"}`, id))
	r.Contains("etcd's answer", raised.Body, "CORRUPT")

	var trusted string
	r.Eventually("status to name a member to recover from", func() error {
		_, rest, found := strings.Cut(r.Slipway("status").Stdout, "the data on cp2 differs from the others'. To rebuild etcd from a sound member: slipway recover --from ")
		if !found {
			return errors.New("it does not")
		}
		trusted = strings.Fields(rest)[0]
		return nil
	})
	r.Apply().Exits(rig.Refused, "slipway recover --from")
	r.Slipway("recover", "--yes", "--from=cp2").Exits(rig.Refused, "the data on cp2 differs")
	r.Slipway("recover", "--yes", "--from="+trusted).OK()
	rig.Equal(r, "the voters", etcdVoters(r, blamed), hostNames(r.ControlPlanes()))
	r.Kube().Run("get", "configmap", "before-the-alarm")
	r.Kube().Run("create", "configmap", "after-the-alarm")
	r.Slipway("status").Exits(rig.Done)
}
