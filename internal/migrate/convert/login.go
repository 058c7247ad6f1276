package convert

import (
	"cmp"
	"encoding/base64"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// login is the fields of the input that say how to reach a host over SSH.
type login struct{ host, port, user, key, hostKey *input.Value }

// longestKeyPath tells a path from a key that was pasted in its place.
const longestKeyPath = 255

// login sets those fields of a node's SSH that the input gives.
func (c *conversion) login(n *clusterfile.Node, l login) {
	c.loginAt(only(n), "ssh", l, ownSSH)
}

func ownSSH(s *clusterfile.Settings) *clusterfile.SSH { return &s.SSH }

// jump adds a jump host, whose name is host if l has none.
func (c *conversion) jump(n *clusterfile.Node, host string, l login) {
	hop := clusterfile.SSH{Host: cmp.Or(l.host.Text(), host)}
	if !c.set(only(n), func(s *clusterfile.Settings) { s.SSH.Jump = clusterfile.Jumps{hop} }, l.host) {
		return
	}
	c.loginAt(only(n), "jump", l, func(s *clusterfile.Settings) *clusterfile.SSH {
		if s.SSH.Jump == nil {
			s.SSH.Jump = clusterfile.Jumps{hop}
		}
		return &s.SSH.Jump[0]
	})
}

// jumpUser gives a jump host the tool's default user, where Slipway's is the node's.
func jumpUser(n *clusterfile.Node, user string) {
	for i, hop := range n.SSH.Jump {
		n.SSH.Jump[i].User = cmp.Or(hop.User, user)
	}
}

func (c *conversion) loginAt(to scope, name string, l login, ssh func(*clusterfile.Settings) *clusterfile.SSH) {
	c.setText(to, name+" host", l.host, func(s *clusterfile.Settings, host string) { ssh(s).Host = host })
	c.setText(to, name+" user", l.user, func(s *clusterfile.Settings, user string) { ssh(s).User = user })
	if port, ok := parsePort(l.port.Text()); ok {
		c.port(to, name, port, ssh, l.port)
	} else if l.port.WantText() {
		l.port.Refuse(cmp.Or(input.WhyUnusable(l.port), "it is not a port from 1 to 65535"))
	}
	c.setText(to, name+" host key", l.hostKey, func(s *clusterfile.Settings, key string) { ssh(s).HostKeys = []string{publicKeyLine(key)} })
	if len(l.key.Text()) > longestKeyPath || strings.Contains(l.key.Text(), "\n") {
		l.key.Refuse(input.ReasonSecret)
		return
	}
	path := l.key.Text()
	if !filepath.IsAbs(path) && !strings.HasPrefix(path, "~") {
		path = filepath.Join(c.in.KeyFolder, path)
	}
	if strings.HasPrefix(path, "~") && !strings.HasPrefix(path, "~/") {
		l.key.Refuse("only ~/ is understood; give ssh.identityFile the full path")
		return
	}
	c.setText(to, name+" key", l.key, func(s *clusterfile.Settings, _ string) { ssh(s).IdentityFile = path })
}

// keyType finds the name that a key starts with on the wire, between its own length and that of the next field.
var keyType = regexp.MustCompile(`^\x00{3}(?s:.)([\w@.-]+)\x00`)

// publicKeyLine puts its type before a key that is only base64, as in a .pub file.
func publicKeyLine(text string) string {
	wire, _ := base64.StdEncoding.DecodeString(text) // what is no key is left for the parser to refuse
	if match := keyType.FindSubmatch(wire); match != nil {
		return string(match[1]) + " " + text
	}
	return text
}

func (c *conversion) port(to scope, name string, port int, ssh func(*clusterfile.Settings) *clusterfile.SSH, from *input.Value) {
	c.setSlot(to, name+" port", strconv.Itoa(port), func(s *clusterfile.Settings) { ssh(s).Port = port }, from)
}

func parsePort(text string) (int, bool) {
	port, err := strconv.ParseUint(text, 10, 16)
	return int(port), err == nil && port > 0
}

func (c *conversion) notePassword(password *input.Value) {
	if password.Given() {
		c.notef("A password was left out. Give ssh.password or ssh.sudoPassword as a secret, or type it when asked.")
	}
}
