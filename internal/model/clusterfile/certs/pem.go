// Package certs parses the certificates and CA keys that a user supplies in PEM form, and says why one
// cannot serve as a CA of a cluster. Its errors never show a key.
package certs

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/charset"
)

const (
	pemBegin = "-----BEGIN"
	pemEnd   = "-----END"
)

// PEMCertificate is the type of a PEM block that holds a certificate.
const PEMCertificate = "CERTIFICATE"

// LocalPath returns the local file that a field's value names. It is empty if the value is PEM text or
// unset.
func LocalPath(value string) string {
	if strings.Contains(value, pemBegin) || strings.Contains(strings.TrimSpace(value), "\n") {
		return ""
	}
	return value
}

// NormalizeBundle returns the certificates of PEM text and nothing else. Its errors show none of the text.
func NormalizeBundle(text string) (string, error) {
	if HoldsPrivateKey(text) {
		return "", errors.New("holds a private key, which must not go to the hosts; keep only the certificates")
	}
	certs, err := Parse(text)
	var bundle strings.Builder
	for _, cert := range certs {
		bundle.WriteString(Encode(cert))
	}
	return bundle.String(), err
}

// Encode returns a certificate as a PEM block.
func Encode(cert *x509.Certificate) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: PEMCertificate, Bytes: cert.Raw}))
}

// Parse returns the certificates of PEM text, and skips other blocks. Text without a certificate is an
// error.
func Parse(text string) ([]*x509.Certificate, error) {
	blocks, err := decodePEM(text)
	if err != nil {
		return nil, err
	}
	var certs []*x509.Certificate
	for i, block := range blocks {
		switch block.Type {
		case PEMCertificate:
			cert, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, fmt.Errorf("block %d is not a valid certificate: %w", i+1, err)
			}
			certs = append(certs, cert)
		case "TRUSTED CERTIFICATE", "X509 CERTIFICATE", "PKCS7":
			return nil, fmt.Errorf("block %d is of type %s; convert it to a plain CERTIFICATE with openssl", i+1, block.Type)
		}
	}
	if len(certs) == 0 {
		return nil, errors.New("holds no certificate in PEM form, which starts with -----BEGIN CERTIFICATE-----")
	}
	return certs, nil
}

// These match a marker that is not in a comment.
var (
	blockStart = regexp.MustCompile(`(?m)^[^#\n]*?(` + pemBegin + `)`)
	blockEnd   = regexp.MustCompile(`(?m)^[^#\n]*?` + pemEnd)

	errDamagedPEM = errors.New("has a PEM block that is damaged, indented or cut short; in YAML, write it below a | to keep its lines")
)

// decodePEM gives pem.Decode one block at a time, since it silently passes over a block that it cannot read.
func decodePEM(text string) ([]*pem.Block, error) {
	starts := blockStart.FindAllStringSubmatchIndex(text, -1)
	if len(starts) != len(blockEnd.FindAllStringIndex(text, -1)) {
		return nil, errDamagedPEM
	}
	blocks := make([]*pem.Block, len(starts))
	for i, start := range slices.Backward(starts) {
		marker := start[2]
		if blocks[i], _ = pem.Decode([]byte(text[marker:])); blocks[i] == nil {
			return nil, errDamagedPEM
		}
		text = text[:marker]
	}
	return blocks, nil
}

// HoldsPrivateKey reports whether text contains a private key in PEM form.
func HoldsPrivateKey(text string) bool {
	return bytes.Contains(charset.Decode([]byte(text)), []byte("PRIVATE KEY-----"))
}
