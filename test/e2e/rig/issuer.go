//go:build e2e

package rig

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"time"
)

// Issuer is an OpenID Connect provider on a host's own loopback.
type Issuer struct {
	URL string
	// CA is the PEM that its certificate is checked against.
	CA  string
	key *ecdsa.PrivateKey
	rig *Rig
}

// IssuerUnit is the unit that runs an Issuer.
const IssuerUnit = "test-issuer"

var base64URL = base64.RawURLEncoding.EncodeToString

// StartIssuer serves a discovery document and a key until the host stops.
func (h Host) StartIssuer() Issuer {
	r := h.rig
	r.Helper()
	const address, dir = "127.0.0.1:8444", Scratch + "/issuer"
	ca := r.issue(caTemplate("issuer"), nil)
	server := r.issue(&x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, &ca)
	i := Issuer{"https://" + address, ca.certPEM, server.key, r}
	point, err := i.key.PublicKey.Bytes()
	r.NoError(err)

	h.Write(dir+"/server.pem", server.certPEM+server.keyPEM)
	h.Write(dir+"/www/.well-known/openid-configuration", fmt.Sprintf(`{"issuer": %q, "jwks_uri": %q}`, i.URL, i.URL+"/keys"))
	h.Write(dir+"/www/keys", fmt.Sprintf(`{"keys": [{"kty": "EC", "crv": "P-256", "alg": "ES256", "x": %q, "y": %q}]}`, base64URL(point[1:33]), base64URL(point[33:])))
	h.Write(dir+"/ca.pem", ca.certPEM)
	h.Run("systemd-run", "--unit="+IssuerUnit, "--service-type=exec", "--working-directory="+dir+"/www", "openssl", "s_server", "-WWW", "-accept", address, "-cert", dir+"/server.pem")
	r.Eventually("the issuer to answer", func() error {
		if answer := h.Curl(i.URL+"/keys", "--cacert", dir+"/ca.pem"); answer.Status != http.StatusOK {
			return fmt.Errorf("%+v", answer)
		}
		return nil
	})
	return i
}

// Token returns an ID token that lasts an hour, with the given claims.
func (i Issuer) Token(claims map[string]any) string {
	i.rig.Helper()
	all := map[string]any{"iss": i.URL, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	body, err := json.Marshal(all)
	i.rig.NoError(err)
	signed := base64URL([]byte(`{"alg":"ES256"}`)) + "." + base64URL(body)
	digest := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, i.key, digest[:])
	i.rig.NoError(err)
	return signed + "." + base64URL(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...))
}
