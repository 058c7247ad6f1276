//go:build e2e

package remote

import (
	"crypto/rand"
	"net"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

const longAgo = 1

func (k testKey) certify(t *testing.T, subject testKey, kind uint32, principal string, validBefore uint64) *ssh.Certificate {
	t.Helper()
	cert := &ssh.Certificate{Key: subject.PublicKey(), CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: validBefore}
	must(t, cert.SignCert(rand.Reader, k.Signer))
	return cert
}

func TestUserCertificates(t *testing.T) {
	ca := newKey(t)
	setUp := func(t *testing.T, validBefore uint64) (*workstation, *host, *ssh.Certificate) {
		w := newWorkstation(t)
		trusted := write(t, filepath.Join(w.home, "ca.pub"), []byte(ca.line()))
		h := w.newHost(t, withSettings("TrustedUserCAKeys "+trusted, "AuthorizedKeysFile none"))
		return w, h, ca.certify(t, w.key, ssh.UserCert, username(t), validBefore)
	}
	t.Run("beside an encrypted key", func(t *testing.T) {
		w, h, cert := setUp(t, ssh.CertTimeInfinity)
		write(t, w.key.save(t, w.keyFile, passphrase)+"-cert.pub", ssh.MarshalAuthorizedKey(cert))
		w.answer(passphrase)
		w.open(t, h.target)
	})
	t.Run("in CertificateFile", func(t *testing.T) {
		w, h, cert := setUp(t, ssh.CertTimeInfinity)
		write(t, filepath.Join(w.home, "signed"), ssh.MarshalAuthorizedKey(cert))
		w.configure(t, h.alias("node", "IdentityFile ~/key", "CertificateFile ~/signed"))
		w.open(t, aliased("node"))
	})
	t.Run("in the agent", func(t *testing.T) {
		w, h, cert := setUp(t, ssh.CertTimeInfinity)
		ring := agent.NewKeyring()
		must(t, ring.Add(agent.AddedKey{PrivateKey: w.key.private, Certificate: cert}))
		w.agentSocket = listen(t, "unix", socketPath(t), func(conn net.Conn) { _ = agent.ServeAgent(ring, conn) })
		for _, h.target.IdentityFile = range []string{"", w.keyFile} {
			w.open(t, h.target)
		}
	})
	t.Run("expired", func(t *testing.T) {
		w, h, cert := setUp(t, longAgo)
		write(t, w.keyFile+"-cert.pub", ssh.MarshalAuthorizedKey(cert))
		_ = w.refuse(t, h.target, "key-cert.pub, which expired on")
	})
}

func TestHostCertificates(t *testing.T) {
	ca := newKey(t)
	for name, c := range map[string]struct {
		signer      testKey
		principal   string
		validBefore uint64
		known, want string
	}{
		"valid":               {ca, "127.0.0.1", ssh.CertTimeInfinity, "", ""},
		"of a key's heir":     {ca, "127.0.0.1", ssh.CertTimeInfinity, "127.0.0.1 " + newKey(t).line(), ""},
		"for another host":    {ca, "other", ssh.CertTimeInfinity, "", "principal"},
		"expired":             {ca, "127.0.0.1", longAgo, "", "expired"},
		"of another CA":       {newKey(t), "127.0.0.1", ssh.CertTimeInfinity, "", "not trusted"},
		"of a CA that's gone": {ca, "127.0.0.1", ssh.CertTimeInfinity, "@revoked * " + ca.line(), "revoked"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkstation(t)
			h := w.newHost(t, unknownHost, func(h *host) {
				cert := c.signer.certify(t, h.keys[1], ssh.HostCert, c.principal, c.validBefore)
				withSettings("HostCertificate " + write(t, filepath.Join(w.home, "host-cert.pub"), ssh.MarshalAuthorizedKey(cert)))(h)
			})
			appendLine(t, w.knownHosts(), c.known+"\n@cert-authority 127.0.0.* "+ca.line())
			if c.want == "" {
				w.open(t, h.target)
			} else {
				_ = w.refuse(t, h.target, c.want)
			}
		})
	}
}
