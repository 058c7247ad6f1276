package remote

import (
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/lib/userfile"
)

func (k *keyring) readCertificate(path string) (*ssh.Certificate, error) {
	return k.certificates.get(path, func() (*ssh.Certificate, error) {
		data, err := userfile.ReadText(path, userfile.Keys)
		if err != nil {
			return nil, fmt.Errorf("read the certificate: %w", err)
		}
		public, _, _, _, _ := ssh.ParseAuthorizedKey(data) // nil is no certificate either
		cert, ok := public.(*ssh.Certificate)
		if !ok {
			return nil, fmt.Errorf("%s is not an SSH certificate", path)
		}
		return cert, nil
	})
}

// certifiedBy returns the certificate in a file as a key that k signs for. Whether it has expired is
// for the server's clock to say, so the name only notes it.
func (k key) certifiedBy(c *ssh.Certificate, path string) key {
	k.name, k.public = path, c
	if end := time.Unix(int64(c.ValidBefore), 0); c.ValidBefore != ssh.CertTimeInfinity && end.Before(time.Now()) {
		k.name += ", which expired on " + end.Format(time.DateTime)
	}
	return k
}

// certifiedKey returns the key that public certifies, or else public.
func certifiedKey(public ssh.PublicKey) ssh.PublicKey {
	// An agent's keys come unparsed.
	parsed, _ := ssh.ParsePublicKey(public.Marshal())
	if cert, ok := parsed.(*ssh.Certificate); ok {
		return cert.Key
	}
	return public
}
