package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// gatherServer provides a program that tests start: conda-forge's build, or
// without micromamba a copy of the one that is installed.
func gatherServer(ctx context.Context, c *cache, name, condaPackage string) error {
	if from, ok := chooseSupplier().(conda); ok {
		return c.install(ctx, from.part(name, "bin", []string{name}, condaPackage), "tools")
	}
	installed, err := exec.LookPath(name)
	if err != nil {
		return fmt.Errorf("the tests need %s: put it or micromamba on the PATH", name)
	}
	return c.install(ctx, part{
		name: name, inputs: []string{installed}, files: []string{name},
		make: func(_ context.Context, dir, _ string) error {
			program, err := os.ReadFile(installed)
			if err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(dir, name), program, 0o755)
		},
	}, "tools")
}
