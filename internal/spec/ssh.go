package spec

import (
	"cmp"
	"encoding/base64"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/cryptobyte"
)

const defaultSSHPort = 22

var sshUserPattern = regexp.MustCompile(`^[^\s\pC:-][^\s\pC:]*$`)

var sshHostPattern = regexp.MustCompile(`^\w[\w.-]*$`)

// The values of SSH.HostKeyChecking.
const (
	HostKeyAsk       = "ask"
	HostKeyStrict    = "strict"
	HostKeyAcceptNew = "accept-new"
)

func readSSH(e *element) SSH {
	var s SSH
	e.DecodeStruct(&s)
	s.insistsOnPort = s.Port == defaultSSHPort
	return s
}

// GivenPort is zero where the port is only the default, which ~/.ssh/config may replace.
func (s SSH) GivenPort() int {
	if s.Port == defaultSSHPort && !s.insistsOnPort {
		return 0
	}
	return s.Port
}

// readJumps returns an empty list, which clears an inherited one, for [] and "none".
func readJumps(e *element) Jumps {
	jumps := Jumps{}
	if e.text() == "none" {
		return jumps
	}
	for _, item := range e.oneOrMany() {
		if !item.is(yaml.MappingNode) {
			jumps = append(jumps, readJumpChain(item)...)
			continue
		}
		hop := readSSH(item)
		checkSSH(item)
		if hop.Host == "" {
			item.get("host").fail("is required")
		}
		if hop.Jump != nil {
			item.get("jump").failKey("a jump host has no jump of its own; list all the hops in order")
		}
		if hop.SudoPassword != nil {
			item.get("sudoPassword").failKey("nothing runs on a jump host, so it needs no sudo")
		}
		jumps = append(jumps, hop)
	}
	return jumps
}

func readJumpChain(e *element) Jumps {
	jumps, ok := ParseJumps(e.ReadText())
	if !ok {
		e.fail("must be [user@]host[:port], several of them joined by commas, or a list of ssh blocks")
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
			userOK = validSSHUser(hop.User)
		}
		var portOK bool
		hop.Host, hop.Port, portOK = splitHostPort(text, 0)
		if !userOK || !portOK || !validSSHHost(hop.Host) || len(jumps) == MaxDepth {
			return nil, false
		}
		hop.insistsOnPort = hop.Port == defaultSSHPort
		jumps = append(jumps, hop)
	}
	return jumps, true
}

// splitHostPort reads "host[:port]", where an IPv6 address with a port is in brackets.
func splitHostPort(text string, defaultPort int) (host string, port int, ok bool) {
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		return strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), defaultPort, true
	}
	port, ok = parsePort(portText)
	return host, port, ok
}

func validSSHUser(user string) bool { return sshUserPattern.MatchString(user) }

func validSSHHost(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Zone() == "" || sshHostPattern.MatchString(addr.Zone()) // the parser takes any text for a zone
	}
	return sshHostPattern.MatchString(host) && !looksNumeric(host)
}

// looksNumeric tells a mistyped IPv4 address from a name.
func looksNumeric(host string) bool { return strings.Trim(host, "0123456789.") == "" }

func checkSSH(e *element) {
	if host := e.get("host"); host.text() != "" && !validSSHHost(host.text()) {
		host.fail("is not a host name or address; the user and the port have keys of their own")
	}
	if user := e.get("user"); user.text() != "" && !validSSHUser(user.text()) {
		user.fail("is not a user name")
	}
	for _, key := range e.get("hostKeys").items() {
		if key.text() != "" && !validHostKey(key.text()) {
			key.fail("is not a whole public key; give the line of the host's .pub file in /etc/ssh, such as ssh-ed25519 AAAA...")
		}
	}
}

var hostKeyPattern = regexp.MustCompile(`^(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(?:256|384|521))[ \t]+(\S+)(?:[ \t].*)?$`)

// validHostKey checks that the key is a whole row of fields, the first of which is its type.
func validHostKey(line string) bool {
	match := hostKeyPattern.FindStringSubmatch(strings.TrimSpace(line))
	if match == nil {
		return false
	}
	blob, err := base64.StdEncoding.DecodeString(match[2])
	var fields []string
	for rest := cryptobyte.String(blob); !rest.Empty(); {
		var size uint32
		var field []byte
		if !rest.ReadUint32(&size) || !rest.ReadBytes(&field, int(size)) {
			return false
		}
		fields = append(fields, string(field))
	}
	return err == nil && len(fields) > 1 && fields[0] == match[1]
}

// withDefaults completes the settings of the node at addr, and of its hops.
func (s SSH) withDefaults(addr netip.Addr) SSH {
	if s.Host == "" && addr.IsValid() {
		s.Host = addr.String()
	}
	s.Port = cmp.Or(s.Port, defaultSSHPort)
	// No password and no pinned key: those are the node's alone.
	inherited := SSH{
		Port:            defaultSSHPort,
		User:            s.User,
		IdentityFile:    s.IdentityFile,
		Passphrase:      s.Passphrase,
		KnownHostsFile:  s.KnownHostsFile,
		HostKeyChecking: s.HostKeyChecking,
	}
	hops := s.Jump[:0:0] // nil leaves the way to ~/.ssh/config, and empty does not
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
