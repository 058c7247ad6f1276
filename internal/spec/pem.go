package spec

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/charset"
)

const (
	pemBegin       = "-----BEGIN"
	pemEnd         = "-----END"
	pemCertificate = "CERTIFICATE"
)

// pemPath is the local file that a field names, and empty if it is PEM text or unset.
func pemPath(value string) string {
	if strings.Contains(value, pemBegin) || strings.Contains(strings.TrimSpace(value), "\n") {
		return ""
	}
	return value
}

// checkCertificates checks and normalises certificates that are given in place.
func checkCertificates(e *element, value *string) {
	if *value == "" || pemPath(*value) != "" {
		return
	}
	bundle, err := normalizeBundle(*value)
	if err != nil {
		e.fail("%v", err)
		return
	}
	*value = bundle
}

// certificates replaces the path of a PEM file with its certificates.
func (r *resolver) certificates(value *string, at reference) {
	if pemPath(*value) == "" {
		return
	}
	text, err := r.readPEM(*value)
	if err == nil {
		text, err = normalizeBundle(text)
	}
	r.note(at, err)
	if err == nil {
		*value = text
	}
}

var base64Text = regexp.MustCompile(`^[A-Za-z0-9+/=\s]{60,}$`)

// readPEM returns the text that a field holds or names.
func (r *resolver) readPEM(value string) (string, error) {
	if pemPath(value) == "" {
		return value, nil
	}
	text, err := r.readText(reference{path: value})
	if err != nil && base64Text.MatchString(value) {
		// The error would show the "path", which may be a key.
		err = errors.New("is not a file that can be read; if it is base64, give the decoded PEM text")
	}
	return text, err
}

// normalizeBundle returns the certificates of PEM text and nothing else. Its errors show none of the text.
func normalizeBundle(text string) (string, error) {
	if HoldsPrivateKey(text) {
		return "", errors.New("holds a private key, which must not go to the hosts; keep only the certificates")
	}
	certs, err := parseCertificates(text)
	var bundle strings.Builder
	for _, cert := range certs {
		bundle.WriteString(encodeCertificate(cert))
	}
	return bundle.String(), err
}

func encodeCertificate(cert *x509.Certificate) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: pemCertificate, Bytes: cert.Raw}))
}

// parseCertificates returns at least one, and passes over other blocks.
func parseCertificates(text string) ([]*x509.Certificate, error) {
	blocks, err := decodePEM(text)
	if err != nil {
		return nil, err
	}
	var certs []*x509.Certificate
	for i, block := range blocks {
		switch block.Type {
		case pemCertificate:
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

// HoldsPrivateKey says whether text has one in PEM form.
func HoldsPrivateKey(text string) bool {
	return bytes.Contains(charset.Decode([]byte(text)), []byte("PRIVATE KEY-----"))
}
