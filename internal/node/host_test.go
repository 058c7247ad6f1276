//go:build linux

package node

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

func TestTheLockNamesItsHolder(t *testing.T) {
	r := newTestDir(t)
	first, second := &RunLock{path: r.path("lock")}, &RunLock{path: r.path("lock")}
	ann, bo := state.Holder{Who: "ann@a-long-name", Command: "slipway apply", Since: issuedAt}, state.Holder{Who: "bo"}
	for range 2 {
		if other := must(first.take(t.Context(), ann)); other != nil || !first.held() {
			t.Fatalf("a free lock is held by %v", other)
		}
	}
	if other := must(second.take(t.Context(), bo)); other == nil || *other != ann || second.held() {
		t.Fatalf("got %v, want %v", other, ann)
	}
	r.ok(first.release())
	if other := must(second.take(t.Context(), bo)); other != nil || first.held() {
		t.Fatalf("a released lock is held by %v", other)
	}
	if other := must(first.take(t.Context(), ann)); other == nil || *other != bo {
		t.Errorf("got %v, want %v", other, bo)
	}
	r.ok(second.release())
}

func TestABinaryGetsItsNameOnlyWhenWhole(t *testing.T) {
	r := newTestDir(t)
	pack := func(text string) []byte { return must(zstd.NewWriter(nil)).EncodeAll([]byte(text), nil) }
	req := wire.BinaryRequest{Path: r.path("v1/runc"), Artifact: release.Artifact{Name: "runc", Digest: state.Digest([]byte("program"))}}
	good := pack("program")
	for want, blob := range map[string][]byte{"runc arrived with SHA-256": pack("another"), "unexpected EOF": good[:len(good)-6], "magic number": []byte("not zstd")} {
		wantError(t, putBinary(t.Context(), req, bytes.NewReader(blob)), want)
		r.wantTree("v1/")
	}
	r.ok(putBinary(t.Context(), req, bytes.NewReader(good)))
	r.wantTree("v1/", "v1/runc=program")
	if mode := must(os.Stat(req.Path)).Mode(); mode != 0o755 {
		t.Errorf("it has mode %v", mode)
	}
}

func TestALogExcerptKeepsTheFatalLine(t *testing.T) {
	r := newTestDir(t)
	read := func(lines ...string) []string {
		var log strings.Builder
		for _, line := range lines {
			fmt.Fprintf(&log, "2030-01-01T00:00:00Z stderr F %s\n", line)
		}
		r.byHand("log", log.String())
		return must(containerLog(r.path("log")))
	}
	usage := slices.Repeat([]string{"  --flag  what it does"}, 100)
	for _, c := range []struct{ log, want []string }{
		{[]string{"one", "", "two words"}, []string{"one", "two words"}},
		{usage, usage[:shownLines]},
		{append([]string{"Error: unknown flag: --typo"}, usage...), append([]string{"Error: unknown flag: --typo", "..."}, usage[:shownLines]...)},
		{append(slices.Repeat(usage, 100), "panic: last"), append(slices.Clone(usage[:shownLines-1]), "panic: last")},
	} {
		if got := read(c.log...); !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	if got := read("x" + strings.Repeat("é", 1000))[0]; len(got) > 603 || !utf8.ValidString(got) {
		t.Errorf("a long line became %q", got)
	}
}

func TestAProbeNamesTheFailedCheck(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/readyz" {
			http.Error(w, "[+]ping ok\n[-]etcd failed: reason withheld\nreadyz check failed", http.StatusInternalServerError)
			return
		}
		must(io.WriteString(w, "cp1\nw1\n"))
	}))
	defer server.Close()
	if got := must(new(prober).probe(t.Context(), server.URL+"/healthz")); !slices.Equal(got, []string{"cp1", "w1"}) {
		t.Errorf("got %q", got)
	}
	_, err := new(prober).probe(t.Context(), server.URL+"/readyz")
	wantError(t, err, "/readyz answers 500: etcd failed")
}

// etcd lists its checks in no fixed order, and gives each failure's cause.
func TestEtcdIsCorruptOnlyByItsOwnCheck(t *testing.T) {
	for page, want := range map[string]bool{
		"[-]data_corruption failed: alarm activated: CORRUPT\n[+]serializable_read ok":                              true,
		"[-]linearizable_read failed: context canceled\n[-]data_corruption failed: alarm activated: CORRUPT":        true,
		"[+]data_corruption ok\n[-]serializable_read failed: open /srv/corrupt-disk/member/snap/db: no such device": false,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, page, http.StatusServiceUnavailable)
		}))
		t.Cleanup(server.Close)
		etcd := ProcessEntry{Runner: state.Runner{Probe: state.Probe{Only: true, URL: server.URL + "/readyz"}}}
		if found := new(supervisor).inspect(t.Context(), etcd, podList{}); found.Healthy || found.Corrupt != want {
			t.Errorf("%q gives %+v", page, found.Process)
		}
	}
}
