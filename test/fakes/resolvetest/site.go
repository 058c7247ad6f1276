// Package resolvetest stands in for upstream's download sites and registry, on loopback.
// It spells out their layout by itself, so that a mistake in the product's fails a test.
package resolvetest

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// The site's only login.
const (
	User     = "reader"
	Password = "open sesame"
)

// Fault is something that goes wrong with one answer.
type Fault int

// The faults.
const (
	// Cut ends the connection in the middle of the body.
	Cut Fault = iota + 1
	// TooMany answers 429, with a Retry-After of one second.
	TooMany
	// Unavailable answers 503.
	Unavailable
	// Corrupt changes a byte of the body.
	Corrupt
	// Stall sends half of the body, and then nothing.
	Stall
	// NoRange ignores a request for a part.
	NoRange
)

// Request is one that the site has had.
type Request struct {
	Time        time.Time
	Path, Range string
	Fault       Fault
}

// Site serves files under /k8s, /github and /charts to the login, and a registry under
// /v2 to a token for which the login is exchanged. All is over TLS.
type Site struct {
	*httptest.Server
	// Host has the port, and CA is PEM text.
	Host, CA string

	mu       sync.Mutex
	files    map[string]resource
	faults   map[string][]Fault
	requests []Request
}

type resource struct {
	content   []byte
	mediaType string
}

// Start serves until the test ends, or until Close.
func Start(t testing.TB) *Site {
	s := &Site{files: map[string]resource{}, faults: map[string][]Fault{}}
	s.Server = httptest.NewTLSServer(s)
	t.Cleanup(s.Close)
	s.Host = s.Listener.Addr().String()
	s.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
	return s
}

// Put publishes a file, or with nil withdraws it.
func (s *Site) Put(path string, content []byte) { s.put(path, resource{content: content}) }

func (s *Site) put(path string, r resource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[path] = r
}

// Get returns what is published at a path.
func (s *Site) Get(path string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files[path].content
}

// Break spoils the next answers for a path that ends so, one fault each.
func (s *Site) Break(suffix string, faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[suffix] = faults
}

// Requests lists those whose path has the text in it.
func (s *Site) Requests(part string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return !strings.Contains(r.Path, part) })
}

// Forget empties the list of requests.
func (s *Site) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = nil
}

func (s *Site) note(r *http.Request) (resource, Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var fault Fault
	for suffix, faults := range s.faults {
		if strings.HasSuffix(r.URL.Path, suffix) && len(faults) > 0 {
			fault, s.faults[suffix] = faults[0], faults[1:]
		}
	}
	s.requests = append(s.requests, Request{time.Now(), r.URL.Path, r.Header.Get("Range"), fault})
	return s.files[r.URL.Path], fault
}

// admits wants of a registry's request the token for its very repository.
func (s *Site) admits(w http.ResponseWriter, r *http.Request) bool {
	rest, registry := strings.CutPrefix(r.URL.Path, "/v2/")
	if !registry {
		user, password, _ := r.BasicAuth()
		return user == User && password == Password
	}
	w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="https://%s/token",service="test"`, r.Host))
	repository, _, _ := strings.Cut(strings.Replace(rest, "/blobs/", "/manifests/", 1), "/manifests/")
	return r.Header.Get("Authorization") == "Bearer for-repository:"+repository+":pull"
}

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	file, fault := s.note(r)
	switch {
	case fault == TooMany:
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	case fault == Unavailable:
		w.WriteHeader(http.StatusServiceUnavailable)
	case !s.admits(w, r):
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/token":
		_ = json.NewEncoder(w).Encode(map[string]string{"token": "for-" + r.URL.Query().Get("scope")})
	case file.content == nil:
		http.NotFound(w, r)
	default:
		send(w, r, file, fault)
	}
}

func send(w http.ResponseWriter, r *http.Request, file resource, fault Fault) {
	if file.mediaType != "" {
		w.Header().Set("Content-Type", file.mediaType)
		w.Header().Set("Docker-Content-Digest", "sha256:"+Sum(file.content))
	}
	switch half := len(file.content) / 2; fault {
	case Cut, Stall:
		w.Header().Set("Content-Length", strconv.Itoa(len(file.content)))
		_, _ = w.Write(file.content[:half])
		if _ = http.NewResponseController(w).Flush(); fault == Stall {
			<-r.Context().Done()
		}
		panic(http.ErrAbortHandler)
	case Corrupt:
		file.content = bytes.Clone(file.content)
		file.content[half] ^= 1
	case NoRange:
		r.Header.Del("Range")
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(file.content))
}
