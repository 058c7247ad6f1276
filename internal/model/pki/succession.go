package pki

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// This file lets hosts that have different cluster CAs tell which of them is of the newer generation.
//
// When a rotation retires the CA, the key set keeps one server's certificate of that CA, which names the generation,
// together with its key. That key vouches for each later CA, and servers present both certificates after their own. The
// retired CA signs nothing new, so it may be in Vault or have expired. A copy of the two proves nothing without the key
// of a certificate from the later CA.

// maxWitnesses keeps a server's chain within the ten certificates that Java's clients accept.
const maxWitnesses = 4

// A witness is a server's certificate from a retired CA, with its key.
type witness struct {
	cert *x509.Certificate
	key  Key
}

func (w witness) generation() int {
	_, generation := state.GenerationIn(w.cert.Subject.Organization)
	return generation
}

// Succeed adds to the key set after what it must keep of the one before, if another cluster CA signs from now on.
// The certificate and key are those that one of the cluster's servers has had until now.
func Succeed(before, after Files, serverCert, serverKey []byte) (Files, error) {
	was, is := certificates(before[layout.CACert]), certificates(after[layout.CACert])
	if len(was) == 0 || len(is) == 0 || was[0].Equal(is[0]) {
		return after, nil
	}
	after = maps.Clone(after)
	after[layout.RetiredCAs] = slices.Concat(before[layout.RetiredCAs], encodeCert(was[0].Raw))

	witnesses := readWitnesses(before)
	// A damaged pair must not hold up the replacement of an expired CA. Any other rotation has repaired it first.
	if key, err := KeyOf(serverCert, serverKey); err == nil {
		witnesses = withWitness(witnesses, witness{certificates(serverCert)[0], key})
	}
	var chain, keys []byte
	for _, w := range witnesses {
		// Its name is not the CA's, so no client takes it for an issuer.
		template := &x509.Certificate{
			Subject:   pkix.Name{CommonName: "slipway:successor"},
			NotBefore: is[0].NotBefore,
			NotAfter:  is[0].NotAfter,
		}
		voucher, err := x509.CreateCertificate(rand.Reader, template, w.cert, is[0].PublicKey, w.key.signer)
		if err != nil {
			return nil, err
		}
		chain, keys = slices.Concat(chain, encodeCert(voucher), encodeCert(w.cert.Raw)), slices.Concat(keys, w.key.PEM)
	}
	if chain != nil {
		after[layout.GenerationChain], after[layout.GenerationKeys] = chain, keys
	}
	return after, nil
}

// withWitness keeps the first of each generation, since that is from the CA which the replaced hosts know.
func withWitness(witnesses []witness, w witness) []witness {
	if w.generation() == 0 || slices.ContainsFunc(witnesses, func(kept witness) bool { return kept.generation() == w.generation() }) {
		return witnesses
	}
	witnesses = append(witnesses, w)
	return witnesses[max(0, len(witnesses)-maxWitnesses):]
}

func readWitnesses(files Files) []witness {
	var witnesses []witness
	for block, rest := pem.Decode(files[layout.GenerationKeys]); block != nil; block, rest = pem.Decode(rest) {
		for _, cert := range certificates(files[layout.GenerationChain]) {
			if key, err := KeyOf(encodeCert(cert.Raw), pem.EncodeToMemory(block)); err == nil {
				witnesses = append(witnesses, witness{cert, key})
			}
		}
	}
	return witnesses
}

// ProvenGeneration returns the generation of a cluster that a server's chain proves to one who trusts
// caPEM, or 0. The server must have shown that it has the first certificate's key. Dates do not count.
func ProvenGeneration(chain []*x509.Certificate, clusterID string, caPEM []byte) int {
	named := func(cert *x509.Certificate) int {
		id, generation := state.GenerationIn(cert.Subject.Organization)
		if id != clusterID || !slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageServerAuth) {
			return 0
		}
		return generation
	}
	leaf, proven := chain[0], 0
	if signedForServer(leaf, caPEM) {
		return named(leaf)
	}
	for i := 1; i+1 < len(chain) && i < 2*maxWitnesses; i += 2 {
		voucher, witness := chain[i], chain[i+1]
		if signedForServer(witness, caPEM) && SignedBy(voucher, witness) && SignedBy(leaf, voucher) {
			proven = max(proven, min(named(leaf), named(witness)))
		}
	}
	return proven
}

// SignedBy reports whether the key of signer made the signature of cert. The signer need not be a CA.
func SignedBy(cert, signer *x509.Certificate) bool {
	return signer.CheckSignature(cert.SignatureAlgorithm, cert.RawTBSCertificate, cert.Signature) == nil
}
