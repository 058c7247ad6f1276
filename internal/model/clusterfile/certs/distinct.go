package certs

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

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
