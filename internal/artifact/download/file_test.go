package download

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/test/fakes/resolvetest"
)

type fault = resolvetest.Fault

var (
	content = bytes.Repeat([]byte("0123456789"), 1000)
	login   = agentapi.Login{Username: resolvetest.User, Password: resolvetest.Password}
)

func hasty(access agentapi.Access) *Client {
	c := New(access)
	c.FirstPause = time.Millisecond
	return c
}

func start(t *testing.T) (*resolvetest.Site, *Client) {
	site := resolvetest.Start(t)
	site.Put("/file", content)
	return site, hasty(agentapi.Access{CAs: site.CA, Logins: map[string]agentapi.Login{site.Host: login}})
}

func fetch(ctx context.Context, c *Client, url, dir string, w Watcher) error {
	file, err := c.File(ctx, url, resolvetest.Sum(content), dir, w)
	if err != nil {
		return err
	}
	defer file.Close()
	if got, err := io.ReadAll(file); !bytes.Equal(got, content) {
		return fmt.Errorf("the file has other content (%w)", err)
	}
	return nil
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func ranges(site *resolvetest.Site) (asked []string) {
	for _, r := range site.Requests("/file") {
		asked = append(asked, r.Range)
	}
	return asked
}

func TestADownloadOutlastsFaults(t *testing.T) {
	const rest = "bytes=5000-"
	for name, c := range map[string]struct {
		left   []byte
		faults []fault
		want   []string
	}{
		"cut":                   {nil, []fault{resolvetest.Cut}, []string{"", rest}},
		"503":                   {nil, []fault{resolvetest.Unavailable, resolvetest.Cut, resolvetest.Unavailable}, []string{"", "", rest, rest}},
		"no ranges":             {nil, []fault{resolvetest.Cut, resolvetest.NoRange}, []string{"", rest}},
		"after a kill":          {content[:5000], nil, []string{rest}},
		"a damaged first part":  {make([]byte, 5000), nil, []string{rest, ""}},
		"too much left":         {make([]byte, 20000), nil, []string{"bytes=20000-", ""}},
		"complete from earlier": {content, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			site, client := start(t)
			site.Break("/file", c.faults...)
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, resolvetest.Sum(content)), c.left, 0o600); err != nil {
				t.Fatal(err)
			}
			var have, total int64
			err := fetch(t.Context(), client, site.URL+"/file", dir, Watcher{Progress: func(h, all int64) { have, total = h, all }})
			if got := ranges(site); err != nil || !slices.Equal(got, c.want) {
				t.Errorf("asked for %q, want %q (%v)", got, c.want, err)
			}
			if c.want != nil && (have != 10000 || total != 10000) {
				t.Errorf("the progress ended at %d of %d", have, total)
			}
		})
	}
}

// The site is on a pipe, so that the bubble's clock moves only once both ends wait.
func TestAStalledDownloadGoesOn(t *testing.T) {
	site, client := start(t)
	site.Break("/file", resolvetest.Stall)
	synctest.Test(t, func(t *testing.T) {
		server, pipes := &http.Server{Handler: site}, bufconn.Listen(len(content))
		go func() { _ = server.Serve(pipes) }()
		defer server.Close()
		defer client.Close()
		client.transport.DialTLSContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return pipes.DialContext(ctx) }
		var have, total int64
		began := time.Now()
		err := fetch(t.Context(), client, site.URL+"/file", t.TempDir(), Watcher{Progress: func(h, all int64) { have, total = h, all }})
		if got := ranges(site); err != nil || !slices.Equal(got, []string{"", "bytes=5000-"}) {
			t.Errorf("asked for %q (%v)", got, err)
		}
		if took := time.Since(began); took.Round(time.Second) != stallLimit || have != 10000 || total != 10000 {
			t.Errorf("after %s the progress ended at %d of %d", took, have, total)
		}
	})
}

func TestThePauseIsWhatTheServerAsksFor(t *testing.T) {
	site, client := start(t)
	site.Break("/file", resolvetest.TooMany)
	ctx, cancel := context.WithCancel(t.Context())
	var told string
	err := fetch(ctx, client, site.URL+"/file", t.TempDir(), Watcher{Waiting: func(message string) { told = message; cancel() }})
	if want := "429 Too Many Requests; trying again in 1s"; told != want || !errors.Is(err, context.Canceled) {
		t.Errorf("told %q, want %q (%v)", told, want, err)
	}
}

func TestADownloadThatFailsSaysWhyAndLeavesNothing(t *testing.T) {
	for want, c := range map[string]struct {
		spoil    func(*resolvetest.Site, *Client) *Client
		requests int
	}{
		"but the published one is": {func(s *resolvetest.Site, c *Client) *Client { s.Break("/file", resolvetest.Corrupt); return c }, 1},
		"404 Not Found":            {func(s *resolvetest.Site, c *Client) *Client { s.Put("/file", nil); return c }, 1},
		"artifacts.credentials":    {func(s *resolvetest.Site, _ *Client) *Client { return hasty(agentapi.Access{CAs: s.CA}) }, 1},
		"artifacts.caCert":         {func(*resolvetest.Site, *Client) *Client { return hasty(agentapi.Access{}) }, 0},
		"503 Service Unavailable, in 7 attempts": {func(s *resolvetest.Site, c *Client) *Client {
			s.Break("/file", slices.Repeat([]fault{resolvetest.Unavailable}, 20)...)
			return c
		}, 7},
	} {
		site, client := start(t)
		dir := t.TempDir()
		wantError(t, fetch(t.Context(), c.spoil(site, client), site.URL+"/file", dir, Watcher{}), want)
		if left, _ := os.ReadDir(dir); len(left) > 0 || len(ranges(site)) != c.requests {
			t.Errorf("%s: left %v after %d requests", want, left, len(ranges(site)))
		}
	}
}

func TestChecksumLists(t *testing.T) {
	site, client := start(t)
	right, wrong := resolvetest.Sum(content), resolvetest.Sum(nil)
	for list, want := range map[string]string{
		right:                           right,
		strings.ToUpper(right) + "\r\n": right,
		wrong + "  file.sig\n" + right + " *out/file\n": right,
		wrong + "  other\n":                             "",
		"<html>":                                        "",
	} {
		site.Put("/sums", []byte(list))
		if got, err := client.Checksum(t.Context(), site.URL+"/file", site.URL+"/sums", Watcher{}); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gave %q, %v", list, got, err)
		}
	}
}

func TestALoginDoesNotFollowARedirect(t *testing.T) {
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the other host got the login")
		}
		_, _ = w.Write(content)
	}))
	defer storage.Close()
	redirect := http.RedirectHandler(storage.URL+"/file?signature=hush", http.StatusFound)
	plain, secure := httptest.NewServer(redirect), httptest.NewTLSServer(redirect)
	defer plain.Close()
	defer secure.Close()
	// All of httptest's servers have one certificate.
	client := hasty(agentapi.Access{CAs: resolvetest.Start(t).CA, Logins: map[string]agentapi.Login{plain.Listener.Addr().String(): login}})
	if err := fetch(t.Context(), client, plain.URL, t.TempDir(), Watcher{}); err != nil {
		t.Error(err)
	}
	wantError(t, fetch(t.Context(), client, secure.URL, t.TempDir(), Watcher{}), "without TLS")
	storage.Close()
	if err := fetch(t.Context(), client, plain.URL, t.TempDir(), Watcher{}); err == nil || strings.Contains(err.Error(), "hush") {
		t.Errorf("got %v, want an error without the signature", err)
	}
}

func TestTheProxyCarriesDownloads(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.String() == "http://mirror.test/file" && r.Header.Get("Proxy-Authorization") == "Basic "+base64.StdEncoding.EncodeToString([]byte("me:pw")) {
			_, _ = w.Write(content)
		}
	}))
	defer proxy.Close()
	client := hasty(agentapi.Access{Proxy: "http://me:pw@" + proxy.Listener.Addr().String(), NoProxy: ".inside.test,10.96.0.0/12"})
	if err := fetch(t.Context(), client, "http://mirror.test/file", t.TempDir(), Watcher{}); err != nil {
		t.Error(err)
	}
	for _, direct := range []string{"https://a.inside.test/", "http://10.96.0.1/"} {
		if via, err := client.transport.Proxy(httptest.NewRequest(http.MethodGet, direct, nil)); via != nil || err != nil {
			t.Errorf("%s would go through %v (%v)", direct, via, err)
		}
	}
}

func TestOnlyTheFileAllowsALoginWithoutTLS(t *testing.T) {
	client := New(agentapi.Access{PlainHTTP: []string{"10.0.0.6:5000"}})
	for url, want := range map[string]bool{"https://10.0.0.5:5000": true, "http://10.0.0.5:5000": false, "http://10.0.0.6:5000": true, "http://127.0.0.1:5000": true} {
		if got := client.mayCarryLogin(httptest.NewRequest(http.MethodGet, url, nil).URL); got != want {
			t.Errorf("%s: got %v", url, got)
		}
	}
}

func TestUnpackPassesOnNoNameOfTheArchive(t *testing.T) {
	archive := resolvetest.Gzip(resolvetest.Tar(map[string][]byte{"../../ctr": []byte("a"), "/etc/passwd": []byte("b"), "bin/runc": []byte("c")}))
	var taken []string
	take := func(name string, _ io.Reader) error { taken = append(taken, name); return nil }
	if err := Unpack(bytes.NewReader(archive), []string{"runc", "ctr"}, take); err != nil || !slices.Equal(taken, []string{"ctr", "runc"}) {
		t.Errorf("took %q (%v)", taken, err)
	}
	wantError(t, Unpack(bytes.NewReader(archive), []string{"runc", "bridge"}, take), "lacks bridge")
	wantError(t, Unpack(bytes.NewReader(content), []string{"runc"}, take), "no gzipped archive")
}
