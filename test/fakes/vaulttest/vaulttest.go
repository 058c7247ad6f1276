//go:build e2e

// Package vaulttest runs a real Vault on loopback for a test.
package vaulttest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/slipway-k8s/slipway/test/fakes/porttest"
)

// The mounts that a Server starts with, besides its root's.
const (
	ClusterMount    = "pki-cluster"
	EtcdMount       = "pki-etcd"
	FrontProxyMount = "pki-front-proxy"
)

const (
	rootMount = "pki-root"
	tenYears  = 3650 * 24 * time.Hour
	// AppRolePath is where the server's one AppRole is configured.
	AppRolePath = "auth/approle/role/slipway"
)

// Server is a Vault with a root CA and intermediates. Its token and its
// AppRole have only Policy for each intermediate.
type Server struct {
	Address          string
	Token            string
	RoleID, SecretID string
	// RootCA is the PEM of the intermediates' parent.
	RootCA string

	t      testing.TB
	admin  *api.Client
	policy string
	stop   func()
}

// Policy is all that Slipway needs to be allowed on one mount.
func Policy(mount string) string {
	return fmt.Sprintf("path %q { capabilities = [\"update\"] }\n", mount+"/issuer/+/sign-verbatim")
}

// RenewalPolicy is what a token also needs under serve. Vault's default policy has it.
const RenewalPolicy = `path "auth/token/renew-self" { capabilities = ["update"] }` + "\n"

// Start runs a server until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t}
	s.launch()
	s.Write("sys/mounts/"+rootMount, engine(2*tenYears))
	s.RootCA = s.text(s.Write(rootMount+"/root/generate/internal", map[string]any{
		"common_name": "Test root", "key_type": "ec", "ttl": (2 * tenYears).String(),
	}), "certificate")
	for _, mount := range []string{ClusterMount, EtcdMount, FrontProxyMount} {
		s.AddMount(mount)
	}
	s.Token = s.Write("auth/token/create", map[string]any{"policies": "slipway", "no_default_policy": true}).Auth.ClientToken
	s.Write("sys/auth/approle", map[string]any{"type": "approle"})
	s.Write(AppRolePath, map[string]any{"token_policies": "slipway", "token_no_default_policy": true, "token_ttl": "20m"})
	s.RoleID = rand.Text()
	s.Write(AppRolePath+"/role-id", map[string]any{"role_id": s.RoleID})
	s.SecretID = s.text(s.Write(AppRolePath+"/secret-id", map[string]any{}), "secret_id")
	return s
}

// AddMount makes one more intermediate, lets the token and the AppRole use it, and returns its PEM.
func (s *Server) AddMount(mount string) string {
	s.t.Helper()
	s.Write("sys/mounts/"+mount, engine(tenYears))
	s.Allow(Policy(mount))
	return s.AddIssuer(mount, "first", tenYears)
}

// AddIssuer gives a mount one more issuer, and returns its PEM. The first stays the default.
func (s *Server) AddIssuer(mount, name string, lifetime time.Duration) string {
	s.t.Helper()
	commonName := mount + " " + name
	csr := s.text(s.Write(mount+"/intermediate/generate/internal", map[string]any{"common_name": commonName, "key_type": "ec"}), "csr")
	cert := s.text(s.Write(rootMount+"/root/sign-intermediate", map[string]any{"csr": csr, "common_name": commonName, "ttl": lifetime.String()}), "certificate")
	imported, _ := s.Write(mount+"/intermediate/set-signed", map[string]any{"certificate": cert + "\n" + s.RootCA}).Data["imported_issuers"].([]any)
	if len(imported) == 0 {
		s.t.Fatalf("Vault imported no issuer into %s", mount)
	}
	s.Write(fmt.Sprint(mount, "/issuer/", imported[0]), map[string]any{"issuer_name": name})
	return cert + "\n"
}

// Allow adds to the policy of the token and the AppRole.
func (s *Server) Allow(policy string) {
	s.t.Helper()
	s.policy += policy
	s.Write("sys/policies/acl/slipway", map[string]any{"policy": s.policy})
}

// Write makes a request with the root token.
func (s *Server) Write(path string, data map[string]any) *api.Secret {
	s.t.Helper()
	answer, err := s.admin.Logical().WriteWithContext(s.t.Context(), path, data)
	if err != nil {
		s.t.Fatal(err)
	}
	return answer
}

// Stop ends the server, and with it all that it holds.
func (s *Server) Stop() { s.stop() }

func engine(maxTTL time.Duration) map[string]any {
	return map[string]any{"type": "pki", "config": map[string]any{"max_lease_ttl": maxTTL.String()}}
}

func (s *Server) text(answer *api.Secret, key string) string {
	s.t.Helper()
	text, ok := answer.Data[key].(string)
	if !ok {
		s.t.Fatalf("Vault's answer has no %s", key)
	}
	return text
}

func (s *Server) launch() {
	s.t.Helper()
	check := func(err error) {
		s.t.Helper()
		if err != nil {
			s.t.Fatal(err)
		}
	}
	listen := porttest.Reserve(s.t).String()
	s.Address = "http://" + listen
	home, rootToken := s.t.TempDir(), rand.Text()
	log, err := os.Create(filepath.Join(home, "log"))
	check(err)
	defer log.Close()

	cmd := exec.Command(s.program(), "server", "-dev", "-dev-no-store-token", "-dev-listen-address="+listen)
	cmd.Env = []string{"HOME=" + home, "VAULT_DEV_ROOT_TOKEN_ID=" + rootToken}
	cmd.Stdout, cmd.Stderr = log, log
	check(cmd.Start())
	running, ended := context.WithCancelCause(context.Background())
	go func() { ended(cmd.Wait()) }()
	s.stop = func() {
		_ = cmd.Process.Kill() // it may have ended already
		<-running.Done()
	}
	s.t.Cleanup(s.stop)

	s.admin, err = api.NewClient(&api.Config{Address: s.Address, HttpClient: &http.Client{Transport: &http.Transport{}}})
	check(err)
	s.admin.ClearNamespace()
	s.admin.SetToken(rootToken)
	ctx, cancel := context.WithTimeout(running, 2*time.Minute)
	defer cancel()
	for retry := time.Tick(50 * time.Millisecond); ; <-retry {
		// This mount is the last thing that a development server makes.
		mounts, err := s.admin.Sys().ListMountsWithContext(ctx)
		if mounts["secret/"] != nil {
			return
		} else if ctx.Err() != nil {
			output, _ := os.ReadFile(log.Name())
			s.t.Fatalf("Vault did not start: %v: %v\n%s", context.Cause(ctx), err, output)
		}
	}
}

func (s *Server) program() string {
	s.t.Helper()
	user, _ := os.UserCacheDir() // without one, the program is not found below
	program := filepath.Join(cmp.Or(os.Getenv("SLIPWAY_CACHE"), filepath.Join(user, "slipway")), "tools", "vault")
	if _, err := os.Stat(program); err != nil {
		s.t.Fatalf("%v\nThis test needs: go run ./hack/artifacts vault", err)
	}
	return program
}
