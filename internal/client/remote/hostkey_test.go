package remote

import (
	"crypto/rand"
	"crypto/rsa"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func rsaKey(t *testing.T) testKey {
	t.Helper()
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	return keyOf(t, private)
}

func TestAnyOneKnownKeyIsEnough(t *testing.T) {
	for i, name := range []string{"ecdsa", "ed25519", "rsa"} {
		t.Run(name, func(t *testing.T) {
			w := newWorkstation(t)
			h := w.newHost(t, unknownHost, func(h *host) { h.keys = append(h.keys, rsaKey(t)) })
			hashed := knownhosts.HashHostname(knownhosts.Normalize(h.address))
			write(t, w.knownHosts(), append([]byte(hashed+" "), ssh.MarshalAuthorizedKey(h.keys[i].PublicKey())...))
			w.open(t, h.target)
		})
	}
}

func TestSystemKnownHostsYieldsToANamedFile(t *testing.T) {
	w := newWorkstation(t)
	h := w.newHost(t, unknownHost)
	appendLine(t, filepath.Join(w.config.SystemDir, "ssh_known_hosts"), knownhosts.Line([]string{h.address}, h.keys[0].PublicKey()))
	w.open(t, h.target)
	h.target.KnownHostsFile = filepath.Join(w.home, "absent")
	_ = w.refuse(t, h.target, "unknown", h.target.KnownHostsFile)
}

func TestUnknownHostAndItsRemedy(t *testing.T) {
	w := newWorkstation(t)
	h := w.newHost(t, unknownHost)
	text := w.refuse(t, h.target, "unknown", ssh.FingerprintSHA256(h.keys[1].PublicKey()), w.knownHosts()).Error()

	line := text[strings.LastIndexByte(text, '\n')+1:]
	h.target.KnownHostsFile = write(t, filepath.Join(w.home, "remedy"), []byte(line))
	w.open(t, h.target)
}

func TestUntrustedHosts(t *testing.T) {
	line := func(address string, key testKey) string { return knownhosts.Line([]string{address}, key.PublicKey()) }
	for name, c := range map[string]struct {
		known func(*host) string
		want  []string
	}{
		"changed": {
			func(h *host) string { return line(h.address, newKey(t)) },
			[]string{"has changed", "known_hosts:1", "ssh-keygen"},
		},
		"changed to another type": {
			func(h *host) string { return line(h.address, rsaKey(t)) },
			[]string{"has changed", "ssh-rsa"},
		},
		"revoked": {
			func(h *host) string {
				return line(h.address, h.keys[1]) + "\n@revoked * " + string(ssh.MarshalAuthorizedKey(h.keys[1].PublicKey()))
			},
			[]string{"revoked", "known_hosts:2"},
		},
		"known on another port": {
			func(h *host) string { return line("127.0.0.1:1", h.keys[1]) },
			[]string{"unknown"},
		},
		"changed, after a malformed line": {
			func(h *host) string { return "nonsense\n" + line(h.address, newKey(t)) },
			[]string{"has changed", "known_hosts:2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkstation(t)
			h := w.newHost(t, unknownHost)
			appendLine(t, w.knownHosts(), c.known(h))
			_ = w.refuse(t, h.target, append(c.want, h.address)...)
			if got := h.commands(t); got != nil {
				t.Errorf("ran %q", got)
			}
		})
	}
}

func TestWhatOpenSSHTakesInKnownHosts(t *testing.T) {
	w := newWorkstation(t)
	h := w.newHost(t, unknownHost)
	write(t, w.knownHosts(), []byte("nonsense\r\nold ssh-future AAAA\r\n127.0.0.1 "+h.keys[0].line()+" without its port\r\n"))
	w.open(t, h.target)
}

func TestPinnedKeysReplaceTheKnownHosts(t *testing.T) {
	w := newWorkstation(t)
	unknown, known := w.newHost(t, unknownHost), w.newHost(t)
	unknown.target.HostKeys = []string{rsaKey(t).line(), unknown.keys[0].line() + " root@host"}
	w.open(t, unknown.target)

	known.target.HostKeys, known.target.HostKeyChecking = []string{newKey(t).line()}, clusterfile.HostKeyAcceptNew
	_ = w.refuse(t, known.target, "has changed", "ssh.hostKeys")
}

func TestUnknownHosts(t *testing.T) {
	for name, c := range map[string]struct {
		checking, config, answer string
		questions                int32
		learns                   bool
	}{
		"a yes":                 {answer: "yes", questions: 1, learns: true},
		"a no":                  {answer: "no", questions: 1},
		"accept-new":            {checking: clusterfile.HostKeyAcceptNew, learns: true},
		"accept-new, hashed":    {config: "StrictHostKeyChecking accept-new\nHashKnownHosts yes", learns: true},
		"strict":                {config: "StrictHostKeyChecking yes", answer: "yes"},
		"the file's word first": {checking: clusterfile.HostKeyStrict, config: "StrictHostKeyChecking no", answer: "yes"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkstation(t)
			w.configure(t, c.config)
			asked := w.answer(c.answer)
			write(t, w.knownHosts(), []byte("# a last line that was left open"))
			h := w.newHost(t, unknownHost)
			h.target.HostKeyChecking = c.checking
			if c.learns {
				w.openAll(t, h.target, h.target)
			} else {
				_ = w.refuse(t, h.target, "unknown")
			}
			if got := asked.Load(); got != c.questions {
				t.Errorf("asked %d times", got)
			}
			known, err := readKnownHosts([]string{w.knownHosts()})
			must(t, err)
			if learned := known.check(h.address, h.keys[1].PublicKey()) == nil; learned != c.learns {
				t.Errorf("the key is on record: %t", learned)
			}
			text, err := os.ReadFile(w.knownHosts())
			must(t, err)
			if hashed := strings.Contains(string(text), "\n|1|"); hashed != strings.Contains(c.config, "Hash") {
				t.Errorf("the known hosts are:\n%s", text)
			}
		})
	}
}

func TestNothingAcceptsAChangedKey(t *testing.T) {
	w := newWorkstation(t)
	w.configure(t, "StrictHostKeyChecking no")
	asked := w.answer("yes")
	h := w.newHost(t, unknownHost)
	appendLine(t, w.knownHosts(), knownhosts.Line([]string{h.address}, newKey(t).PublicKey()))
	for _, h.target.HostKeyChecking = range []string{"", clusterfile.HostKeyAsk, clusterfile.HostKeyAcceptNew} {
		_ = w.refuse(t, h.target, "has changed")
	}
	if got := asked.Load(); got != 0 {
		t.Errorf("asked %d times", got)
	}
}
