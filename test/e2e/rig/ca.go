//go:build e2e

package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"time"
)

// OwnCA is an intermediate CA in files of the working folder.
type OwnCA struct {
	// Authority names the files, for the cluster file.
	Authority Authority
	// Cert and Key are the intermediate's PEM, and Root is its parent's.
	Cert, Key, Root string
}

// WriteCA makes a root and an intermediate. It writes their chain, the root
// first, to ca/NAME.crt and the intermediate's key to ca/NAME.key.
func (r *Rig) WriteCA(name string) OwnCA {
	r.Helper()
	root := r.issue(caTemplate(name+" root"), nil)
	intermediate := r.issue(caTemplate(name), &root)
	files := Authority{Cert: "ca/" + name + ".crt", Key: Value{File: "ca/" + name + ".key"}}
	r.WriteFile(files.Cert, root.certPEM+intermediate.certPEM)
	r.WriteFile(files.Key.File, intermediate.keyPEM)
	return OwnCA{files, intermediate.certPEM, intermediate.keyPEM, root.certPEM}
}

func caTemplate(name string) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
}

type issued struct {
	cert            *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM string
}

// issue makes a certificate for ten years, which signs itself if parent is nil.
func (r *Rig) issue(template *x509.Certificate, parent *issued) issued {
	r.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	r.NoError(err)
	if parent == nil {
		parent = &issued{cert: template, key: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(10, 0, 0)
	der, err := x509.CreateCertificate(rand.Reader, template, parent.cert, key.Public(), parent.key)
	r.NoError(err)
	cert, err := x509.ParseCertificate(der)
	r.NoError(err)
	private, err := x509.MarshalECPrivateKey(key)
	r.NoError(err)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return issued{cert, key, encode("CERTIFICATE", der), encode("EC PRIVATE KEY", private)}
}
