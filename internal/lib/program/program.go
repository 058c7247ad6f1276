// Package program finds the programs that Slipway puts on hosts.
package program

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Find returns the path of a program for Linux on an architecture. It looks beside this one.
func Find(name, arch string) (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	names := []string{name + "-linux-" + arch}
	if runtime.GOOS == "linux" && runtime.GOARCH == arch {
		names = append(names, name)
	}
	for _, candidate := range names {
		beside := filepath.Join(filepath.Dir(self), candidate)
		if _, err := os.Stat(beside); err == nil {
			return beside, nil
		}
	}
	return "", fmt.Errorf("there is no %s beside %s: build it from ./cmd/%s for linux/%s", names[len(names)-1], self, name, arch)
}
