//go:build e2e

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const kubeletPKI = "/var/lib/kubelet/pki"

func testWorkerKeys(r *rig.Rig) {
	cp := r.Host("cp1")
	keys := []string{pkiDir + "/ca.key", pkiDir + "/etcd/ca.key", pkiDir + "/front-proxy-ca.key", pkiDir + "/sa.key"}
	var patterns []string
	for _, path := range keys {
		// The line after the header and the encoding's fixed start.
		patterns = append(patterns, strings.Split(cp.Read(path), "\n")[2])
	}
	holders := func(h rig.Host) []string {
		found := h.Feed(strings.NewReader(strings.Join(patterns, "\n")),
			"grep", "-rlF", "--file=-", "/etc", "/var/lib/slipway", "/var/lib/kubelet", "/tmp", "/root", "/home")
		return slices.Sorted(strings.FieldsSeq(found.Stdout))
	}
	inSnapshot := snapshotsDir + "/" + awaitSnapshots(r, cp, 1)[0] + "/pki"
	copies := slices.Clone(keys)
	for _, path := range keys {
		copies = append(copies, inSnapshot+strings.TrimPrefix(path, pkiDir))
	}
	rig.Equal(r, "copies of the keys on cp1", holders(cp), copies)
	for _, h := range r.Workers() {
		rig.Equal(r, "copies of the keys on "+h.Name, holders(h), nil)
		rig.Equal(r, "the PKI of "+h.Name, h.Run("find", pkiDir, "-type", "f"), caCert+"\n")
	}
}

// testKubeletTLS gives a kubelet a certificate that has the right names and no CA.
func testKubeletTLS(r *rig.Rig) {
	const certPath, keyPath = kubeletPKI + "/kubelet.crt", kubeletPKI + "/kubelet.key"
	kube, h := r.Kube(), r.Host("w2")
	pod := rig.Get[corev1.PodList](kube, "pods", "--namespace=kube-system", "--selector=k8s-app=kube-proxy", "--field-selector=spec.nodeName="+h.Name).Items[0]
	logs := func() rig.Result { return kube.Try("logs", "--namespace=kube-system", pod.Name) }
	logs().OK()

	cert, key := reissue(r, *parsePair(r, h.Read(certPath), h.Read(keyPath)).Leaf, nil)
	h.Write(certPath, cert)
	h.Write(keyPath, key)
	h.Run("systemctl", "restart", "kubelet")
	r.Eventually("the API server to refuse the kubelet", func() error {
		if res := logs(); !strings.Contains(res.Stderr, "certificate signed by unknown authority") {
			return fmt.Errorf("kubectl logs had the exit code %d: %s", res.Code, res.Stderr)
		}
		return nil
	})

	r.Slipway("status").Exits(rig.Attention, "kubelet.crt")
	r.Apply().Exits(rig.Done, "kubelet.crt")
	r.Eventually("kubectl logs to work again", func() error { return logs().Err() })
}

func testRotation(r *rig.Rig) {
	const current, aged = kubeletPKI + "/kubelet-client-current.pem", kubeletPKI + "/kubelet-client-aged.pem"
	kube, cp, h := r.Kube(), r.Host("cp1"), r.Host("w1")
	inUse := func() *x509.Certificate {
		both := h.Read(current)
		return parsePair(r, both, both).Leaf
	}
	ca := parsePair(r, cp.Read(caCert), cp.Read(pkiDir+"/ca.key"))
	old := *inUse()
	old.NotBefore, old.NotAfter = time.Now().Add(-99*time.Hour), time.Now().Add(time.Hour)
	cert, key := reissue(r, old, &ca)
	h.Write(aged, cert+key)
	h.Run("ln", "--symbolic", "--force", aged, current)
	h.Run("systemctl", "restart", "kubelet")

	r.Eventually("the kubelet to use a certificate that it asked for", func() error {
		leaf := inUse()
		for _, request := range rig.Get[certificatesv1.CertificateSigningRequestList](kube, "csr").Items {
			if issued, _ := pem.Decode(request.Status.Certificate); issued != nil && slices.Equal(issued.Bytes, leaf.Raw) {
				rig.Equal(r, "who asked", request.Spec.Username, "system:node:"+h.Name)
				rig.Equal(r, "the request's state", request.Status.Conditions[0].Type, certificatesv1.CertificateApproved)
				rig.Equal(r, "the new certificate outlasts the old", leaf.NotAfter.After(old.NotAfter), true)
				return nil
			}
		}
		return errors.New("no request has led to the certificate in use")
	})
	rotated := inUse()
	awaitHealthy(r)
	r.Apply().OK()
	rig.Equal(r, "apply leaves the new certificate", inUse().Equal(rotated), true)
}

func parsePair(r *rig.Rig, cert, key string) tls.Certificate {
	r.Helper()
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	r.NoError(err)
	return pair
}

// reissue makes a certificate like the given one, for a new key. Without a CA
// it signs itself.
func reissue(r *rig.Rig, like x509.Certificate, ca *tls.Certificate) (cert, key string) {
	r.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	r.NoError(err)
	template := &x509.Certificate{
		Subject: like.Subject, DNSNames: like.DNSNames, IPAddresses: like.IPAddresses,
		NotBefore: like.NotBefore, NotAfter: like.NotAfter, KeyUsage: like.KeyUsage, ExtKeyUsage: like.ExtKeyUsage,
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, private.Public(), ca.PrivateKey)
	r.NoError(err)
	keyDER, err := x509.MarshalECPrivateKey(private)
	r.NoError(err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}))
}
