package spec

import (
	"cmp"
	"net"
	"net/netip"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const defaultSSHPort = 22

var (
	sshUserPattern = regexp.MustCompile(`^[^\s\pC:-][^\s\pC:]*$`)
	sshHostPattern = regexp.MustCompile(`^\w[\w.-]*$`)
)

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
		var hop SSH
		decodeStruct(item, reflect.ValueOf(&hop).Elem())
		checkSSH(item)
		if hop.Host == "" {
			item.get("host").fail("is required")
		}
		if hop.Jump != nil {
			item.get("jump").failKey("a jump host has no jump of its own; list all the hops in order")
		}
		jumps = append(jumps, hop)
	}
	return jumps
}

// readJumpChain reads "[user@]host[:port],...", as OpenSSH's ProxyJump.
func readJumpChain(e *element) Jumps {
	var jumps Jumps
	for text := range strings.SplitSeq(readText(e), ",") {
		var hop SSH
		text = strings.TrimPrefix(strings.TrimSpace(text), "ssh://")
		userOK := true
		if at := strings.LastIndex(text, "@"); at >= 0 {
			hop.User, text = text[:at], text[at+1:]
			userOK = sshUserPattern.MatchString(hop.User)
		}
		var portOK bool
		hop.Host, hop.Port, portOK = splitHostPort(text, 0)
		if !userOK || !portOK || !validSSHHost(hop.Host) || len(jumps) == maxDepth {
			e.fail("must be [user@]host[:port], several of them joined by commas, or a list of ssh blocks")
			return nil
		}
		jumps = append(jumps, hop)
	}
	return jumps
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

func validSSHHost(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || sshHostPattern.MatchString(host) && !looksNumeric(host)
}

// looksNumeric tells a mistyped IPv4 address from a name.
func looksNumeric(host string) bool { return strings.Trim(host, "0123456789.") == "" }

func checkSSH(e *element) {
	if host := e.get("host"); host.text() != "" && !validSSHHost(host.text()) {
		host.fail("is not a host name or address; the user and the port have keys of their own")
	}
	if user := e.get("user"); user.text() != "" && !sshUserPattern.MatchString(user.text()) {
		user.fail("is not a user name")
	}
}

// withDefaults completes the settings of the node at addr, and of its hops.
func (s SSH) withDefaults(addr netip.Addr) SSH {
	if s.Host == "" && addr.IsValid() {
		s.Host = addr.String()
	}
	s.Port = cmp.Or(s.Port, defaultSSHPort)
	inherited := SSH{
		Port:           defaultSSHPort,
		User:           s.User,
		IdentityFile:   s.IdentityFile,
		Passphrase:     s.Passphrase,
		KnownHostsFile: s.KnownHostsFile,
	}
	var hops Jumps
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
