package clusterfile

import (
	"crypto/x509"
	"errors"
	"regexp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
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

// check checks the pki section, and normalises its PEM text and references to Vault.
func (p *PKI) check(e *yamltree.Element) {
	p.checkLifetimes(e)
	p.Vault.check(e.Get("vault"))
	issuers := yamltree.FirstSeen[string]{}
	for _, a := range p.authorities() {
		at := e.Get(a.key)
		cert, key, vault := at.Get("cert"), at.Get("key"), at.Get("vault")
		switch {
		case len(at.Keys()) == 0 || at.Failed || cert.Failed || key.Failed || vault.Failed:
		case a.Vault != "" && (cert.Given() || key.Given()):
			vault.FailKey("a CA has cert and key, or vault, not both")
		case a.Vault != "":
			a.Vault = strings.Trim(a.Vault, "/")
			checkIssuerRef(vault, a.Vault, e.Get("vault"))
			if first := issuers.Again(strings.TrimSuffix(a.Vault, issuerSeparator+defaultIssuer), vault); first != nil {
				vault.Fail("is the same issuer as %s; %s", first.Parent.Path(), certs.AdviceDistinct)
			}
		case a.Cert == "" && a.Key == nil:
			at.Fail("a CA needs cert and key, or vault")
		case a.Cert == "":
			cert.Fail("is required with key")
		case a.Key == nil:
			key.Fail("is required with cert")
		default:
			validate.Certificates(cert, &a.Cert)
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
		if err := certs.CheckDistinct(lineages); err != nil {
			r.report(reference{field: "pki." + a.key + ".cert"}, err)
			delete(lineages, a.ca)
		}
	}
}

// authority returns the CA's certificate and then its ancestors. It returns nil if the key is missing,
// or after reporting a problem.
func (r *resolver) authority(a namedAuthority) []*x509.Certificate {
	certAt, keyAt := reference{field: "pki." + a.key + ".cert"}, reference{field: "pki." + a.key + ".key"}
	text, err := r.readPEM(a.Cert)
	var chain []*x509.Certificate
	if err == nil {
		chain, err = certs.Parse(text)
	}
	r.report(certAt, err)

	uses := ForCAs
	if len(chain) > 1 {
		uses |= ForHosts // Only the key tells which certificate of a chain the hosts are to have.
	}
	a.Key = r.secret(a.Key, uses, r.readText)
	if a.Key.missing != nil && len(chain) == 1 {
		a.Cert = certs.Encode(chain[0])
	}
	if a.Key.missing != nil || r.failed[a.Key.reference()] != nil {
		return nil
	}
	key, keyPEM, keyErr := certs.ParseCAKey(a.Key.value)
	r.report(keyAt, keyErr)
	if err != nil || keyErr != nil {
		return nil
	}
	cert, err := certs.CertificateOf(key, chain)
	if err == nil {
		err = certs.CheckIssuer(a.ca, cert)
	}
	if err != nil {
		r.report(certAt, err)
		return nil
	}
	a.Cert, a.Key.value = certs.Encode(cert), keyPEM
	return certs.LineageOf(cert, chain)
}

// certificates replaces the path of a PEM file with its certificates.
func (r *resolver) certificates(value *string, at reference) {
	if certs.LocalPath(*value) == "" {
		return
	}
	text, err := r.readPEM(*value)
	if err == nil {
		text, err = certs.NormalizeBundle(text)
	}
	r.report(at, err)
	if err == nil {
		*value = text
	}
}

// readPEM returns the text that a field holds or names.
func (r *resolver) readPEM(value string) (string, error) {
	if certs.LocalPath(value) == "" {
		return value, nil
	}
	text, err := r.readText(reference{path: value})
	if err != nil && base64Text.MatchString(value) {
		// The error would show the "path", which may be a key.
		err = errors.New("is not a file that can be read; if it is base64, give the decoded PEM text")
	}
	return text, err
}

var base64Text = regexp.MustCompile(`^[A-Za-z0-9+/=\s]{60,}$`)
