package sshconfig

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// samples are the answers of testdata/config.
var samples = map[string]Host{
	"web1": {
		Name: "web1.example.com", User: "deploy", Port: 2200, IdentitiesOnly: true,
		IdentityFiles: []string{"/keys/with space", "/keys/a#b", "/keys/a##b", "/keys/common"}, CertificateFiles: []string{"/keys/signed"},
	},
	"web9": {Name: "web9", User: "everyone", Port: 22, IdentityFiles: []string{"/keys/common"}},
	"db": {
		Name: "192.0.2.7", User: "dba", Port: 22, IdentityFiles: []string{"/keys/common"}, ProxyJump: "gate@outer:2222,inner",
		HostKeyChecking: clusterfile.HostKeyAcceptNew, UserKnownHosts: []string{"/known/a", "/known/b"}, HashKnownHosts: true, ConnectTimeout: time.Minute,
	},
	"proxied": {Name: "proxied", User: "everyone", Port: 22, IdentityFiles: []string{"/keys/common"}, ProxyCommand: `connect -x "a b" target`, HostKeyAlias: "other"},
	"direct":  {Name: "direct", User: "everyone", Port: 22, IdentityFiles: []string{"/keys/common"}},
	"probed":  {Name: "probed", User: "everyone", Port: 2201, IdentityFiles: []string{"/keys/common"}},
}

// configWith takes the files by their paths in the home folder. The system's are in etc.
func configWith(t *testing.T, files map[string]string) *Config {
	t.Helper()
	home := t.TempDir()
	for name, text := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return &Config{Home: home, SystemDir: filepath.Join(home, "etc")}
}

func expectHost(t *testing.T, c *Config, q Query, want Host) {
	t.Helper()
	got, err := c.Lookup(t.Context(), q)
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Host{}, "Lines")); err != nil || diff != "" {
		t.Errorf("%s: %v\n%s", q.Alias, err, diff)
	}
}

func TestSamples(t *testing.T) {
	data, err := os.ReadFile("testdata/config")
	if err != nil {
		t.Fatal(err)
	}
	fromWindows := "\ufeff" + strings.ReplaceAll(strings.TrimSpace(string(data)), "\n", "\r\n")
	for _, text := range []string{string(data), fromWindows} {
		c := configWith(t, map[string]string{".ssh/config": text})
		for alias, want := range samples {
			expectHost(t, c, Query{Alias: alias, LocalUser: "me"}, want)
		}
	}
}

func TestIncludesAndTokens(t *testing.T) {
	t.Setenv("KEYS", "/keys")
	c := configWith(t, map[string]string{
		".ssh/config":             "Include conf.d/* absent\nHost other\nInclude ~/never\nHost node\nIdentityFile ~/%r@%h-%p\nIdentityFile ${KEYS}/%n%%",
		".ssh/conf.d/a":           "Host node\nHostName real\nHost nothing",
		".ssh/conf.d/.a.swp":      "Host node\nHostName hidden",
		"never":                   "Host *\nUser never",
		"etc/ssh_config":          "Include ssh_config.d/*.conf",
		"etc/ssh_config.d/a.conf": "Match final all\nPort 2222\nMatch tagged x\nUser tagged",
	})
	expectHost(t, c, Query{Alias: "node", LocalUser: "me"},
		Host{Name: "real", User: "me", Port: 2222, IdentityFiles: []string{c.Home + "/me@real-2222", "/keys/node%"}})
	expectHost(t, c, Query{Alias: "plain", User: "given", Port: 22}, Host{Name: "plain", User: "given", Port: 22})
}

func TestBadLinesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"\nPort 70000":                `config:2: Port: "70000" is not a port`,
		"User":                        "config:1: User: has no value",
		`IdentityFile "open`:          "config:1: IdentityFile: Unterminated",
		"IdentityFile %z":             "%z is not a known token",
		"StrictHostKeyChecking maybe": `"maybe" is none of its values`,
		"ConnectTimeout soon":         `"soon" is not a time`,
		"Include config":              "include each other",
		"User a;b\nProxyCommand c %r": "more than a name",
	} {
		_, err := configWith(t, map[string]string{".ssh/config": text}).Lookup(t.Context(), Query{Alias: "node"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAFileThatAnyoneCanWriteIsRefused(t *testing.T) {
	c := configWith(t, map[string]string{".ssh/config": "Port 2222"})
	if err := os.Chmod(filepath.Join(c.Home, ".ssh/config"), 0o666); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Lookup(t.Context(), Query{Alias: "node"}); err == nil || !strings.Contains(err.Error(), "chmod o-w") {
		t.Errorf("got %v", err)
	}
}

func TestLinesAreThoseThatCount(t *testing.T) {
	c := configWith(t, map[string]string{
		".ssh/config": "Host other\nUser nobody\nHost node\nUser ops\nIdentityFile /a\n" +
			"Host *\nUser late\nIdentityFile /b\nProxyCommand sshpass -p hunter2\nSendEnv LANG",
	})
	got, err := c.Lookup(t.Context(), Query{Alias: "node"})
	path := filepath.Join(c.Home, ".ssh/config")
	want := []Line{
		{path + ":4", "User", "ops"}, {path + ":9", "ProxyCommand", ""},
		{path + ":5", "IdentityFile", "/a"}, {path + ":8", "IdentityFile", "/b"},
	}
	if diff := cmp.Diff(want, got.Lines); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestWhatDecidesAProxy(t *testing.T) {
	const jump, taken, skipped = "\nProxyJump gate", "taken", "skipped"
	for text, want := range map[string]string{
		"Match localnetwork 127.0.0.0/8" + jump:            taken,
		"Match localnetwork 0.0.0.0/32,127.0.0.1" + jump:   taken,
		"Match !localnetwork 127.0.0.0/8" + jump:           skipped,
		"Match localnetwork 0.0.0.0/32" + jump:             skipped,
		"Tag far\nMatch tagged near,f*" + jump:             taken,
		"Match tagged *" + jump:                            skipped,
		"Match exec true" + jump:                           taken,
		"CanonicalizeHostname yes\nMatch canonical" + jump: taken,

		"Match version OpenSSH_10*" + jump:                       "config:2: ProxyJump gate\n.*config:1: Match: Slipway cannot judge version OpenSSH_10",
		"Match !sessiontype shell exec false" + jump:             "cannot judge sessiontype shell",
		"Match localnetwork nowhere" + jump:                      "cannot judge localnetwork nowhere",
		"Match host" + jump:                                      "cannot judge host",
		"Match command x\nInclude more":                          "more:2: ProxyJump gate\n.*config:1: Match",
		"Match command x\nTag far":                               "config:2: Tag far",
		"CanonicalizeHostname yes\nCanonicalDomains example.com": "config:2: CanonicalDomains example.com\n.*full name",

		"Match version x host other" + jump:                                    skipped,
		"Match version x\nSendEnv LANG\nHost node" + jump:                      taken,
		"Host node" + jump + "\nMatch version x\nProxyCommand other":           taken,
		"CanonicalizeHostname yes\nCanonicalDomains example.com\nHostName ::1": skipped,
	} {
		h, err := configWith(t, map[string]string{".ssh/config": text, ".ssh/more": "Host node" + jump}).Lookup(t.Context(), Query{Alias: "node"})
		got := map[string]string{"gate": taken, "": skipped}[h.ProxyJump]
		if len(h.Doubts) > 0 {
			got = h.Doubts[0].Error()
		}
		if err != nil || !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%q: got %q (%v), want %q", text, got, err, want)
		}
	}
}
