//go:build e2e

package e2e

import (
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// etcdVoters asks a host's member for the names of those that vote.
func etcdVoters(r *rig.Rig, h rig.Host) []string {
	r.Helper()
	type member struct {
		Name      string
		IsLearner bool
	}
	var voters []string
	for _, m := range rig.Decode[struct{ Members []member }](r, h.Etcdctl("member", "list", "--write-out=json").OK()).Members {
		if !m.IsLearner {
			voters = append(voters, m.Name)
		}
	}
	slices.Sort(voters)
	return voters
}

func testEtcdVoters(r *rig.Rig) {
	for _, h := range r.ControlPlanes() {
		rig.Equal(r, "the voters that "+h.Name+" knows", etcdVoters(r, h), []string{"cp1", "cp2", "cp3"})
	}
	r.Host("cp1").Etcdctl("endpoint", "health", "--cluster").OK()
}

func testEtcdTLS(r *rig.Rig) {
	from := r.Host("cp1")
	for _, port := range []string{"2379", "2380"} {
		url := "https://" + r.Host("cp2").Address + ":" + port + "/version"
		ask := func(pair string) int {
			// The peer port offers HTTP/2 and does not speak it.
			options := []string{"--http1.1", "--cacert", pkiDir + "/etcd/ca.crt"}
			if pair != "" {
				options = append(options, "--cert", pkiDir+pair+".crt", "--key", pkiDir+pair+".key")
			}
			return from.Curl(url, options...).Status
		}
		rig.Equal(r, url+" with a peer's certificate", ask("/etcd/peer"), http.StatusOK)
		rig.Equal(r, url+" without a certificate", ask(""), 0)
		rig.Equal(r, url+" with one from the cluster's CA", ask("/apiserver-kubelet-client"), 0)
	}
}

func testSecretAtRest(r *rig.Rig) {
	const name, value = "at-rest", "plaintext5c1d9e7a3f"
	forms := []string{value, base64.StdEncoding.EncodeToString([]byte(value))}
	kube, h := r.Kube(), r.Host("cp2")
	kube.Run("create", "secret", "generic", name, "--from-literal=key="+value)
	kube.Run("create", "configmap", name, "--from-literal=key="+value)

	r.Contains("a ConfigMap in etcd", h.Etcdctl("get", "--print-value-only", "/registry/configmaps/default/"+name).OK(), value)
	stored := h.Etcdctl("get", "--print-value-only", "/registry/secrets/default/"+name).OK()
	if !strings.HasPrefix(stored, "k8s:enc:") {
		r.Errorf("the Secret is stored as %q", stored)
	}
	r.Lacks("the Secret in etcd", stored, forms...)

	for _, h := range r.ControlPlanes() {
		read := h.Curl("https://127.0.0.1:6443/api/v1/namespaces/default/secrets/"+name, kube.CurlOptions(h)...)
		r.Contains("the Secret as the API server on "+h.Name+" decrypts it", read.Body, forms[1])
		r.Lacks("the audit log on "+h.Name, awaitAudit(r, h, "get", "secrets", name), forms...)
	}
}

// awaitAudit returns a host's audit log once it has the administrator's request.
func awaitAudit(r *rig.Rig, h rig.Host, verb, resource, name string) (log string) {
	r.Helper()
	type entry struct {
		Verb      string
		User      struct{ Username string }
		ObjectRef struct{ Resource, Name string }
	}
	want := entry{Verb: verb}
	want.User.Username, want.ObjectRef.Resource, want.ObjectRef.Name = "kubernetes-admin", resource, name
	r.Eventually("an audit entry on "+h.Name, func() error {
		log = h.Read("/var/log/kubernetes/audit/audit.log")
		for line := range strings.Lines(log) {
			// The last line may be half written.
			if strings.HasSuffix(line, "\n") && rig.Decode[entry](r, line) == want {
				return nil
			}
		}
		return errors.New("the log does not have the request")
	})
	return log
}
