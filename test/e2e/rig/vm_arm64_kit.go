//go:build e2e

package rig

import "path/filepath"

// ARM64Kit is what a VM needs to pack a bundle for arm64, for System.Copies: slipway, and the programs in a folder.
// It also puts the agent for arm64 beside the slipway that tests run, as a package has it.
func (r *Rig) ARM64Kit(folder string) map[string]string {
	r.Helper()
	built, err := filepath.Abs(builtProduct("arm64"))
	r.NoError(err)
	for _, name := range []string{"node", "upkeep"} {
		r.Local("cp", filepath.Join(built, "slipway-"+name), programs.slipway+"-"+name+"-linux-arm64").OK()
	}
	return map[string]string{
		"/usr/local/bin/slipway": filepath.Join(built, "slipway"),
		folder:                   filepath.Join(programs.cache, "arm64", "binaries"),
	}
}

// workload is the archive of the tests' image for the system's architecture.
func (s System) workload() string {
	if s.ARM64 {
		return filepath.Join(programs.cache, "arm64", "workload.tar")
	}
	return programs.workload
}
