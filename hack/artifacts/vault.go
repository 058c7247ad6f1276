package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	vault        = "vault"
	vaultVersion = "1.21.4"
)

// gatherVault provides the server that tests keep CAs in: conda-forge's build,
// or without micromamba a copy of the one that is installed.
func gatherVault(ctx context.Context, c *cache) error {
	if from, ok := chooseSupplier().(conda); ok {
		return c.install(ctx, from.part(vault, "bin", []string{vault}, "vault=="+vaultVersion), "tools")
	}
	installed, err := exec.LookPath(vault)
	if err != nil {
		return errors.New("the tests need Vault: put micromamba or vault on the PATH")
	}
	return c.install(ctx, part{
		name: vault, inputs: []string{installed}, files: []string{vault},
		make: func(_ context.Context, dir, _ string) error {
			program, err := os.ReadFile(installed)
			if err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(dir, vault), program, 0o755)
		},
	}, "tools")
}
