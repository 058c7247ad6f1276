package kube

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

func TestAnAnswerThatIsCutShortIsReturnedAndNotPrinted(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
	}))
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	client, err := New(server.Listener.Addr().String(), &tls.Config{RootCAs: roots}, new(net.Dialer).DialContext)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	defer stderr.Close()
	defer func(original *os.File) { os.Stderr = original }(os.Stderr)
	os.Stderr = stderr

	if err := client.Apply(t.Context(), state.ObjectRef{Kind: "ConfigMap", Name: "a"}, []byte("{}")); err == nil {
		t.Error("it succeeded")
	}
	if printed, err := os.ReadFile(stderr.Name()); err != nil || len(printed) > 0 {
		t.Errorf("it printed %q (%v)", printed, err)
	}
}
