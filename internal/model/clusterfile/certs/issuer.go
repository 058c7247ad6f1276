package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

const (
	minRSABits   = 2048
	minECDSABits = 256
)

// ParseCAKey returns the one private key of PEM text, also as a PKCS #8 block. Its errors show none of the text.
func ParseCAKey(text string) (crypto.Signer, string, error) {
	if strings.Contains(text, "ENCRYPTED PRIVATE KEY-----") || strings.Contains(text, "Proc-Type: 4,ENCRYPTED") {
		return nil, "", errors.New(
			"the key is encrypted; decrypt it with openssl pkey, into an environment variable if it must stay off the disk")
	}
	blocks, err := decodePEM(text)
	if err != nil {
		return nil, "", err
	}
	blocks = slices.DeleteFunc(blocks, func(b *pem.Block) bool { return !strings.HasSuffix(b.Type, "PRIVATE KEY") })
	if len(blocks) != 1 {
		return nil, "", fmt.Errorf("must hold one private key in PEM form, and holds %d", len(blocks))
	}
	var key any
	switch block := blocks[0]; block.Type {
	case "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(block.Bytes)
	case "PRIVATE KEY":
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	default:
		return nil, "", errors.New("the key is not in the form PKCS #1, SEC 1 or PKCS #8; convert it with openssl pkey")
	}
	if err != nil {
		return nil, "", errors.New("the key is damaged, or is not an RSA or ECDSA key on a NIST curve")
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, "", errKeyType
	}
	if err := checkKeyType(signer.Public()); err != nil {
		return nil, "", err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, "", fmt.Errorf("encode the key: %w", err)
	}
	return signer, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})), nil
}

var errKeyType = fmt.Errorf("a CA's key must be RSA of at least %d bits, or ECDSA of at least %d", minRSABits, minECDSABits)

func checkKeyType(public crypto.PublicKey) error {
	if key, ok := public.(*rsa.PublicKey); ok && key.N.BitLen() >= minRSABits {
		return nil
	}
	if key, ok := public.(*ecdsa.PublicKey); ok && key.Params().BitSize >= minECDSABits {
		return nil
	}
	return errKeyType
}

// sameKey reports whether two public keys are equal.
func sameKey(a, b crypto.PublicKey) bool {
	key, ok := a.(interface{ Equal(crypto.PublicKey) bool })
	return ok && key.Equal(b)
}

// CertificateOf picks the key's certificate out of a chain.
func CertificateOf(key crypto.Signer, chain []*x509.Certificate) (*x509.Certificate, error) {
	var found *x509.Certificate
	for _, cert := range chain {
		if !sameKey(key.Public(), cert.PublicKey) {
			continue
		}
		if found != nil && !found.Equal(cert) {
			return nil, errors.New("holds two different certificates for the key; keep the one that the cluster is to trust")
		}
		found = cert
	}
	if found == nil {
		return nil, fmt.Errorf("holds no certificate that matches the key; its first is for %q", chain[0].Subject)
	}
	return found, nil
}

// CheckIssuer says why a certificate cannot serve as the given CA of a cluster. It does not look at
// dates.
func CheckIssuer(ca state.CA, cert *x509.Certificate) error {
	allows := func(usage x509.ExtKeyUsage) bool {
		return len(cert.ExtKeyUsage)+len(cert.UnknownExtKeyUsage) == 0 ||
			slices.Contains(cert.ExtKeyUsage, usage) || slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageAny)
	}
	switch {
	case !cert.IsCA:
		return fmt.Errorf("%q is not a CA: its basic constraints lack CA:TRUE", cert.Subject)
	// A certificate that lists no usage has them all.
	case cert.KeyUsage != 0 && cert.KeyUsage&x509.KeyUsageCertSign == 0:
		return fmt.Errorf("%q may not sign certificates: its key usage lacks keyCertSign", cert.Subject)
	case !allows(x509.ExtKeyUsageClientAuth):
		return fmt.Errorf("%q may not vouch for clients: its extended key usage lacks clientAuth", cert.Subject)
	case ca != state.FrontProxyCA && !allows(x509.ExtKeyUsageServerAuth):
		return fmt.Errorf("%q may not vouch for servers: its extended key usage lacks serverAuth", cert.Subject)
	}
	return checkKeyType(cert.PublicKey)
}

// LineageOf returns cert, and then those of its ancestors that the chain has.
func LineageOf(cert *x509.Certificate, chain []*x509.Certificate) []*x509.Certificate {
	lineage := []*x509.Certificate{cert}
	for i := 0; i < len(lineage); i++ {
		for _, parent := range chain {
			if !slices.ContainsFunc(lineage, parent.Equal) && pki.SignedBy(lineage[i], parent) {
				lineage = append(lineage, parent)
			}
		}
	}
	return lineage
}

// authorities are the three CAs, each with its key under pki.
var authorities = []struct {
	ca  state.CA
	key string
}{{state.ClusterCA, "clusterCA"}, {state.EtcdCA, "etcdCA"}, {state.FrontProxyCA, "frontProxyCA"}}

// AdviceDistinct says why no two CAs may be the same.
const AdviceDistinct = "the three CAs must be distinct issuers, or a client of one would be let in by another"

// CheckIssuers checks CA certificates in PEM form as Cluster.Resolve checks those in files. It is for Vault's
// certificates, which are known only after a login. An empty one is skipped.
func CheckIssuers(certs map[state.CA][]byte) error {
	lineages := map[state.CA][]*x509.Certificate{}
	for _, named := range authorities {
		block, _ := pem.Decode(certs[named.ca])
		if block == nil {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err == nil {
			err = CheckIssuer(named.ca, cert)
		}
		if err != nil {
			return fmt.Errorf("pki.%s: %w", named.key, err)
		}
		lineages[named.ca] = []*x509.Certificate{cert}
	}
	return CheckDistinct(lineages)
}

// CheckDistinct refuses CAs of which two have one key, or one issued another. Each lineage
// is as LineageOf returns it.
func CheckDistinct(lineages map[state.CA][]*x509.Certificate) error {
	for _, a := range authorities {
		for _, b := range authorities {
			upper, lower := lineages[a.ca], lineages[b.ca]
			switch {
			case a.ca == b.ca || upper == nil || lower == nil:
			case sameKey(upper[0].PublicKey, lower[0].PublicKey):
				return fmt.Errorf("pki.%s and pki.%s have the same key; %s", a.key, b.key, AdviceDistinct)
			case slices.ContainsFunc(lower, func(cert *x509.Certificate) bool { return pki.SignedBy(cert, upper[0]) }):
				return fmt.Errorf("pki.%s is an issuer of pki.%s; %s", a.key, b.key, AdviceDistinct)
			}
		}
	}
	return nil
}
