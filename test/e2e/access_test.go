//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const (
	controllerManagerURL = "https://127.0.0.1:10257"
	schedulerURL         = "https://127.0.0.1:10259"
)

func testDelegation(r *rig.Rig) {
	admin, nobody := r.Kube(), r.Kube("--user=nobody")
	for _, h := range r.ControlPlanes() {
		asAdmin, asNobody := admin.CurlOptions(h), nobody.CurlOptions(h)
		for _, server := range []string{controllerManagerURL, schedulerURL} {
			url := server + "/metrics"
			what := url + " on " + h.Name
			rig.Equal(r, what+" for anyone", h.Curl(url, "--cacert", caCert).Status, http.StatusForbidden)
			rig.Equal(r, what+" for a user without rights", h.Curl(url, asNobody...).Status, http.StatusForbidden)
			rig.Equal(r, what+" for an administrator", h.Curl(url, asAdmin...).Status, http.StatusOK)
		}
	}

	for name, kubeconfig := range map[string]string{"kube-controller-manager": "controller-manager.conf", "kube-scheduler": "scheduler.conf"} {
		cp1 := r.Host("cp1")
		rig.Equal(r, "the kubeconfig of "+name, cp1.Process(name).Flag("authentication-kubeconfig"), []string{"/etc/kubernetes/" + kubeconfig})
		rig.Equal(r, "whom it names", cp1.Run("/opt/slipway/bin/kubectl", "--kubeconfig=/etc/kubernetes/"+kubeconfig, "--cache-dir="+rig.Scratch,
			"auth", "whoami", "--output=jsonpath={.status.userInfo.username}"), "system:"+name)
	}

	// Only the API server can say whose token this is, and what it may do.
	admin.Run("create", "serviceaccount", "scraper")
	admin.Run("create", "clusterrolebinding", "scraper", "--clusterrole=system:monitoring", "--serviceaccount=default:scraper")
	token := strings.TrimSpace(admin.Run("create", "token", "scraper"))
	for _, server := range []string{controllerManagerURL, schedulerURL} {
		ask := func(token string) int {
			return r.Host("cp1").Curl(server+"/metrics", "--cacert", caCert, "--oauth2-bearer", token).Status
		}
		rig.Equal(r, server+" for a service account", ask(token), http.StatusOK)
		rig.Equal(r, server+" for a made-up token", ask("made-up"), http.StatusUnauthorized)
	}
}

func testKubeconfig(r *rig.Rig) {
	const ttl = 90 * time.Minute
	before := time.Now().Truncate(time.Second)
	alice := r.Kube("--user=alice", "--group=dev", "--group=ops", "--ttl="+ttl.String())
	if issued := parsePair(r, alice.Cert, alice.Key).Leaf.NotAfter.Add(-ttl); issued.Before(before) || issued.After(time.Now()) {
		r.Errorf("the certificate ends %s after %s, which is not when it was issued", ttl, issued)
	}
	who := rig.Decode[authenticationv1.SelfSubjectReview](r, alice.Run("auth", "whoami", "--output=json")).Status.UserInfo
	rig.Equal(r, "the user", who.Username, "alice")
	rig.Equal(r, "the groups", who.Groups, []string{"dev", "ops", "system:authenticated"})

	r.Kube("--user=robot", "--ttl=1000h", "--long-lived")
	r.Elsewhere().Slipway("history").Exits(rig.Done, "for alice in dev, ops, until", "--long-lived --ttl=1000h0m0s", "for robot, until")

	alice.Try("get", "pods").Exits(1, "Forbidden")
	r.Kube().Run("create", "rolebinding", "dev", "--clusterrole=view", "--group=dev")
	r.Eventually("the group's rights", func() error { return alice.Try("get", "pods").Err() })
}

func testAgent(r *rig.Rig) {
	keyless := r.Elsewhere()
	keyless.Edit(func(f *rig.File) { f.SSH.IdentityFile = "" })
	keyless.Slipway("kubeconfig").Exits(rig.Failed)
	keyless.StartAgent().Apply().Exits(rig.Done, "Nothing to do")
}
