package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/slipway-k8s/slipway/internal/release"
)

const (
	kubernetesPath = "release/v1.34.3/bin/linux/" + runtime.GOARCH + "/"
	cniArchive     = "cni-plugins-linux-" + runtime.GOARCH + "-v" + cniVersion + ".tgz"
	cniPath        = "containernetworking/plugins/releases/download/v" + cniVersion + "/" + cniArchive
)

var testVersion = release.Version{Major: 1, Minor: 34, Patch: 3}

// newSite lays files out as the official sites do. Each program's content is its name.
func newSite(plugins ...string) fstest.MapFS {
	site := fstest.MapFS{}
	for _, name := range kubernetesBinaries {
		site[kubernetesPath+name] = &fstest.MapFile{Data: []byte(name)}
		site[kubernetesPath+name+".sha256"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%x", sha256.Sum256([]byte(name)))}
	}
	var buf bytes.Buffer
	compressed := gzip.NewWriter(&buf)
	archive := tar.NewWriter(compressed)
	for _, name := range plugins {
		check(archive.WriteHeader(&tar.Header{Name: "./" + name, Size: int64(len(name))}))
		must(archive.Write([]byte(name)))
	}
	check(archive.Close())
	check(compressed.Close())
	site[cniPath] = &fstest.MapFile{Data: buf.Bytes()}
	site[cniPath+".sha256"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(buf.Bytes()), cniArchive)}
	return site
}

func serveSite(t *testing.T, site fstest.MapFS) official {
	server := httptest.NewServer(http.FileServerFS(site))
	t.Cleanup(server.Close)
	return official{kubernetesURL: server.URL, githubURL: server.URL}
}

func TestOfficialDownloads(t *testing.T) {
	from, c := serveSite(t, newSite(append(release.CNIPlugins(), "dhcp", "../outside")...)), newCache(t)
	for _, p := range []part{must(from.kubernetes(testVersion)), from.cniPlugins()} {
		check(c.install(t.Context(), p, "out"))
		if got := must(os.ReadDir(c.parts(p.id()))); len(got) != len(p.files) {
			t.Errorf("%s holds %v, want only %v", p.name, got, p.files)
		}
		for _, name := range p.files {
			wantInstalled(t, c, name, name)
			if mode := must(os.Stat(filepath.Join(c.dir, "out", name))).Mode(); mode&0o100 == 0 {
				t.Errorf("%s has mode %s", name, mode)
			}
		}
	}
}

func TestABadDownloadInstallsNothing(t *testing.T) {
	const file = kubernetesPath + "kube-proxy"
	for want, spoil := range map[string]func(fstest.MapFS){
		"kube-proxy: its SHA-256 is":             func(s fstest.MapFS) { s[file].Data = []byte("other") },
		"kube-proxy: 404 Not Found":              func(s fstest.MapFS) { delete(s, file) },
		"kube-proxy.sha256: 404 Not Found":       func(s fstest.MapFS) { delete(s, file+".sha256") },
		"kube-proxy.sha256: it holds no SHA-256": func(s fstest.MapFS) { s[file+".sha256"].Data = []byte("<html>") },
	} {
		site, c := newSite(), newCache(t)
		spoil(site)
		wantError(t, c.install(t.Context(), must(serveSite(t, site).kubernetes(testVersion)), "out"), want)
		if _, err := os.Stat(filepath.Join(c.dir, "out")); err == nil {
			t.Errorf("%s: files were installed", want)
		}
	}
}

func TestAnArchiveWithoutAPluginIsRefused(t *testing.T) {
	from := serveSite(t, newSite("bridge"))
	wantError(t, newCache(t).install(t.Context(), from.cniPlugins(), "out"), "did not yield host-local")
}
