//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const (
	etcdData     = "/var/lib/etcd"
	auditLog     = "/var/log/kubernetes/audit/audit.log"
	extendTokens = "service-account-extend-token-expiration"
)

// testHardened makes the twelve checks of kube-bench's cis-1.12 that kubeadm's
// defaults fail, and has apply put back an owner that was changed by hand.
func testHardened(r *rig.Rig) {
	expectCIS(r, false)
	for _, h := range r.Workers() {
		rig.Equal(r, "the user etcd is on "+h.Name, h.Try("getent", "passwd", "etcd").Code == 0, false)
	}

	h := r.Host("cp1")
	h.AwaitGone(rig.Helper)
	before := h.Processes()
	h.Run("chown", "root:root", etcdData)
	r.Slipway("status").Exits(rig.Attention, "give "+etcdData+" to the user etcd")
	r.Apply().OK()
	rig.Equal(r, "the owner after apply", h.Run("stat", "--printf=%U:%G", etcdData), "etcd:etcd")
	h.AwaitGone(rig.Helper)
	rig.Equal(r, "PIDs", h.Processes(), before)
}

// expectCIS wants 1.2.30 to pass only with the profile.
func expectCIS(r *rig.Rig, profile bool) {
	r.Helper()
	for _, h := range r.ControlPlanes() {
		flag := func(p rig.Process, name string) string { return strings.Join(p.Flag(name), ",") }
		api := h.Process("kube-apiserver")
		atLeast := func(name string, least int) bool {
			n, err := strconv.Atoi(flag(api, name))
			return err == nil && n >= least
		}
		for check, passes := range map[string]bool{
			"1.1.12": h.Run("stat", "--printf=%U:%G", flag(h.Process("etcd"), "data-dir")) == "etcd:etcd",
			"1.2.5":  flag(api, "kubelet-certificate-authority") == caCert,
			"1.2.15": flag(api, "profiling") == "false",
			"1.2.16": h.Try("test", "-s", flag(api, "audit-log-path")).Code == 0,
			"1.2.17": atLeast("audit-log-maxage", 30),
			"1.2.18": atLeast("audit-log-maxbackup", 10),
			"1.2.19": atLeast("audit-log-maxsize", 100),
			"1.2.30": (flag(api, extendTokens) == "false") == profile,
			"1.3.2":  flag(h.AwaitProcess("kube-controller-manager"), "profiling") == "false",
			"1.4.1":  flag(h.AwaitProcess("kube-scheduler"), "profiling") == "false",
		} {
			rig.Equal(r, "CIS "+check+" on "+h.Name, passes, true)
		}
	}
	for _, h := range append(r.ControlPlanes(), r.Workers()...) {
		unit := strings.TrimSpace(h.Run("systemctl", "show", "--property=FragmentPath", "--value", "kubelet"))
		rig.Equal(r, "CIS 4.1.1 on "+h.Name, h.Run("stat", "--printf=%a", unit), "600")
		rig.Equal(r, "CIS 4.1.9 on "+h.Name, h.Run("stat", "--printf=%a", strings.Join(h.Process("kubelet").Flag("config"), "")), "600")
	}
}

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - level: Request
    resources: [{group: "", resources: [configmaps]}]
    namespaces: [default]
`

// authentication takes the issuer's URL and CA.
const authentication = `jwt:
  - issuer: {url: %q, certificateAuthority: %q, audiences: [other, solo], audienceMatchPolicy: MatchAny}
    claimMappings:
      username: {expression: '"cel:" + claims.sub'}
anonymous: {enabled: true, conditions: [{path: /livez}]}
`

// testSecuritySettings sets the keys under security, changes them, and takes them away.
func testSecuritySettings(r *rig.Rig) {
	h, kube := r.Host("cp1"), r.Kube()
	provider := h.StartIssuer()
	token := func(audience, team string) string {
		return provider.Token(map[string]any{"sub": "ann", "aud": audience, "team": team, "roles": []string{"ops"}})
	}
	apply := func(s rig.Security) {
		r.Helper()
		r.Edit(func(f *rig.File) { f.Security = s })
		r.Apply("--allow", "outage").OK()
	}
	anonymously := func(path string) int { return h.Curl(balancerURL+path, "--cacert", caCert).Status }
	privileged := func(namespace string) rig.Result {
		return kube.Try("run", "privileged", "--namespace="+namespace, "--image=none", "--privileged", "--dry-run=server")
	}
	kubeadmConfig := func() string {
		return kube.Run("get", "configmap", "kubeadm-config", "--namespace=kube-system", "--output=jsonpath={.data.ClusterConfiguration}")
	}
	kube.Run("create", "namespace", "storage")
	// The controller manager makes it, and may not lead yet after the restarts before.
	r.Eventually("the namespace's service account", func() error { return kube.Try("get", "serviceaccount", "default", "--namespace=storage").Err() })

	r.WriteFile("issuer-ca.pem", provider.CA)
	r.WriteFile("audit.yaml", auditPolicy)
	apply(rig.Security{
		Profile:     "cis",
		OIDC:        rig.OIDC{IssuerURL: provider.URL, ClientID: "solo", GroupsClaim: "roles", RequiredClaims: map[string]string{"team": "a"}, CACert: "issuer-ca.pem"},
		AuditPolicy: []byte(`"audit.yaml"`),
		PodSecurity: rig.PodSecurity{Enforce: "baseline", Warn: "restricted", ExemptNamespaces: []string{"storage"}},
	})
	awaitUser(r, h, token("solo", "a"), "oidc:ann", "oidc:ops", "system:authenticated")
	rig.Equal(r, "a token for another client", whoIs(h, token("other", "a")).Status, http.StatusUnauthorized)
	rig.Equal(r, "a token without the required claim", whoIs(h, token("solo", "b")).Status, http.StatusUnauthorized)
	privileged("default").Exits(1, `violates PodSecurity "baseline:latest"`)
	privileged("storage").OK()
	privileged("kube-system").OK()
	kube.Try("run", "plain", "--image=none", "--dry-run=server").Exits(0, `would violate PodSecurity "restricted:latest"`)
	r.Contains("the audit event under the policy", audited(r, h, "first"), "body-of-first")
	expectCIS(r, true)
	r.Contains("kubeadm-config", kubeadmConfig(), "authentication-config", "admission-control-config-file", extendTokens)

	r.WriteFile("authentication.yaml", fmt.Sprintf(authentication, provider.URL, provider.CA))
	apply(rig.Security{Authentication: []byte(`"authentication.yaml"`)})
	awaitUser(r, h, token("other", "b"), "cel:ann", "system:authenticated")
	for path, want := range map[string]int{
		"/readyz": http.StatusOK, "/api/v1/namespaces/kube-public/configmaps/cluster-info": http.StatusOK, "/version": http.StatusUnauthorized,
	} {
		rig.Equal(r, "an anonymous request for "+path, anonymously(path), want)
	}
	privileged("default").OK()
	r.Lacks("the audit event under the default policy", audited(r, h, "second"), "body-of-second")

	apply(rig.Security{})
	rig.Equal(r, "a token of the former issuer", whoIs(h, token("solo", "a")).Status, http.StatusUnauthorized)
	rig.Equal(r, "an anonymous request for /version", anonymously("/version"), http.StatusOK)
	r.Lacks("/etc/slipway", h.Run("ls", "/etc/slipway"), "authentication", "admission")
	r.Lacks("kubeadm-config", kubeadmConfig(), "authentication", "admission", extendTokens)
	expectCIS(r, false)
}

// whoIs avoids HTTP/2, where a server that refuses a request before it has read the body
// resets the stream, and curl may then drop the answer.
func whoIs(h rig.Host, token string) rig.Response {
	return h.Curl(balancerURL+"/apis/authentication.k8s.io/v1/selfsubjectreviews", "--cacert", caCert, "--oauth2-bearer", token,
		"--header", "Content-Type: application/json", "--data", "{}", "--http1.1")
}

// awaitUser waits, since an API server is ready before it has asked the issuer for its keys.
func awaitUser(r *rig.Rig, h rig.Host, token, name string, groups ...string) {
	r.Helper()
	var answer rig.Response
	r.Eventually("the API to take the token", func() error {
		if answer = whoIs(h, token); answer.Status != http.StatusCreated {
			return errors.New(answer.Body)
		}
		return nil
	})
	user := rig.Decode[authenticationv1.SelfSubjectReview](r, answer.Body).Status.UserInfo
	rig.Equal(r, "the token's user", user.Username, name)
	rig.Equal(r, "the token's groups", user.Groups, groups)
}

// audited makes a ConfigMap, and returns what the audit log has about it.
func audited(r *rig.Rig, h rig.Host, name string) string {
	r.Helper()
	r.Kube().Run("create", "configmap", "audited-"+name, "--from-literal=key=body-of-"+name)
	var events rig.Result
	r.Eventually("the audit log to have "+name, func() error {
		events = h.Try("grep", "--fixed-strings", "audited-"+name, auditLog)
		return events.Err()
	})
	return events.Stdout
}
