//go:build e2e

package rig

import "github.com/slipway-k8s/slipway/test/fakes/vaulttest"

// Vault is a real Vault on this machine's loopback, with a root CA and the
// intermediates pki-cluster, pki-etcd and pki-front-proxy. AddMount makes another.
type Vault struct{ *vaulttest.Server }

// StartVault runs one until the rig's test or case ends.
func (r *Rig) StartVault() Vault {
	r.Helper()
	return Vault{vaulttest.Start(r.T)}
}

// UseVault returns the key pki for three CAs in Vault, with a login by AppRole
// whose secret ID it writes to the working folder.
func (r *Rig) UseVault(v Vault) PKI {
	r.Helper()
	const secretID = "secrets/vault-secret-id"
	r.WriteFile(secretID, v.SecretID+"\n")
	return PKI{
		ClusterCA:    Authority{Vault: vaulttest.ClusterMount},
		EtcdCA:       Authority{Vault: vaulttest.EtcdMount},
		FrontProxyCA: Authority{Vault: vaulttest.FrontProxyMount},
		Vault:        VaultAccess{Address: v.Address, AppRole: AppRole{RoleID: Value{Text: v.RoleID}, SecretID: Value{File: secretID}}},
	}
}
