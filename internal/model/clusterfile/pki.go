package clusterfile

import (
	"cmp"
	"crypto/x509"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/lifetime"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// PKI says who signs the cluster's certificates, and how long they last.
type PKI struct {
	// How long the certificates of components and kubelets last, such as 90d. It is whole days, hours, minutes or
	// seconds, from 2m up to caLifetime. Below 90d, status warns before renewal is due, so that is for tests.
	// Shortening it, or lengthening it by a fifth, renews certificates at once. Default: 365d.
	LeafLifetime lifetime.Duration `json:"leafLifetime,omitempty"`
	// How long a CA that Slipway makes lasts. It is from 2m to 36500d, and a change counts from the next rotation.
	// Default: 3650d.
	CALifetime lifetime.Duration `json:"caLifetime,omitempty"`
	// The CA of the API server, the kubelets and their clients. Default: Slipway makes one.
	ClusterCA Authority `json:"clusterCA,omitzero"`
	// The CA of etcd and its clients. Default: Slipway makes one.
	EtcdCA Authority `json:"etcdCA,omitzero"`
	// The CA by which aggregated APIs know the API server. Default: Slipway makes one.
	FrontProxyCA Authority `json:"frontProxyCA,omitzero"`
	// How to reach the Vault that holds a CA.
	Vault Vault `json:"vault,omitzero"`
}

// Authority is a CA of the user's. The zero value has Slipway make one. After
// Cluster.Resolve, Cert is the PEM of the issuing CA alone, and Key reveals its
// key as one PKCS #8 block.
type Authority struct {
	// The CA's certificate, alone or in a chain: a local PEM file, or the PEM text. Of a chain, the certificate that
	// matches the key is used. If it limits its extended key usage, that must have clientAuth and, except for the
	// front proxy's, serverAuth.
	Cert string `json:"cert,omitempty" local:"true"`
	// The CA's private key, in PEM form and not encrypted. It is RSA of at least 2048 bits, or ECDSA of at least 256.
	// plan, apply, rotate, restore and recover need it. If cert is a chain, so does every command that needs the
	// hosts' secrets.
	Key *Secret `json:"key,omitempty"`
	// In place of cert and key: an issuer in Vault, as MOUNT for its default issuer, or MOUNT/issuer/NAME.
	Vault string `json:"vault,omitempty"`
}

const (
	defaultLeafLifetime = lifetime.Duration(365 * lifetime.Day)
	defaultCALifetime   = lifetime.Duration(3650 * lifetime.Day)
)

// Leaf is how long a leaf certificate lasts.
func (p PKI) Leaf() time.Duration { return time.Duration(cmp.Or(p.LeafLifetime, defaultLeafLifetime)) }

// CA is how long a CA that Slipway makes lasts.
func (p PKI) CA() time.Duration { return time.Duration(cmp.Or(p.CALifetime, defaultCALifetime)) }

func (p PKI) checkLifetimes(e *yamltree.Element) {
	switch leaf, ca := e.Get("leafLifetime"), e.Get("caLifetime"); {
	case leaf.Failed || ca.Failed || p.Leaf() <= p.CA():
	case ca.Given():
		ca.Fail("must not be shorter than leafLifetime, which is %s", lifetime.Duration(p.Leaf()))
	default:
		leaf.Fail("must not be longer than caLifetime, which is %s", lifetime.Duration(p.CA()))
	}
}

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

var base64Text = regexp.MustCompile(`(^|/)[A-Za-z0-9+/=\s]{60,}$`)
