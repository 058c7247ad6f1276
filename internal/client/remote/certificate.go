package remote

import (
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/lib/userfile"
)

// certificate is a user's, with where it came from.
type certificate struct {
	*ssh.Certificate
	name string
}

func (k *keyring) readCertificate(path string) (certificate, error) {
	return k.certificates.get(path, func() (certificate, error) {
		data, err := userfile.ReadText(path, userfile.Keys)
		if err != nil {
			return certificate{}, fmt.Errorf("read the certificate: %w", err)
		}
		public, _, _, _, _ := ssh.ParseAuthorizedKey(data) // nil is no certificate either
		cert, ok := public.(*ssh.Certificate)
		if !ok {
			return certificate{}, fmt.Errorf("%s is not an SSH certificate", path)
		}
		return certificate{cert, path}, nil
	})
}

// with returns the certificate as a key that k signs for. Whether it has expired is
// for the server's clock to say, so the name only notes it.
func (c certificate) with(k key) key {
	k.name, k.public = c.name, c.Certificate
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
