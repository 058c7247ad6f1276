package balancer

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

// files holds the last good version of the two files that the balancer reads.
// Only roots may be used from more than one goroutine.
type files struct {
	configPath string
	config     daemon.BalancerConfig
	configData []byte // nil until the first load
	caData     []byte
	roots      atomic.Pointer[x509.CertPool] // nil until the CAs have been read
}

// loadConfig reads the configuration and says whether it is a new one.
func (f *files) loadConfig() (changed bool, err error) {
	data, err := os.ReadFile(f.configPath)
	if err != nil {
		return false, err
	}
	running := f.configData != nil
	if running && bytes.Equal(data, f.configData) {
		return false, nil
	}
	config, err := daemon.ParseBalancer(data)
	if err != nil {
		return false, fmt.Errorf("%s: %w", f.configPath, err)
	}
	// Taking half of the file would make its digest a false claim.
	if running && (config.Listen != f.config.Listen || config.Health != f.config.Health) {
		return false, fmt.Errorf("%s: changing listen or health takes a restart", f.configPath)
	}
	f.config, f.configData = config, data
	return true, nil
}

// loadCA replaces roots if, and only if, the file has new and usable content.
func (f *files) loadCA() error {
	data, err := os.ReadFile(f.config.CAFile)
	if err != nil {
		return err
	}
	if f.caData != nil && bytes.Equal(data, f.caData) {
		return nil
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(data) {
		return fmt.Errorf("%s holds no certificate", f.config.CAFile)
	}
	f.caData = data
	f.roots.Store(roots)
	return nil
}
