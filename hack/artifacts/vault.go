package main

import "context"

const (
	vault        = "vault"
	vaultVersion = "1.21.4"
)

// gatherVault provides the server that tests keep CAs in.
func gatherVault(ctx context.Context, c *cache) error {
	return gatherServer(ctx, c, vault, "vault=="+vaultVersion)
}
