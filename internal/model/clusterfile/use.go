package clusterfile

import (
	"fmt"
	"maps"
	"slices"
)

// Use is a set of the purposes that a cluster file's secrets serve. A command needs only the secrets of its own.
type Use uint8

// The uses.
const (
	// ForLogin are the passwords and passphrases of SSH.
	ForLogin Use = 1 << iota
	// ForVault is the login to Vault, which signs Slipway's own credentials for etcd and the API.
	ForVault
	// ForHosts are those that hosts are given. It takes them to render a host, and to mask what comes from one.
	ForHosts
	// ForDownloads are the logins to mirrors, registries and the proxy.
	ForDownloads
	// ForCAs are the keys of the user's own CAs.
	ForCAs
	// ForAddons are the secret values of charts.
	ForAddons

	// ForAll is every use.
	ForAll = ForLogin | ForVault | ForHosts | ForDownloads | ForCAs | ForAddons
)

// needs says whether a secret with these uses must be read.
func (s Sources) needs(uses Use) bool { return uses&^s.Unneeded != 0 }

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
