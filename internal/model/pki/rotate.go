package pki

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Advance returns the key set as a rotation's stage has it, given that of the stage
// before. Without a rotation it returns the one that follows the last stage.
func Advance(files Files, r *state.Rotation, from Authorities, now time.Time) (Files, error) {
	files = maps.Clone(files)
	if r == nil {
		maps.DeleteFunc(files, func(path string, _ []byte) bool { return strings.HasPrefix(path, layout.PKI+"/"+layout.NextKeys+"/") })
		return files, nil
	}
	var err error
	switch {
	case r.Resumed:
	case r.Kind == state.RotateCA:
		for _, ca := range r.CAs {
			err = errors.Join(err, advanceCA(files, ca, r.Stage, from, now))
		}
	case r.Kind == state.RotateAccountKey:
		err = advanceAccountKey(files, r.Stage)
	case r.Kind == state.RotateEncryptionKey:
		err = advanceEncryption(files, r.Stage, r.Key)
	}
	return files, err
}

func advanceCA(files Files, ca state.CA, stage state.RotationStage, from Authorities, now time.Time) error {
	next := Authority{files[ca.Next().CertPath()], files[ca.Next().KeyPath()]}
	if (stage == state.SwitchStage || stage == state.DropStage) && next.Cert == nil {
		return errors.New("the key set has no new " + ca.Title() + " CA")
	}
	switch stage {
	case state.TrustStage, state.ReplaceStage:
		next, err := from.get(ca, now.UTC().Format("-20060102-150405"), now)
		if err != nil {
			return err
		}
		if stage == state.ReplaceStage {
			replace(files, ca, next)
			return nil
		}
		if sameKey(files[ca.CertPath()], next.Cert) {
			return errors.New("the new " + ca.Title() + " CA has the old one's key, so all that was signed with it would stay valid; " +
				"make it with a new key")
		}
		next.put(files, ca.Next())
		files[ca.SignerPath()], files[ca.CertPath()] = files[ca.CertPath()], slices.Concat(files[ca.CertPath()], next.Cert)
	case state.SwitchStage:
		Authority{slices.Concat(next.Cert, files[ca.SignerPath()]), next.Key}.put(files, ca)
		files[ca.SignerPath()] = next.Cert
		delete(files, ca.Next().KeyPath())
	case state.DropStage:
		// The signer's file stays while a controller manager may be started with it.
		files[ca.CertPath()] = next.Cert
	}
	return nil
}

// replace also undoes what an open rotation had made for that CA.
func replace(files Files, ca state.CA, next Authority) {
	next.put(files, ca)
	delete(files, ca.Next().CertPath())
	delete(files, ca.Next().KeyPath())
	if files[ca.SignerPath()] != nil {
		files[ca.SignerPath()] = next.Cert
	}
}

func sameKey(a, b []byte) bool {
	return slices.ContainsFunc(certificates(a), func(x *x509.Certificate) bool {
		return slices.ContainsFunc(certificates(b), func(y *x509.Certificate) bool {
			return bytes.Equal(x.RawSubjectPublicKeyInfo, y.RawSubjectPublicKeyInfo)
		})
	})
}

func advanceAccountKey(files Files, stage state.RotationStage) error {
	trusted := files[layout.AccountPublicKeys]
	switch stage {
	case state.TrustStage:
		private, public, err := newAccountKey()
		files[layout.NextAccountKey], files[layout.AccountPublicKeys] = private, slices.Concat(trusted, public)
		return err
	case state.SwitchStage:
		// An adopted cluster may have had several before it.
		last := bytes.LastIndex(trusted, []byte("-----BEGIN "))
		if files[layout.NextAccountKey] == nil || last < 0 {
			return errors.New("the key set has no new service-account key")
		}
		files[layout.AccountKey] = files[layout.NextAccountKey]
		files[layout.AccountPublicKeys] = slices.Concat(trusted[last:], trusted[:last])
		delete(files, layout.NextAccountKey)
	case state.DropStage:
		_, others := pem.Decode(trusted)
		files[layout.AccountPublicKeys] = trusted[:len(trusted)-len(others)]
	}
	return nil
}

// advanceEncryption always keeps identity, which reads what was never encrypted.
func advanceEncryption(files Files, stage state.RotationStage, key string) error {
	providers, others, err := readRules(files[layout.EncryptionConfig])
	if err != nil {
		return err
	}
	at := slices.IndexFunc(providers, func(p provider) bool { return p.name() == key })
	switch {
	case stage == state.TrustStage && key == "":
	case stage == state.TrustStage && at < 0:
		providers = slices.Insert(providers, 1, newProvider(key))
	case stage == state.TrustStage || at < 0:
		return errors.New("the encryption configuration does not fit the rotation's stage")
	case stage == state.SwitchStage:
		providers = slices.Concat(providers[at:at+1], providers[:at], providers[at+1:])
	case stage == state.DropStage:
		providers = slices.DeleteFunc(providers, func(p provider) bool { return p.name() != key && p.Identity == nil })
	}
	files[layout.EncryptionConfig], err = encryptionConfig(providers, others...)
	return err
}

// AccountKeyID is how tokens name the first of the public keys, which is the signer's.
func AccountKeyID(publicKeys []byte) (string, error) {
	block, _ := pem.Decode(publicKeys)
	if block == nil {
		return "", errors.New("there is no service-account key")
	}
	sum := sha256.Sum256(block.Bytes)
	return base64.RawURLEncoding.EncodeToString(sum[:]), nil
}

// TokenKeyID returns the key that a token names as its signer, or "" for text that
// is no token.
func TokenKeyID(token []byte) string {
	encoded, _, _ := bytes.Cut(token, []byte("."))
	text, _ := base64.RawURLEncoding.DecodeString(string(encoded)) // what is left is then no JSON
	var header struct {
		KeyID string `json:"kid"`
	}
	_ = json.Unmarshal(text, &header)
	return header.KeyID
}
