//go:build e2e

package e2e

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

func policyText(name, spec string) string {
	return fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: %s}, spec: %s}\n", name, spec)
}

func applyPolicy(r *rig.Rig, name, spec string) {
	r.Helper()
	r.WriteFile("policy.yaml", "---\n"+policyText(name, spec))
	r.Kube().Run("apply", "--validate=false", "--filename=policy.yaml")
}

// awaitAnswer waits until a pod gets an answer from a URL, or until it gets none in time. A refusal is neither.
func awaitAnswer(r *rig.Rig, pod, url string, want bool) {
	r.Helper()
	kube := r.Kube()
	r.Eventually(fmt.Sprintf("an answer from %s to %s to be %v", url, pod, want), func() error {
		res := kube.Try("exec", pod, "--", "/workload", "get", url)
		if want && res.Code == 0 || !want && strings.Contains(res.Output(), "Client.Timeout exceeded") {
			return nil
		}
		return fmt.Errorf("exit code %d: %s", res.Code, res.Output())
	})
}

const (
	denyIngress = `{podSelector: {}, policyTypes: [Ingress]}`
	farFromNear = `{podSelector: {matchLabels: {app: far}}, ingress: [{from: [{podSelector: {matchLabels: {app: near}}}], ports: [{port: web}]}]}`
)

// testPolicy leaves the meaning of each field to the tests of the compiler and to upstream's.
func testPolicy(r *rig.Rig) {
	kube, far, beside := r.Kube(), podURL(r, "far"), podURL(r, "beside")
	defer kube.Run("delete", "networkpolicy", "--all")
	applyPolicy(r, "deny-all", denyIngress)
	awaitAnswer(r, "near", far, false)
	awaitAnswer(r, "near", beside, false)

	applyPolicy(r, "far", farFromNear)
	kube.AwaitReach("near", "far")
	w2 := r.Host("w2")
	w2.Run("systemctl", "stop", "slipway-pod-network")
	awaitAnswer(r, "beside", "http://far.default.svc.cluster.local", false)
	w2.Run("systemctl", "start", "slipway-pod-network")

	// A policy on CoreDNS's namespace cannot name the probes, and must not make the cluster look broken.
	r.WriteFile("dns.yaml", "---\n"+policyText("from-pods", `{podSelector: {}, ingress: [{from: [{namespaceSelector: {}}]}]}`))
	kube.Run("apply", "--namespace=kube-system", "--validate=false", "--filename=dns.yaml")
	defer kube.Run("delete", "--namespace=kube-system", "--filename=dns.yaml")
	testFirstMoments(r)
	testClosedFromTheStart(r)
	awaitHealthy(r)
}

// testFirstMoments makes pods in one breath with their policies. Each makes a single request as it starts.
func testFirstMoments(r *rig.Rig) {
	kube := r.Kube()
	applyPolicy(r, "far", `{podSelector: {matchLabels: {app: far}}, ingress: [{}]}`)
	awaitAnswer(r, "beside", podURL(r, "far"), true)
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {first: %[1]s}}, spec: {nodeName: w1, restartPolicy: Never,
 containers: [{name: once, image: %q, imagePullPolicy: Never, args: [get, %q]}]}}`
	r.WriteFile("first.yaml", strings.Join([]string{
		"",
		policyText("closed", `{podSelector: {matchExpressions: [{key: first, operator: Exists}]}, policyTypes: [Egress]}`),
		policyText("allowed", `{podSelector: {matchLabels: {first: allowed}}, policyTypes: [Egress], egress: [{ports: [{port: web}]}]}`),
		fmt.Sprintf(pod, "denied", rig.WorkloadImage, podURL(r, "far")),
		fmt.Sprintf(pod, "allowed", rig.WorkloadImage, podURL(r, "far")),
	}, "\n---\n"))
	kube.Run("create", "--validate=false", "--filename=first.yaml")
	defer kube.Run("delete", "pods", "--selector=first")
	for name, want := range map[string]string{"denied": "Client.Timeout exceeded", "allowed": "far\n"} {
		r.Eventually("the pod "+name+" to end", func() error {
			if phase := kube.Run("get", "pod", name, "--output=jsonpath={.status.phase}"); phase != "Succeeded" && phase != "Failed" {
				return fmt.Errorf("it is %s", phase)
			}
			return nil
		})
		r.Contains("the log of the pod "+name, kube.Run("logs", name), want)
	}
}

// testClosedFromTheStart knocks from another node, without a pause, at the address that w1's next pod will get.
func testClosedFromTheStart(r *rig.Rig) {
	kube, knocker := r.Kube(), r.Host("cp1")
	last, err := netip.ParseAddr(strings.TrimSpace(r.Host("w1").Read("/run/slipway-ipam/slipway/last_reserved_ip.0")))
	r.NoError(err)
	url, answers := "http://"+last.Next().String()+":8080", rig.Scratch+"-answers"
	knocker.Write(answers, "")
	knocker.Run("systemd-run", "--unit=e2e-knock", "sh", "-c", "while :; do curl --silent --connect-timeout 0.05 "+url+" >>"+answers+"; done")
	defer knocker.Run("systemctl", "stop", "e2e-knock")

	kube.Serve("newcomer", r.Host("w1"))
	defer kube.Run("delete", "pod,service", "newcomer", "--now")
	rig.Equal(r, "the new pod's address", podURL(r, "newcomer"), url)
	rig.Equal(r, "its answers under deny-all", knocker.Read(answers), "")

	applyPolicy(r, "newcomer", `{podSelector: {matchLabels: {app: newcomer}}, ingress: [{}]}`)
	r.Eventually("it to answer once that is allowed", func() error { return knocker.Try("grep", "--quiet", "newcomer", answers).Err() })
}
