// Package awstest keeps the AWS SDK on loopback, and away from the credentials of whoever runs the tests. Left alone, it
// would read ~/.aws, and dial Amazon and the instance metadata address.
package awstest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Env returns the NAME=VALUE pairs that confine a program with no other AWS_* variables. Its shared files are in dir.
func Env(dir string) []string {
	const nowhere = "http://127.0.0.1:1"
	return []string{
		"AWS_CONFIG_FILE=" + filepath.Join(dir, "config"),
		"AWS_SHARED_CREDENTIALS_FILE=" + filepath.Join(dir, "credentials"),
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + nowhere,
		"AWS_ENDPOINT_URL=" + nowhere,
		// The clients that fetch credentials ignore AWS_ENDPOINT_URL.
		"AWS_ENDPOINT_URL_STS=" + nowhere,
		"AWS_ENDPOINT_URL_SSO=" + nowhere,
		"AWS_ENDPOINT_URL_SSO_OIDC=" + nowhere,
		"AWS_ENDPOINT_URL_SIGNIN=" + nowhere,
	}
}

// Confine replaces the AWS_* variables until the test ends.
func Confine(t testing.TB) { confine(t.TempDir(), t.Setenv) }

// Main runs all the tests of a package confined. It is for each package whose tests can open a place for backups.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "slipway-aws-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	confine(dir, func(name, value string) {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	})
	m.Run()
}

func confine(dir string, set func(name, value string)) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			set(name, "")
		}
	}
	for _, pair := range Env(dir) {
		name, value, _ := strings.Cut(pair, "=")
		set(name, value)
	}
}
