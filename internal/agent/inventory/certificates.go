package inventory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Keyring makes and keeps the host's keys: its copy of the key set, and the key of each certificate.
type Keyring struct {
	store *Store
	// pending holds private keys, by their certificate's path, until the certificate is signed.
	pending sync.Map
}

// NewKeyring returns a keyring that keeps its files in a store.
func NewKeyring(store *Store) *Keyring {
	return &Keyring{store: store}
}

// Sign signs a certificate request with one of the host's CAs.
func Sign(_ context.Context, req agentapi.SignRequest) (agentapi.Signed, error) {
	ca, err := os.ReadFile(req.Subject.CA.CertPath())
	if err != nil {
		return agentapi.Signed{}, err
	}
	key, err := os.ReadFile(req.Subject.CA.KeyPath())
	if err != nil {
		return agentapi.Signed{}, err
	}
	cert, err := pki.Sign(ca, key, req.Subject, req.Request, time.Now(), req.Lifetime)
	return agentapi.Signed{Cert: cert, CA: ca}, err
}

// NewKeys makes a key for each certificate, and returns the certificate requests. The keys stay in memory until
// WithKeys takes them.
func (k *Keyring) NewKeys(_ context.Context, req agentapi.NewKeysRequest) ([][]byte, error) {
	requests := make([][]byte, len(req.Certificates))
	for i, cert := range req.Certificates {
		key, err := keyFor(cert, req.InPlace)
		if err != nil {
			return nil, err
		}
		k.pending.Store(cert.Path, key)
		if requests[i], err = key.Request(cert.Subject); err != nil {
			return nil, err
		}
	}
	return requests, nil
}

// keyFor returns a new key, except for a pair that is renewed in place. Its two files cannot be replaced at once,
// so it keeps its key and a reader never finds a mismatch.
func keyFor(cert state.Certificate, inPlace bool) (pendingKey, error) {
	if cert.Form == state.Pair && inPlace {
		certPEM, _ := os.ReadFile(cert.Path)
		keyPEM, _ := os.ReadFile(KeyPath(cert.Path))
		if key, err := pki.KeyOf(certPEM, keyPEM); err == nil {
			return pendingKey{key, true}, nil
		}
	}
	key, err := pki.NewKey()
	return pendingKey{Key: key}, err
}

// pendingKey waits for its certificate.
type pendingKey struct {
	pki.Key
	// kept says that the old certificate has it too.
	kept bool
}

// KeyPath returns where the key of a certificate's pair is.
func KeyPath(certPath string) string { return strings.TrimSuffix(certPath, ".crt") + ".key" }

// PutCertificates installs signed certificates, with the keys that NewKeys made for them.
func (k *Keyring) PutCertificates(_ context.Context, issued []agentapi.Issued) error {
	files, err := k.WithKeys(issued)
	if err != nil {
		return err
	}
	return k.store.Install(nil, nil, files)
}

// VetRenewals refuses a certificate unless it replaces one of the host's, is for the key that NewKeys made, and is from
// the CA that the host trusts for it. A kubeconfig must keep its server or point at ownServer. It gets the host's own
// CAs, since the signer's may differ during a rotation, and cannot be checked.
func (k *Keyring) VetRenewals(issued []agentapi.Issued, ownServer string) ([]agentapi.Issued, error) {
	inv, err := k.store.Inventory()
	if err != nil {
		return nil, err
	}
	vetted := slices.Clone(issued)
	for i, item := range issued {
		cert, e := item.Certificate, inv.Entries[item.Certificate.Path]
		if e.Kind != KindCert || e.Form != cert.Form || e.CA != cert.CA {
			return nil, fmt.Errorf("%s is none of this host's certificates", cert.Path)
		}
		if present, _ := ReadCredential(cert.Path, e); cert.URL != present.URL && cert.URL != ownServer {
			return nil, fmt.Errorf("%s may not point at %q", cert.Path, cert.URL)
		}
		stored, _ := k.pending.Load(cert.Path)
		key, ok := stored.(pendingKey)
		if !ok {
			return nil, fmt.Errorf("no key was made for %s", cert.Path)
		}
		if vetted[i].Signed.CA, err = os.ReadFile(e.CA.CertPath()); err != nil {
			return nil, err
		}
		var found state.Credential
		if pki.Inspect(&found, item.Signed.Cert, key.PEM, vetted[i].Signed.CA); found.Problem != "" {
			return nil, fmt.Errorf("the new %s is unusable: %s", cert.Path, found.Problem)
		}
	}
	return vetted, nil
}

// WithKeys returns the files of signed certificates, with the keys that NewKeys made for them. Each key can be
// taken once.
func (k *Keyring) WithKeys(issued []agentapi.Issued) ([]ManagedFile, error) {
	inv, err := k.store.Inventory()
	if err != nil {
		return nil, err
	}
	var files []ManagedFile
	for _, item := range issued {
		stored, _ := k.pending.LoadAndDelete(item.Certificate.Path)
		key, ok := stored.(pendingKey)
		if !ok {
			return nil, fmt.Errorf("no key was made for %s", item.Certificate.Path)
		}
		parts, err := certificateFiles(item, key.PEM, time.Now())
		if err != nil {
			return nil, err
		}
		switch main := &parts[len(parts)-1]; {
		case key.kept: // a rotation has yet to replace the key, if it had to before
			old, _ := ReadCredential(main.Path, inv.Entries[main.Path])
			main.Entry.Serial = old.Serial
		case inv.Identity != nil:
			main.Entry.Serial = inv.Identity.Serial
		}
		files = append(files, parts...)
	}
	return files, nil
}

// certificateFiles lays a certificate out in its form, the file at its own
// path last.
func certificateFiles(item agentapi.Issued, key []byte, now time.Time) ([]ManagedFile, error) {
	cert := item.Certificate
	main := ManagedFile{agentapi.File{Path: cert.Path}, Entry{Kind: KindCert, Form: cert.Form, CA: cert.CA}}
	part := func(path string, content []byte) ManagedFile {
		return ManagedFile{agentapi.File{Path: path, Mode: 0o600, Content: content}, Entry{Kind: KindPart}}
	}
	switch cert.Form {
	case state.Pair:
		main.Mode, main.Content = 0o644, item.Signed.Cert
		return []ManagedFile{part(KeyPath(cert.Path), key), main}, nil
	case state.Rotating:
		main.Link = strings.Replace(cert.Path, "-current.pem", now.UTC().Format("-2006-01-02-15-04-05.pem"), 1)
		return []ManagedFile{part(main.Link, slices.Concat(item.Signed.Cert, key)), main}, nil
	case state.Kubeconfig:
		content, err := pki.Kubeconfig{
			ClusterName: "kubernetes", UserName: cert.CommonName,
			Cluster: pki.Cluster{Server: cert.URL, CAData: item.Signed.CA},
			User:    pki.User{CertData: item.Signed.Cert, KeyData: key},
		}.Marshal()
		main.Mode, main.Content = 0o600, content
		return []ManagedFile{main}, err
	}
	return nil, fmt.Errorf("%s has the unknown form %q", cert.Path, cert.Form)
}

// ReadCredential reads and checks a certificate that the inventory lists. It returns false if the certificate is
// not there.
func ReadCredential(path string, e Entry) (state.Credential, bool) {
	found := state.Credential{Certificate: state.Certificate{Path: path, Form: e.Form, Subject: state.Subject{CA: e.CA}}}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return found, false
	}
	// The inventory is written first, and the kubelet replaces its own by newer ones.
	if e.Form == state.Rotating || state.Digest(content) == e.Written.Digest {
		found.Serial = e.Serial
	}
	ca, caErr := os.ReadFile(e.CA.CertPath())
	cert, key := content, content
	switch {
	case err != nil || caErr != nil:
		err = errors.Join(err, caErr)
	case e.Form == state.Pair:
		key, err = os.ReadFile(KeyPath(path))
	case e.Form == state.Kubeconfig:
		var config pki.Kubeconfig
		config, err = pki.ParseKubeconfig(content)
		cert, key, found.URL = config.User.CertData, config.User.KeyData, config.Cluster.Server
		found.Trusts = state.Digest(config.Cluster.CAData)
	}
	if err != nil {
		found.Problem = err.Error()
	} else {
		pki.Inspect(&found, cert, key, ca)
	}
	return found, true
}
