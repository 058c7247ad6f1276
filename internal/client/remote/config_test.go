package remote

import (
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func TestAliasesAndProxyJump(t *testing.T) {
	w := newWorkstation(t)
	key := newKey(t)
	outer, inner := w.newHost(t, jumpHost, func(h *host) { h.authorized = key }), w.newHost(t, jumpHost)
	a, b := w.newHost(t), w.newHost(t)
	key.save(t, filepath.Join(w.home, "key of outer"), "")
	write(t, filepath.Join(w.home, ".ssh/config.d/nodes"), []byte(a.alias("a", "ProxyJump outer,inner")+"\n"+b.alias("b", "ProxyJump behind")))
	w.configure(t, "Include config.d/*", outer.alias("outer", `IdentityFile "~/key of %n"`), inner.alias("inner"),
		inner.alias("behind", "ProxyJump outer"), "Host *", "IdentityFile ~/key")

	w.openAll(t, aliased("a"), aliased("b"))
	if a, b := outer.logins.Load(), inner.logins.Load(); a != 1 || b != 1 {
		t.Errorf("the jump hosts saw %d and %d logins", a, b)
	}
}

func TestTheFileOverrulesTheConfiguration(t *testing.T) {
	w := newWorkstation(t)
	h, jump := w.newHost(t), w.newHost(t, jumpHost)
	w.configure(t, jump.alias("jump"), "Host node", "HostName 127.0.0.1", "Port 1", "User nobody", "IdentityFile ~/absent", "ProxyJump jump")
	target := h.target
	target.Host, target.User, target.Jump = "node", username(t), clusterfile.Jumps{}
	w.open(t, target)
	if got := jump.logins.Load(); got != 0 {
		t.Errorf("jump: none made %d logins at the jump host", got)
	}
}

func TestIdentitiesOnlySparesAFullAgent(t *testing.T) {
	w := newWorkstation(t)
	w.runAgent(t, newKey(t), newKey(t), newKey(t), newKey(t), w.key)
	write(t, filepath.Join(w.home, "held.pub"), []byte(w.key.line()))
	newKey(t).save(t, filepath.Join(w.home, "other"), "")
	h := w.newHost(t)
	w.configure(t, h.alias("right", "IdentityFile ~/held.pub"), h.alias("wrong", "IdentityFile ~/other"), "Host *", "IdentitiesOnly yes")
	w.open(t, aliased("right"))
	_ = w.refuse(t, aliased("wrong"), h.address+" (wrong)", "accepted no key (offered "+filepath.Join(w.home, "other")+")")
}

func TestRevokedHostKeys(t *testing.T) {
	for _, file := range []string{"revoked.txt", "revoked.krl", "absent"} {
		w := newWorkstation(t)
		revoked, other := w.newHost(t), w.newHost(t)
		text := filepath.Join(w.home, "revoked.txt")
		appendLine(t, text, "# stolen")
		for _, key := range revoked.keys {
			appendLine(t, text, string(ssh.MarshalAuthorizedKey(key.PublicKey())))
		}
		must(t, exec.CommandContext(t.Context(), "ssh-keygen", "-k", "-f", filepath.Join(w.home, "revoked.krl"), text).Run())
		w.configure(t, "RevokedHostKeys ~/"+file)
		if file == "absent" {
			_ = w.refuse(t, other.target, "read RevokedHostKeys")
			continue
		}
		w.open(t, other.target)
		_ = w.refuse(t, revoked.target, "is revoked in", file)
	}
}

func TestAStricterAliasOfAJumpHostGetsItsOwnCheck(t *testing.T) {
	w := newWorkstation(t)
	bastion, node := w.newHost(t, jumpHost), w.newHost(t)
	for _, key := range bastion.keys {
		appendLine(t, filepath.Join(w.home, "revoked"), string(ssh.MarshalAuthorizedKey(key.PublicKey())))
	}
	w.configure(t, bastion.alias("lax"), bastion.alias("strict", "RevokedHostKeys ~/revoked"),
		node.alias("first", "ProxyJump lax"), node.alias("second", "ProxyJump strict"), "Host *", "IdentityFile "+w.keyFile)
	w.open(t, aliased("first"))
	_ = w.refuse(t, aliased("second"), "is revoked in")
}

func TestErrorsOfTheConfiguration(t *testing.T) {
	for lines, want := range map[string]string{
		"Port ssh":                        "config:3: Port",
		"ProxyJump node":                  "leads in a circle",
		"ProxyJump a@b@:":                 "is not [user@]host[:port]",
		"ProxyCommand ls /absent/%h/%p":   "/absent/127.0.0.1/22",
		"ProxyCommand /absent/proxy %h":   "through the ProxyCommand",
		"IdentityFile ${SLIPWAY_UNSET}/k": "SLIPWAY_UNSET is not set",
	} {
		w := newWorkstation(t)
		w.configure(t, "Host node", "HostName 127.0.0.1", lines)
		_ = w.refuse(t, aliased("node"), "node", want)
	}
}

// The cluster file alone would reach the host in each case.
func TestAFailedLoginNamesTheConfigurationAndIsNotTriedWithoutIt(t *testing.T) {
	for _, c := range []struct {
		line, named string
		logins      int32
	}{
		{"IdentityFile ~/absent", "IdentityFile ~/absent", 1},
		{"ProxyCommand false hunter2", "ProxyCommand", 0},
		{"ProxyJump jump", "ProxyJump jump", 0},
		{"HostKeyAlias other", "HostKeyAlias other", 1},
		{"UserKnownHostsFile none", "UserKnownHostsFile none", 1},
		{"IdentitiesOnly perhaps", "IdentitiesOnly", 0},
	} {
		t.Run(c.line, func(t *testing.T) {
			w := newWorkstation(t)
			h, jump := w.newHost(t), w.newHost(t, unknownHost)
			w.key.save(t, w.defaultKey("id_ed25519"), "")
			h.target.IdentityFile = ""
			path := w.configure(t, "Host "+h.target.Host, c.line, jump.alias("jump"))
			err := w.refuse(t, h.target, path+":2: "+c.named)
			if got := h.logins.Load(); got > c.logins {
				t.Errorf("the host saw %d logins, want at most %d", got, c.logins)
			}
			if _, lines, _ := strings.Cut(err.Error(), "configuration"); strings.Contains(lines, "hunter2") {
				t.Errorf("the arguments of a command are listed: %v", err)
			}
		})
	}
}

func TestAFailedLoginNamesNoLineThatTheFileOverrules(t *testing.T) {
	w := newWorkstation(t)
	target := w.newHost(t, unknownHost).target
	target.User, target.Jump = username(t), clusterfile.Jumps{}
	path := w.configure(t, "Port 1", "User nobody", "IdentityFile ~/absent", "ProxyJump jump", "HashKnownHosts yes", "SendEnv LANG")
	if err := w.refuse(t, target, "unknown"); strings.Contains(err.Error(), path) {
		t.Errorf("the configuration is blamed: %v", err)
	}
}

func TestNoSecondWayAroundAChangedKey(t *testing.T) {
	w := newWorkstation(t)
	h := w.newHost(t)
	appendLine(t, filepath.Join(w.home, "other"), knownhosts.Line([]string{h.address}, newKey(t).PublicKey()))
	w.configure(t, "UserKnownHostsFile ~/other")
	_ = w.refuse(t, h.target, "has changed")
}

func TestNoSecondWayToAnUnknownHost(t *testing.T) {
	w := newWorkstation(t)
	h := w.newHost(t, unknownHost)
	w.configure(t, "ProxyCommand false")
	_ = w.refuse(t, h.target, "ProxyCommand")
	if got := h.logins.Load(); got != 0 {
		t.Errorf("the host was contacted %d times past its proxy", got)
	}
}

func TestNoLoginPastAProxyThatMayApply(t *testing.T) {
	w := newWorkstation(t)
	h := w.newHost(t)
	path := w.configure(t, "Match version OpenSSH_*", "ProxyJump jump")
	_ = w.refuse(t, h.target, path+":2: ProxyJump jump", path+":1: Match")
	if got := h.logins.Load(); got != 0 {
		t.Errorf("the host was contacted %d times past its proxy", got)
	}
	h.target.Jump = clusterfile.Jumps{}
	w.open(t, h.target)
}

func TestAPinnedAddressTakesThePlaceOfTheNameOnly(t *testing.T) {
	w := newWorkstation(t)
	w.configure(t, "Host node.test", "Port 2222", "Host routed.test", "HostName other.test")
	d := NewDialer(nil)
	defer d.Close()
	d.config.Home, d.config.SystemDir = w.home, t.TempDir()
	for _, c := range []struct{ host, name, address, known string }{
		{"node.test", "node.test", "192.0.2.1:2222", "node.test:2222"},
		{"routed.test", "routed.test", "other.test:22", "other.test:22"},
		{"public.test", "node.test", "public.test:22", "public.test:22"},
	} {
		h, _, err := d.resolve(t.Context(), aliased(c.host).Pin(c.name, netip.MustParseAddr("192.0.2.1")))
		if err != nil || h.address != c.address || !strings.EqualFold(h.trust.name, c.known) {
			t.Errorf("%s: connects to %s, known as %s: %v", c.host, h.address, h.trust.name, err)
		}
	}
}
