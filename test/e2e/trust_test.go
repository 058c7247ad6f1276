//go:build e2e

package e2e

import (
	"errors"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const (
	extraCA   = "extra-ca.pem"
	tlsPort   = "8443"
	untrusted = "certificate signed by unknown authority"
)

// startTLSServer serves TLS on a host with a certificate of its own, which it leaves
// in the working folder as extraCA. It answers nothing useful: the tests look only
// at whether a client gets past the handshake.
func startTLSServer(r *rig.Rig, h rig.Host) {
	dir := rig.Scratch + "/tls"
	h.Run("mkdir", "-p", dir)
	h.Run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj", "/CN=extra",
		"-addext", "subjectAltName=IP:"+h.Address, "-keyout", dir+"/key.pem", "-out", dir+"/cert.pem")
	h.Run("systemd-run", "--service-type=exec", "openssl", "s_server", "-rev", "-accept", tlsPort, "-key", dir+"/key.pem", "-cert", dir+"/cert.pem")
	r.WriteFile(extraCA, h.Read(dir+"/cert.pem"))
}

// expectTrust has the API server call the server on h as a webhook, and the
// containerd of another host as a registry.
func expectTrust(r *rig.Rig, h, puller rig.Host, trusted bool) {
	kube, server := r.Kube(), h.Address+":"+tlsPort
	expect := func(who, complaint string) {
		r.Helper()
		if strings.Contains(complaint, untrusted) == trusted {
			r.Errorf("%s should trust the server: %v; it says: %s", who, trusted, complaint)
		}
	}
	kube.Apply(&admissionv1.ValidatingWebhookConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: "admissionregistration.k8s.io/v1", Kind: "ValidatingWebhookConfiguration"}, ObjectMeta: metav1.ObjectMeta{Name: "trust"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "trust.slipway.test", ClientConfig: admissionv1.WebhookClientConfig{URL: new("https://" + server)},
			AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"resourcequotas"}},
			}},
		}},
	}, &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: "trust"},
		Spec: corev1.PodSpec{NodeName: puller.Name, Containers: []corev1.Container{{Name: "none", Image: server + "/none:1"}}},
	})
	r.Eventually("the API server to call the webhook", func() error {
		complaint := kube.Try("create", "quota", "trust", "--dry-run=server").Stderr
		if !strings.Contains(complaint, "failed calling webhook") {
			return errors.New("it answers: " + complaint)
		}
		expect("the API server", complaint)
		return nil
	})
	r.Eventually("containerd to try the pull", func() error {
		complaint := kube.Try("get", "pod", "trust", "--output=jsonpath={.status.containerStatuses[0].state.waiting.message}").Stdout
		if !strings.Contains(complaint, "failed to") {
			return errors.New("the pod's state is: " + complaint)
		}
		expect("containerd", complaint)
		return nil
	})
	kube.Run("delete", "validatingwebhookconfiguration/trust", "pod/trust", "--now")
	if manager := r.Host("cp1").Process("kube-controller-manager"); trusted {
		r.Contains("the controller manager's extra CAs", r.Host("cp1").Read(manager.Path(manager.Env("SSL_CERT_FILE"))), "BEGIN CERTIFICATE")
		rig.Equal(r, "whether it still has the system's", r.Host("cp1").Exists(manager.Path("/etc/ssl/certs/ca-certificates.crt")), true)
	}
}
