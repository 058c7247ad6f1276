//go:build e2e

package vault

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/vaulttest"
)

const (
	year    = 365 * 24 * time.Hour
	byToken = "token: {env: TOKEN}"
	byRole  = "appRole: {roleID: {env: ROLE}, secretID: {env: SECRET}}"
)

var (
	server = state.Subject{CommonName: "kube-apiserver", DNSNames: []string{"*.example.com", "kubernetes"}, IPs: []netip.Addr{netip.MustParseAddr("192.0.2.1")}, Server: true}
	node   = state.Subject{CommonName: "system:node:w1", Groups: []string{"system:nodes", "a"}, Client: true}
	peer   = state.Subject{CommonName: "cp1", DNSNames: []string{"localhost"}, Server: true, Client: true}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// connect goes through the cluster file, which alone can give a secret its value.
func connect(v vaulttest.Server, keys string) *Client {
	env := map[string]string{"TOKEN": v.Token, "ROLE": v.RoleID, "SECRET": v.SecretID}
	c := must(clusterfile.Parse(fmt.Appendf(nil, `{apiVersion: slipway/v1, kind: Cluster, name: a, kubernetes: v1.34.3,
nodes: [{address: 192.0.2.1, role: control-plane}], pki: {vault: {address: %q, %s}}}`, v.Address, keys)))
	must(0, c.Resolve("/", clusterfile.Sources{LookupEnv: func(name string) (string, bool) { return env[name], true }}))
	return must(New(c.PKI.Vault))
}

func request(s state.Subject) []byte {
	template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: s.CommonName, Organization: s.Groups}, DNSNames: s.DNSNames}
	for _, ip := range s.IPs {
		template.IPAddresses = append(template.IPAddresses, ip.AsSlice())
	}
	return must(x509.CreateCertificateRequest(rand.Reader, template, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
}

func only(t *testing.T, text []byte) *x509.Certificate {
	t.Helper()
	block, rest := pem.Decode(text)
	if block == nil || len(rest) > 0 {
		t.Fatalf("want one certificate, got\n%s", text)
	}
	return must(x509.ParseCertificate(block.Bytes))
}

func trySign(t *testing.T, c *Client, ref string, s state.Subject, lifetime time.Duration) ([]byte, error) {
	pinned, _, err := c.Issuer(t.Context(), ref)
	if err != nil {
		return nil, err
	}
	return c.Sign(t.Context(), pinned, request(s), s, lifetime)
}

func signed(t *testing.T, c *Client, ref string, s state.Subject, lifetime time.Duration) *x509.Certificate {
	t.Helper()
	text, err := trySign(t, c, ref, s, lifetime)
	if err != nil {
		t.Fatal(err)
	}
	return only(t, text)
}

func refused(t *testing.T, c *Client, ref string, phrases ...string) string {
	t.Helper()
	_, err := trySign(t, c, ref, node, year)
	if err == nil {
		t.Fatalf("no error, want %q", phrases)
	}
	t.Log(err)
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error lacks %q", phrase)
		}
	}
	return err.Error()
}

// behind puts a proxy before Vault, which shows it each request.
func behind(t *testing.T, v vaulttest.Server, serve func(http.Handler) *httptest.Server, see func(*http.Request)) (vaulttest.Server, *httptest.Server) {
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(v.Address)))
	proxy := serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		see(r)
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	v.Address = proxy.URL
	return v, proxy
}

func TestVault(t *testing.T) {
	v := vaulttest.Start(t)
	const mount = vaulttest.ClusterMount

	t.Run("signs what was asked for", func(t *testing.T) {
		for _, login := range []string{byToken, byRole} {
			c := connect(*v, login)
			_, caPEM, err := c.Issuer(t.Context(), mount)
			ca := only(t, must(caPEM, err))
			if ca.Subject.CommonName != mount+" first" {
				t.Errorf("the issuer is %s", ca.Subject)
			}
			for _, s := range []state.Subject{server, node, peer} {
				for _, lifetime := range []time.Duration{2 * time.Minute, year} {
					asked := time.Now().Truncate(time.Second)
					leaf := signed(t, c, mount, s, lifetime)
					if leaf.CheckSignatureFrom(ca) != nil || leaf.Subject.CommonName != s.CommonName ||
						slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageServerAuth) != s.Server ||
						slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageClientAuth) != s.Client ||
						leaf.NotAfter.Before(asked.Add(lifetime)) || time.Until(leaf.NotAfter) > lifetime {
						t.Errorf("for %+v and %s: got %s, %v, until %s", s, lifetime, leaf.Subject, leaf.ExtKeyUsage, leaf.NotAfter)
					}
				}
			}
		}
	})

	t.Run("a pinned issuer outlasts the default", func(t *testing.T) {
		first := v.AddMount("team/moving")
		pinned, _, err := connect(*v, byToken).Issuer(t.Context(), "team/moving")
		must(0, err)
		second := v.AddIssuer("team/moving", "second", 2*year)
		v.Write("team/moving/config/issuers", map[string]any{"default": "second"})
		for ref, want := range map[string]string{pinned: first, "team/moving/issuer/first": first, "team/moving": second} {
			if err := signed(t, connect(*v, byToken), ref, node, year).CheckSignatureFrom(only(t, []byte(want))); err != nil {
				t.Errorf("%s: %v", ref, err)
			}
		}
		must(connect(*v, byToken).Sign(t.Context(), pinned, request(node), node, year))
	})

	t.Run("ends with its issuer", func(t *testing.T) {
		ca := only(t, []byte(v.AddIssuer(mount, "brief", time.Hour)))
		if leaf := signed(t, connect(*v, byToken), mount+"/issuer/brief", node, year); !leaf.NotAfter.Equal(ca.NotAfter) {
			t.Errorf("ends at %s, and its CA at %s", leaf.NotAfter, ca.NotAfter)
		}
	})

	t.Run("maximum TTL", func(t *testing.T) {
		v.AddMount("capped")
		v.Write("sys/mounts/capped/tune", map[string]any{"max_lease_ttl": "768h"})
		c := connect(*v, byToken)
		refused(t, c, "capped", "from 365d to 32d", "vault secrets tune -max-lease-ttl=8760h capped", "pki.leafLifetime")
		if left := time.Until(signed(t, c, "capped", node, 800*time.Hour).NotAfter); left > 768*time.Hour {
			t.Errorf("lasts %s", left)
		}
	})

	t.Run("role", func(t *testing.T) {
		v.Write(mount+"/roles/short", map[string]any{"max_ttl": "1h"})
		c := connect(*v, byRole+", role: short")
		refused(t, c, mount, "policy must allow update on "+mount+"/issuer/", "/sign-verbatim/short")
		v.Allow(strings.Replace(vaulttest.Policy(mount), "verbatim", "verbatim/short", 1))
		refused(t, c, mount, "max_ttl of the role short")
		signed(t, c, mount, node, time.Hour)
	})

	t.Run("a certificate that differs is refused", func(t *testing.T) {
		c := connect(*v, byToken)
		pinned, _, err := c.Issuer(t.Context(), mount)
		_, err = c.Sign(t.Context(), must(pinned, err), request(node), server, year)
		for _, what := range []string{"common name", "groups", "DNS names", "addresses"} {
			if err == nil || !strings.Contains(err.Error(), "has the "+what) {
				t.Errorf("got %v, want it to name the %s", err, what)
			}
		}
	})

	t.Run("logs in once, and again when the token is gone", func(t *testing.T) {
		var logins atomic.Int32
		seen, _ := behind(t, *v, httptest.NewServer, func(r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/login") {
				logins.Add(1)
			}
		})
		c := connect(seen, byRole)
		for round := range int32(3) {
			if got := logins.Load(); got != round {
				t.Fatalf("%d logins after %d rounds", got, round)
			}
			var all sync.WaitGroup
			for range 8 {
				all.Go(func() {
					if _, err := trySign(t, c, mount, node, year); err != nil {
						t.Error(err)
					}
				})
			}
			all.Wait()
			v.Write("auth/token/revoke", map[string]any{"token": c.token})
		}
	})

	t.Run("TLS, the namespace, and no ambient settings", func(t *testing.T) {
		for name, value := range map[string]string{
			"VAULT_ADDR": "http://127.0.0.1:1", "VAULT_AGENT_ADDR": "http://127.0.0.1:1", "VAULT_TOKEN": "ambient", "VAULT_NAMESPACE": "ambient",
			"VAULT_CACERT": "/missing", "VAULT_SKIP_VERIFY": "true", "VAULT_WRAP_TTL": "1m", "VAULT_HEADERS": "{", "VAULT_MAX_RETRIES": "x",
		} {
			t.Setenv(name, value)
		}
		var namespace atomic.Value
		seen, proxy := behind(t, *v, httptest.NewTLSServer, func(r *http.Request) {
			namespace.Store(r.Header.Get("X-Vault-Namespace"))
			r.Header.Del("X-Vault-Namespace")
			if r.Header.Get("X-Vault-Token") == "ambient" {
				t.Error("sent VAULT_TOKEN")
			}
		})
		refused(t, connect(seen, byRole), mount, "pki.vault.caCert")
		for _, want := range []string{"", "team/a"} {
			signed(t, connect(seen, fmt.Sprintf("%s, namespace: %q, caCert: %s", byRole, want, strconv.Quote(certs.Encode(proxy.Certificate())))), mount, node, year)
			if got := namespace.Load(); got != want {
				t.Errorf("the namespace is %q, want %q", got, want)
			}
		}
		if os.Getenv("VAULT_TOKEN") != "ambient" {
			t.Error("the environment was not put back")
		}
	})

	t.Run("refusals", func(t *testing.T) {
		refused(t, connect(*v, byToken), "missing", "no PKI engine", "missing")
		refused(t, connect(*v, byToken), mount+"/issuer/missing", "unable to find PKI issuer")
		refused(t, connect(*v, byToken), "pki-root", "{env: TOKEN}", "allows update on pki-root/issuer/")
		wrong := *v
		wrong.Token, wrong.SecretID = "hunter2", "hunter2"
		errs := refused(t, connect(wrong, byToken), mount, "has not expired") + refused(t, connect(wrong, byRole), mount, "check pki.vault.appRole")

		pinned, _, err := connect(*v, byToken).Issuer(t.Context(), mount)
		echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, "got "+r.Header.Get("X-Vault-Token")+string(must(io.ReadAll(r.Body))), http.StatusBadRequest)
		}))
		defer echo.Close()
		wrong.Address = echo.URL
		for _, login := range []string{byToken, byRole} {
			_, _, echoed := connect(wrong, login).write(t.Context(), must(pinned, err), nil)
			errs += echoed.Error()
		}
		if strings.Contains(errs, "hunter2") || strings.Contains(errs, v.RoleID) || strings.Count(errs, "(secret)") != 3 {
			t.Errorf("want three secrets hidden: %s", errs)
		}
	})

	t.Run("sealed, then gone", func(t *testing.T) {
		v.Write("sys/seal", nil)
		refused(t, connect(*v, byToken), mount, "Vault is sealed")
		v.Stop()
		refused(t, connect(*v, byToken), mount, v.Address, "connection refused")
	})
}
