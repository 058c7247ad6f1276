package login

import (
	"crypto/rand"
	"crypto/rsa"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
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
	appendLine(t, w.hostKeys.systemFile, knownhosts.Line([]string{h.address}, h.keys[0].PublicKey()))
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
			func(h *host) string { return line("127.0.0.1:22", h.keys[1]) },
			[]string{"unknown"},
		},
		"malformed file": {
			func(*host) string { return "# comment\nnonsense" },
			[]string{"known_hosts:2"},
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
