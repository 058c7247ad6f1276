package clusterfile

import (
	"cmp"
	"net"
	"net/netip"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// SSH says how to log in to a host.
type SSH struct {
	// The name or address to connect to, or an alias from ~/.ssh/config. Default: the node's address.
	Host string `json:"host,omitempty"`
	// The port of the SSH server. Default: 22.
	Port int `json:"port,omitempty"`
	// The user to log in as. It is root, or a user who can sudo. When SLIPWAY_SSH_USER overrides it, a password that
	// cannot be read is left out. Default: the local user.
	User string `json:"user,omitempty"`
	// The local file that holds the private key. Only that key is offered, so that a full SSH agent cannot exhaust
	// MaxAuthTries. For a key that is only in the agent, name its .pub file. SLIPWAY_SSH_IDENTITY overrides it,
	// relative to the working folder, and a passphrase that cannot be read is then left out.
	IdentityFile string `json:"identityFile,omitempty" local:"true"`
	// The passphrase of the private key. It is not needed if the SSH agent holds the key.
	Passphrase *Secret `json:"passphrase,omitempty"`
	// The user's password, for a server that asks for one. A wrong one is tried once on each host.
	Password *Secret `json:"password,omitempty"`
	// The password that sudo asks for. Default: the user's password.
	SudoPassword *Secret `json:"sudoPassword,omitempty"`
	// The local file that holds the hosts' keys. Default: ~/.ssh/known_hosts.
	KnownHostsFile string `json:"knownHostsFile,omitempty" local:"true"`
	// The only keys that the host may show, each as in its .pub file. They replace the known hosts.
	HostKeys []string `json:"hostKeys,omitempty"`
	// What becomes of a host whose key is unknown. A changed key is always refused. ask shows the fingerprint and
	// records the key if you agree, strict refuses and prints the line to add, and accept-new records it. In
	// ~/.ssh/config, StrictHostKeyChecking yes means strict, and no means accept-new. Default: ask.
	HostKeyChecking string `json:"hostKeyChecking,omitempty" enum:"ask,strict,accept-new"`
	// Hosts to go through: "[user@]host[:port]" joined by commas, or a list of ssh blocks. "none" also overrules
	// ~/.ssh/config. So does an empty list. The first host is the nearest to you. Unless it has its own, a jump host
	// takes the node's user, identityFile, passphrase, knownHostsFile and hostKeyChecking, but no password or
	// hostKeys. The environment does not override a user or key of its own. A ProxyJump host takes nothing from this
	// file.
	Jump Jumps `json:"jump,omitempty"`

	// A hop's own user and key are not overridden from the environment.
	ownUser, ownIdentity bool
	// explicitPort tells a port 22 that the file names from the default.
	explicitPort bool
	// pinned is the address that is on record for Host.
	pinned netip.Addr
}

// Jumps are the hops before a host, nearest to the workstation first.
type Jumps []SSH

const defaultSSHPort = 22

// The values of SSH.HostKeyChecking.
const (
	HostKeyAsk       = "ask"
	HostKeyStrict    = "strict"
	HostKeyAcceptNew = "accept-new"
)

func readSSH(e *yamltree.Element) SSH {
	var s SSH
	e.DecodeStruct(&s)
	s.explicitPort = s.Port == defaultSSHPort
	return s
}

// GivenPort is zero where the port is only the default, which ~/.ssh/config may replace.
func (s SSH) GivenPort() int {
	if s.Port == defaultSSHPort && !s.explicitPort {
		return 0
	}
	return s.Port
}

// readJumps returns an empty list, which clears an inherited one, for [] and "none".
func readJumps(e *yamltree.Element) Jumps {
	jumps := Jumps{}
	if e.Text() == "none" {
		return jumps
	}
	for _, item := range e.OneOrMany() {
		if !item.Is(yaml.MappingNode) {
			jumps = append(jumps, readJumpChain(item)...)
			continue
		}
		hop := readSSH(item)
		validate.SSH(item)
		if hop.Host == "" {
			item.Get("host").Fail("is required")
		}
		if hop.Jump != nil {
			item.Get("jump").FailKey("a jump host has no jump of its own; list all the hops in order")
		}
		if hop.SudoPassword != nil {
			item.Get("sudoPassword").FailKey("nothing runs on a jump host, so it needs no sudo")
		}
		jumps = append(jumps, hop)
	}
	return jumps
}

func readJumpChain(e *yamltree.Element) Jumps {
	jumps, ok := ParseJumps(e.ReadText())
	if !ok {
		e.Fail("must be [user@]host[:port], several of them joined by commas, or a list of ssh blocks")
	}
	return jumps
}

// ParseJumps reads "[user@]host[:port],...", as OpenSSH's ProxyJump.
func ParseJumps(chain string) (jumps Jumps, ok bool) {
	for text := range strings.SplitSeq(chain, ",") {
		var hop SSH
		text = strings.TrimPrefix(strings.TrimSpace(text), "ssh://")
		userOK := true
		if at := strings.LastIndex(text, "@"); at >= 0 {
			hop.User, text = text[:at], text[at+1:]
			userOK = validate.IsSSHUser(hop.User)
		}
		var portOK bool
		hop.Host, hop.Port, portOK = validate.SplitHostPort(text, 0)
		if !userOK || !portOK || !validate.IsSSHHost(hop.Host) || len(jumps) == yamltree.MaxDepth {
			return nil, false
		}
		hop.explicitPort = hop.Port == defaultSSHPort
		jumps = append(jumps, hop)
	}
	return jumps, true
}

// withDefaults completes the settings of the node at addr, and of its hops.
func (s SSH) withDefaults(addr netip.Addr) SSH {
	if s.Host == "" && addr.IsValid() {
		s.Host = addr.String()
	}
	s.Port = cmp.Or(s.Port, defaultSSHPort)
	// A jump host inherits no password and no pinned host key, since those belong to the node.
	inherited := SSH{
		Port:            defaultSSHPort,
		User:            s.User,
		IdentityFile:    s.IdentityFile,
		Passphrase:      s.Passphrase,
		KnownHostsFile:  s.KnownHostsFile,
		HostKeyChecking: s.HostKeyChecking,
	}
	hops := s.Jump[:0:0] // This keeps nil, which lets ~/.ssh/config choose the jump hosts, apart from empty.
	for _, given := range s.Jump {
		hop := inherited.overlay(given)
		hop.ownUser, hop.ownIdentity = given.User != "", given.IdentityFile != ""
		hops = append(hops, hop)
	}
	s.Jump = hops
	return s
}

// route is equal for two nodes that SSH would take to the same server.
func (s SSH) route() string {
	var route strings.Builder
	for _, hop := range s.Jump {
		route.WriteString(hop.route() + ",")
	}
	host := strings.TrimSuffix(strings.ToLower(s.Host), ".")
	return route.String() + net.JoinHostPort(host, strconv.Itoa(s.Port))
}

// WithoutDefaults undoes withDefaults, except that it keeps the host.
func (s SSH) WithoutDefaults() SSH {
	s.Port = s.GivenPort()
	hops := s.Jump[:0:0] // An empty list stays one, since it overrules ~/.ssh/config.
	for _, hop := range s.Jump {
		if hop.User == s.User && !hop.ownUser {
			hop.User = ""
		}
		if hop.IdentityFile == s.IdentityFile && !hop.ownIdentity {
			hop.IdentityFile = ""
		}
		if hop.KnownHostsFile == s.KnownHostsFile {
			hop.KnownHostsFile = ""
		}
		if hop.HostKeyChecking == s.HostKeyChecking {
			hop.HostKeyChecking = ""
		}
		if reflect.DeepEqual(hop.Passphrase, s.Passphrase) {
			hop.Passphrase = nil
		}
		hops = append(hops, hop.WithoutDefaults())
	}
	s.Jump = hops
	return s
}
