package spec

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	pemBegin       = "-----BEGIN"
	pemEnd         = "-----END"
	pemCertificate = "CERTIFICATE"
)

// path is the local file that CABundle names, and empty if it is text or unset.
func (t Trust) path() string {
	if strings.Contains(t.CABundle, pemBegin) || strings.Contains(strings.TrimSpace(t.CABundle), "\n") {
		return ""
	}
	return t.CABundle
}

// check also normalises a bundle that is given in place.
func (t *Trust) check(e *element) {
	if t.CABundle == "" || t.path() != "" {
		return
	}
	bundle, err := normalizeBundle(t.CABundle)
	if err != nil {
		e.get("caBundle").fail("%v", err)
		return
	}
	t.CABundle = bundle
}

// checkEnv reports the variables of one components mapping that would hide the bundle.
func (t Trust) checkEnv(components *element) {
	for _, key := range []string{keyAPIServer, keyControllerManager} {
		if variable := components.get(key, "env", "SSL_CERT_FILE"); t.CABundle != "" && variable.node != nil {
			variable.failKey("Slipway sets this for trust.caBundle; remove it, and add its certificates to that bundle")
		}
	}
}

var base64Text = regexp.MustCompile(`^[A-Za-z0-9+/=\s]{60,}$`)

// trust replaces the path of a bundle with its certificates.
func (r *resolver) trust(t *Trust) {
	ref := reference{path: t.path()}
	if ref.path == "" {
		return
	}
	text, err := r.read(ref)
	if err == nil {
		text, err = normalizeBundle(text)
	} else if base64Text.MatchString(ref.path) {
		// The error would show the "path", which may be a key.
		err = errors.New("is not a file that can be read; if it is base64, give the decoded PEM text")
	}
	r.note(ref, err)
	if err == nil {
		t.CABundle = text
	}
}

// normalizeBundle returns the certificates of PEM text and nothing else. Its errors show none of the text.
func normalizeBundle(text string) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return "", fmt.Errorf("the bundle is neither UTF-8 nor UTF-16: %w", err)
	}
	if strings.Contains(text, "PRIVATE KEY-----") {
		return "", errors.New("the bundle holds a private key, which must not go to the hosts; keep only the certificates")
	}
	text = tidyPEM(text)

	var bundle strings.Builder
	blocks := 0
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		blocks++
		switch block.Type {
		case pemCertificate:
			if _, err := x509.ParseCertificate(block.Bytes); err != nil {
				return "", fmt.Errorf("block %d of the bundle is not a valid certificate: %w", blocks, err)
			}
			bundle.Write(pem.EncodeToMemory(&pem.Block{Type: pemCertificate, Bytes: block.Bytes}))
		case "TRUSTED CERTIFICATE", "X509 CERTIFICATE", "PKCS7":
			return "", fmt.Errorf("block %d of the bundle is of type %s; convert it to a plain CERTIFICATE with openssl", blocks, block.Type)
		}
	}
	switch {
	// pem.Decode passes over a block that it cannot read.
	case blocks != strings.Count(text, pemBegin) || blocks != strings.Count(text, pemEnd):
		return "", errors.New("the bundle has a PEM block that is damaged or cut short; in YAML, write it below caBundle: | to keep its lines")
	case bundle.Len() == 0:
		return "", errors.New("the bundle holds no certificate in PEM form, which starts with -----BEGIN CERTIFICATE-----")
	}
	return bundle.String(), nil
}

// tidyPEM undoes what editors and the joining of files do to PEM text, and drops comments.
func tidyPEM(text string) string {
	text = strings.NewReplacer("\ufeff", "", "\r", "\n").Replace(text)
	var tidy strings.Builder
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			tidy.WriteString(strings.ReplaceAll(line, "-----"+pemBegin, "-----\n"+pemBegin) + "\n")
		}
	}
	return tidy.String()
}
