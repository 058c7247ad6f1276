package clusterfile

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/charset"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/upstream"
)

// Value is text given in place, or a secret.
type Value struct {
	Text   string  `json:"text,omitempty"`
	Secret *Secret `json:"secret,omitempty"`
}

// Secret refers to a value that the file does not hold.
type Secret struct {
	// The environment variable that holds the value. It is an error if it is unset or empty.
	Env string `json:"env,omitempty"`
	// The local file that holds the value. For a passphrase, password, variable or chart value, it may be UTF-16, and
	// loses its byte-order mark and one trailing newline. A file's content stays exact.
	File string `json:"file,omitempty" local:"true"`

	// written is File as the cluster file has it, once Resolve has made File absolute.
	written string
	value   string
	missing error
}

// Reveal returns the value, once Cluster.Resolve has read it.
func (s *Secret) Reveal() string { return s.value }

// Reveal returns the text or the secret's value.
func (v Value) Reveal() string {
	if v.Secret != nil {
		return v.Secret.Reveal()
	}
	return v.Text
}

// IsSecret reports whether the value refers to a secret, or is a private key that was written in place.
func (v Value) IsSecret() bool { return v.Secret != nil || certs.HoldsPrivateKey(v.Text) }

// String returns the reference as the cluster file has it, never the value.
func (s *Secret) String() string {
	if s.Env != "" {
		return "{env: " + s.Env + "}"
	}
	return "{file: " + s.AsWritten().File + "}"
}

// GoString keeps the value out of %#v.
func (s *Secret) GoString() string { return s.String() }

// MarshalJSON writes the reference as the cluster file has it, so that no path of the workstation is stored on a host.
func (s *Secret) MarshalJSON() ([]byte, error) {
	type fields Secret
	return json.Marshal((*fields)(s.AsWritten()))
}

// AsWritten returns the bare reference.
func (s *Secret) AsWritten() *Secret { return &Secret{Env: s.Env, File: cmp.Or(s.written, s.File)} }

// Missing says why Resolve could not read a secret that it was told is not needed. The receiver may be
// nil.
func (s *Secret) Missing() error {
	if s == nil {
		return nil
	}
	return s.missing
}

// MissingAddonSecret says why one of the add-ons' secret values could not be read, and so cannot be masked. It is nil if all were.
func (c *Cluster) MissingAddonSecret() error {
	for _, a := range c.Addons {
		for _, key := range slices.Sorted(maps.Keys(a.SecretValues)) {
			if err := a.SecretValues[key].Missing(); err != nil {
				return fmt.Errorf("add-on %s: secretValues: %s: %w", a.Name, key, err)
			}
		}
	}
	return nil
}

// hostValues lists the values that reach hosts and may be secret.
func (c *Cluster) hostValues() []Value {
	values := []Value{{Secret: c.HTTPProxy.Password}}
	c.eachSettings(func(s *Settings) {
		for _, registry := range s.Runtime.Registries {
			values = append(values, Value{Secret: registry.Password})
		}
		for _, patch := range s.Runtime.Patches {
			values = append(values, Value{Secret: patch.Secret})
		}
	})
	c.eachPart(func(part hostPart) {
		values = slices.AppendSeq(values, maps.Values(part.env))
		for _, f := range part.files {
			values = append(values, f.Content)
		}
	})
	return values
}

// SecretValues returns what Resolve has read, for redaction: each value once,
// also without its byte-order mark and surrounding space, and the longest first so
// that replacing them in order leaves no part of one behind.
func (c *Cluster) SecretValues() []string {
	found := map[string]bool{}
	add := func(s *Secret) {
		if s != nil && strings.TrimSpace(s.value) != "" {
			found[s.value] = true
			// A program that reads a file's content may print it as plain text.
			if text := strings.TrimSpace(string(charset.Decode([]byte(s.value)))); text != "" {
				found[text] = true
			}
		}
	}
	for _, a := range c.PKI.authorities() {
		add(a.Key)
	}
	for _, s := range c.PKI.Vault.secrets() {
		add(*s)
	}
	for _, login := range c.Artifacts.Credentials {
		add(login.Password)
	}
	add(c.HTTPProxy.Address().Secret)
	c.eachSettings(func(s *Settings) {
		for _, hop := range append(Jumps{s.SSH}, s.SSH.Jump...) {
			add(hop.Passphrase)
			add(hop.Password)
			add(hop.SudoPassword)
		}
		for _, registry := range s.Runtime.Registries {
			if registry.Password != nil && registry.Password.value != "" {
				add(&Secret{value: registry.BasicLogin()})
			}
		}
		for _, patch := range s.Runtime.Patches {
			if patch.Secret == nil || found[patch.Reveal()] {
				continue
			}
			add(patch.Secret)
			for _, text := range upstream.PatchStrings(patch.Reveal()) {
				add(&Secret{value: text})
			}
		}
	})
	for _, addon := range c.Addons {
		for _, s := range addon.SecretValues {
			add(s)
		}
	}
	for _, v := range c.hostValues() {
		if v.IsSecret() {
			add(&Secret{value: v.Reveal()})
		}
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b string) int {
		return cmp.Or(len(b)-len(a), strings.Compare(a, b))
	})
}

// SecretsDigest changes with the values of the secrets that reach hosts. It is "" without any, and too short to confirm a guess.
func (c *Cluster) SecretsDigest() string {
	found := map[string]bool{}
	for _, v := range c.hostValues() {
		if s := v.Secret; s != nil {
			found[s.String()+"="+s.value] = true
		}
	}
	if len(found) == 0 {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", slices.Sorted(maps.Keys(found))))
	return hex.EncodeToString(sum[:3])
}
