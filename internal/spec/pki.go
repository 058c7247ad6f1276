package spec

import (
	"crypto/x509"
	"strings"

	"github.com/slipway-k8s/slipway/internal/state"
)

// namedAuthority is one of the three CAs, with its key under pki.
type namedAuthority struct {
	*Authority
	ca  state.CA
	key string
}

func (p *PKI) authorities() []namedAuthority {
	return []namedAuthority{
		{&p.ClusterCA, state.ClusterCA, "clusterCA"},
		{&p.EtcdCA, state.EtcdCA, "etcdCA"},
		{&p.FrontProxyCA, state.FrontProxyCA, "frontProxyCA"},
	}
}

// Authorities returns the CAs that the file names. Slipway makes the others.
func (p PKI) Authorities() map[state.CA]Authority {
	named := map[state.CA]Authority{}
	for _, a := range p.authorities() {
		if *a.Authority != (Authority{}) {
			named[a.ca] = *a.Authority
		}
	}
	return named
}

// check also normalises PEM text and references to Vault.
func (p *PKI) check(e *element) {
	p.checkLifetimes(e)
	p.Vault.check(e.get("vault"))
	issuers := firstSeen[string]{}
	for _, a := range p.authorities() {
		at := e.get(a.key)
		cert, key, vault := at.get("cert"), at.get("key"), at.get("vault")
		switch {
		case len(at.keys()) == 0 || at.failed || cert.failed || key.failed || vault.failed:
		case a.Vault != "" && (cert.given() || key.given()):
			vault.failKey("a CA has cert and key, or vault, not both")
		case a.Vault != "":
			a.Vault = strings.Trim(a.Vault, "/")
			checkIssuerRef(vault, a.Vault, e.get("vault"))
			if first := issuers.again(strings.TrimSuffix(a.Vault, issuerSeparator+defaultIssuer), vault); first != nil {
				vault.fail("is the same issuer as %s; %s", first.parent.path(), adviceDistinct)
			}
		case a.Cert == "" && a.Key == nil:
			at.fail("a CA needs cert and key, or vault")
		case a.Cert == "":
			cert.fail("is required with key")
		case a.Key == nil:
			key.fail("is required with cert")
		default:
			checkCertificates(cert, &a.Cert)
		}
	}
}

// pki reads the CAs' files and Vault's credentials.
func (r *resolver) pki(p *PKI) {
	r.vault(&p.Vault)
	lineages := map[state.CA][]*x509.Certificate{}
	for _, a := range p.authorities() {
		if a.Cert == "" {
			continue
		}
		lineage := r.authority(a)
		if lineage == nil {
			continue
		}
		lineages[a.ca] = lineage
		if err := checkDistinct(lineages); err != nil {
			r.note(reference{field: "pki." + a.key + ".cert"}, err)
			delete(lineages, a.ca)
		}
	}
}

// authority returns the CA's certificate and then its ancestors, or nil after noting a problem.
func (r *resolver) authority(a namedAuthority) []*x509.Certificate {
	certAt, keyAt := reference{field: "pki." + a.key + ".cert"}, reference{field: "pki." + a.key + ".key"}
	text, err := r.readPEM(a.Cert)
	var chain []*x509.Certificate
	if err == nil {
		chain, err = parseCertificates(text)
	}
	r.note(certAt, err)

	uses := ForCAs
	if len(chain) > 1 {
		uses |= ForHosts // Only the key tells which certificate of a chain the hosts are to have.
	}
	a.Key = r.secret(a.Key, uses, r.readText)
	if a.Key.missing != nil && len(chain) == 1 {
		a.Cert = encodeCertificate(chain[0])
	}
	if a.Key.missing != nil || r.failed[a.Key.reference()] != nil {
		return nil
	}
	key, keyPEM, keyErr := parseCAKey(a.Key.value)
	r.note(keyAt, keyErr)
	if err != nil || keyErr != nil {
		return nil
	}
	cert, err := certificateOf(key, chain)
	if err == nil {
		err = checkIssuer(a.ca, cert)
	}
	if err != nil {
		r.note(certAt, err)
		return nil
	}
	a.Cert, a.Key.value = encodeCertificate(cert), keyPEM
	return lineageOf(cert, chain)
}

// secrets returns the fields that may hold one.
func (p *PKI) secrets() []**Secret {
	return []**Secret{
		&p.ClusterCA.Key, &p.EtcdCA.Key, &p.FrontProxyCA.Key,
		&p.Vault.Token, &p.Vault.AppRole.RoleID.Secret, &p.Vault.AppRole.SecretID,
	}
}

// unread reports whether a local file is yet to be read.
func (p PKI) unread() bool {
	return pemPath(p.ClusterCA.Cert)+pemPath(p.EtcdCA.Cert)+pemPath(p.FrontProxyCA.Cert)+pemPath(p.Vault.CACert) != ""
}
