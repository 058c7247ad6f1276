package virtualip

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

func writePEM(t *testing.T, path, kind string, der []byte) {
	t.Helper()
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
		t.Fatal(err)
	}
}

// issue writes a certificate and its key, and returns the certificate.
func issue(t *testing.T, config daemon.VirtualIPConfig, name string) []byte {
	t.Helper()
	public, private, keyErr := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, encodeErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(keyErr, certErr, encodeErr); err != nil {
		t.Fatal(err)
	}
	writePEM(t, config.CertFile, "CERTIFICATE", cert)
	writePEM(t, config.KeyFile, "PRIVATE KEY", key)
	return cert
}

func serveAPI(t *testing.T, handler http.HandlerFunc) daemon.VirtualIPConfig {
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	dir := t.TempDir()
	config := daemon.VirtualIPConfig{
		Server: server.URL, CAFile: filepath.Join(dir, "ca"), CertFile: filepath.Join(dir, "cert"), KeyFile: filepath.Join(dir, "key"),
	}
	writePEM(t, config.CAFile, "CERTIFICATE", server.Certificate().Raw)
	issue(t, config, "first")
	return config
}

func TestAnswersOfTheAPI(t *testing.T) {
	a := newAPI(serveAPI(t, func(w http.ResponseWriter, r *http.Request) {
		var object leaseObject
		_ = json.NewDecoder(r.Body).Decode(&object)
		switch {
		case r.URL.Path == "/readyz":
			http.Error(w, "[-]etcd failed", http.StatusInternalServerError)
		case r.Method == http.MethodGet:
			http.NotFound(w, r)
		case r.Header.Get("Content-Type") != "application/json":
			w.WriteHeader(http.StatusUnsupportedMediaType)
		case object.Metadata.ResourceVersion != "":
			w.WriteHeader(http.StatusConflict)
			_, _ = io.WriteString(w, `{"message":"it has changed"}`)
		default:
			object.Metadata.ResourceVersion = "1"
			w.WriteHeader(http.StatusCreated)
			_ = json.NewEncoder(w).Encode(object)
		}
	}), time.Hour)
	if err := a.ready(t.Context()); !errors.Is(err, errUnready) {
		t.Errorf("a server that is not ready gave %v", err)
	}
	if got, err := a.read(t.Context()); err != nil || got != (lease{}) {
		t.Errorf("a missing lease gave %v, %v", got, err)
	}
	if got, err := a.write(t.Context(), lease{holder: "a"}); err != nil || got != (lease{"a", "1"}) {
		t.Errorf("a new lease gave %v, %v", got, err)
	}
	if _, err := a.write(t.Context(), lease{"a", "0"}); err == nil || err.Error() != "the API answered 409: it has changed" {
		t.Errorf("a stale lease gave %v", err)
	}
}

func TestTheConnectionLastsAsLongAsItsCredentials(t *testing.T) {
	type caller struct{ Name, Address, Protocol string }
	config := serveAPI(t, func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(caller{r.TLS.PeerCertificates[0].Subject.CommonName, r.RemoteAddr, r.Proto})
	})
	a := newAPI(config, time.Hour)
	ask := func() (seen caller) {
		if err := a.client.Do(t.Context(), http.MethodGet, "/", nil, &seen); err != nil {
			t.Fatal(err)
		}
		return seen
	}
	if first, second := ask(), ask(); first != second || first.Protocol != "HTTP/1.1" {
		t.Errorf("%v was followed by %v, want one connection of HTTP/1.1", first, second)
	}
	renewed := issue(t, config, "renewed")
	if got := ask().Name; got != "renewed" {
		t.Errorf("the certificate is %q, want the renewed one", got)
	}
	writePEM(t, config.CAFile, "CERTIFICATE", renewed)
	if err := a.client.Do(t.Context(), http.MethodGet, "/", nil, nil); !errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("a server whose CA is no longer trusted gave %v", err)
	}
}
