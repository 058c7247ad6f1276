package kubeconfig

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"

	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// site is a cluster that signs certificates, with an API server that kubectl is about to call.
type site struct {
	*testing.T
	keys     pki.Files
	server   *httptest.Server
	refuses  atomic.Bool
	fetches  atomic.Int32
	lifetime time.Duration
	failure  error
	warnings []string
}

func newSite(t *testing.T) *site {
	newHome(t)
	keys, err := pki.NewKeySet(pki.Authorities{Lifetime: 100 * time.Hour}, false, time.Now())
	check(t, err)
	s := &site{T: t, keys: keys, lifetime: time.Hour}
	s.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.PeerCertificates) > 0 && s.refuses.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	s.server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert, MinVersion: tls.VersionTLS12}
	s.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.server.StartTLS()
	t.Cleanup(s.server.Close)
	s.trust(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.server.Certificate().Raw}))
	return s
}

// trust sets what kubectl tells its plugin.
func (s *site) trust(ca []byte) {
	request := authentication.ExecCredential{}
	request.APIVersion, request.Kind = authentication.SchemeGroupVersion.String(), "ExecCredential"
	request.Spec.Cluster = &authentication.Cluster{Server: s.server.URL, CertificateAuthorityData: ca}
	text, err := json.Marshal(request)
	check(s.T, err)
	s.Setenv("KUBERNETES_EXEC_INFO", string(text))
}

func (s *site) fetch() (Credential, error) {
	s.fetches.Add(1)
	subject := state.Subject{CA: state.ClusterCA, CommonName: "me", Client: true}
	key, err := pki.NewKey()
	check(s.T, err)
	request, err := key.Request(subject)
	check(s.T, err)
	cert, err := pki.Sign(s.keys[subject.CA.CertPath()], s.keys[subject.CA.KeyPath()], subject, request, time.Now(), s.lifetime)
	return Credential{cert, key.PEM}, errors.Join(err, s.failure)
}

func (s *site) ask(words ...string) (*authentication.ExecCredentialStatus, error) {
	cache, err := OpenCache(words)
	if err != nil {
		return nil, err
	}
	defer cache.Close()
	warn := func(text string) { s.warnings = append(s.warnings, text) }
	text, err := Plugin{Cache: cache, Fetch: s.fetch, TTL: time.Hour, Renewal: "merge again", Warn: warn}.Answer(s.Context())
	if err != nil {
		return nil, err
	}
	var answer authentication.ExecCredential
	err = json.Unmarshal(text, &answer)
	return answer.Status, err
}

// expect asks, and wants a usable answer after so many fetches in all.
func (s *site) expect(what string, fetches int32, words ...string) *authentication.ExecCredentialStatus {
	s.Helper()
	status, err := s.ask(words...)
	if err == nil {
		_, err = tls.X509KeyPair([]byte(status.ClientCertificateData), []byte(status.ClientKeyData))
	}
	if err != nil || s.fetches.Load() != fetches {
		s.Fatalf("%s: %v after %d fetches, want %d", what, err, s.fetches.Load(), fetches)
	}
	return status
}

func TestACertificateIsFetchedOnlyWhenNeeded(t *testing.T) {
	s := newSite(t)
	status := s.expect("at first", 1)
	if left := time.Until(status.ExpirationTimestamp.Time).Round(time.Minute); left != 55*time.Minute {
		t.Errorf("kubectl is to ask again in %s", left)
	}
	s.expect("again", 1)

	files, err := filepath.Glob(os.Getenv("HOME") + "/.kube/cache/slipway/*.pem")
	if err != nil || len(files) != 1 {
		t.Fatal(files, err)
	}
	for _, path := range []string{files[0], filepath.Dir(files[0])} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
	}
	check(t, os.Truncate(files[0], 100))
	s.expect("with a damaged cache", 2)
	s.refuses.Store(true)
	s.expect("when the API refuses it", 3)
	s.refuses.Store(false)

	s.lifetime = time.Minute
	s.expect("for another user", 4, "bob")
	s.expect("shortly before its end", 5, "bob")
	s.expect("for the first user", 5)
	if len(s.warnings) > 0 {
		t.Errorf("it warns: %q", s.warnings)
	}
}

func TestCallsAtOnceShareOneCertificate(t *testing.T) {
	s := newSite(t)
	var calls sync.WaitGroup
	for range 5 {
		calls.Go(func() {
			if _, err := s.ask(); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	s.expect("afterwards", 1)
}

func TestANewCAIsExplained(t *testing.T) {
	s := newSite(t)
	s.expect("before", 1)
	s.trust(s.keys[state.ClusterCA.CertPath()])
	for _, user := range [][]string{nil, {"without a cached certificate"}} {
		if _, err := s.ask(user...); err == nil || !strings.Contains(err.Error(), "CA was rotated") || !strings.HasSuffix(err.Error(), "run: merge again") {
			t.Errorf("got %v", err)
		}
	}
	if s.fetches.Load() != 1 {
		t.Error("it fetched certificates that kubectl cannot use")
	}
}

func TestAnAPIServerThatIsDownStopsNothing(t *testing.T) {
	s := newSite(t)
	s.expect("before", 1)
	s.server.Close()
	s.expect("with the server down", 1)
	if len(s.warnings) != 1 || !strings.HasSuffix(s.warnings[0], "run: merge again") {
		t.Errorf("it warns: %q", s.warnings)
	}
	s.failure = errors.New("no login")
	if _, err := s.ask("bob"); !errors.Is(err, s.failure) {
		t.Errorf("got %v", err)
	}
}
