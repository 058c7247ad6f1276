package validate

import (
	"encoding/base64"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// IsServerURL reports whether text is an https URL with no user, query or fragment.
func IsServerURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil {
		return false
	}
	host, _, ok := SplitHostPort(u.Host, 0)
	return ok && IsHost(host) && u.Scheme == "https" && u.User == nil && !strings.ContainsAny(text, "?# ")
}

// IsSiteURL is like IsServerURL, but also accepts http.
func IsSiteURL(text string) bool {
	if rest, plain := strings.CutPrefix(text, "http://"); plain {
		text = "https://" + rest
	}
	return IsServerURL(text)
}

// IsHTTPURL reports whether text is an http or https URL that has a host and no user.
func IsHTTPURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil
}

// IsHost reports whether host is a DNS name or an IP address that a certificate can name.
func IsHost(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Zone() == ""
	}
	return !looksNumeric(host) && len(validation.IsDNS1123Subdomain(strings.ToLower(host))) == 0
}

// mistypedAddress matches what is more likely an IPv4 address with a slip in it than a name.
var mistypedAddress = regexp.MustCompile(`\.\d+$|^(\d+\.){3}[^.]*$`)

// IsHostName reports whether text is a DNS name that may stand for a node's address.
func IsHostName(text string) bool {
	name := strings.ToLower(strings.TrimSuffix(text, "."))
	return !strings.Contains(name, ":") && IsHost(name) && !mistypedAddress.MatchString(name) && name != "localhost"
}

// IsNodeAddress reports whether other nodes can reach a host at addr.
func IsNodeAddress(addr netip.Addr) bool {
	return addr.IsGlobalUnicast() && addr.Zone() == "" && !overlapsReserved(netip.PrefixFrom(addr, addr.BitLen()))
}

// looksNumeric tells a mistyped IPv4 address from a name.
func looksNumeric(host string) bool { return strings.Trim(host, "0123456789.") == "" }

// SplitHostPort reads "host[:port]", where an IPv6 address with a port is in brackets.
func SplitHostPort(text string, defaultPort int) (host string, port int, ok bool) {
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		return strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), defaultPort, true
	}
	port, ok = parsePort(portText)
	return host, port, ok
}

func parsePort(text string) (int, bool) {
	port, err := strconv.ParseUint(text, 10, 16)
	return int(port), err == nil && port > 0
}

// ReadPort reads a port number.
func ReadPort(e *yamltree.Element) int {
	port, ok := parsePort(e.ReadText())
	if !ok {
		e.Fail("must be a port from 1 to 65535, not %s", yamltree.Quote(e.Text()))
	}
	return port
}

// hasLogin reports whether a host is written with a user or a port.
func hasLogin(text string) bool {
	_, _, err := net.SplitHostPort(text)
	return err == nil || strings.Contains(text, "@")
}

// ReadAddress reads a node's IP address. It returns the zero Addr for one that a node cannot have.
func ReadAddress(e *yamltree.Element) netip.Addr {
	text := e.ReadText()
	addr, err := netip.ParseAddr(text)
	switch {
	case err != nil && strings.Contains(text, "/"):
		e.Fail("%s is not an IP address; leave out the prefix length", yamltree.Quote(text))
	case err != nil && hasLogin(text):
		e.Fail("%s is not an IP address; a user or port to connect with goes under ssh", yamltree.Quote(text))
	case err != nil:
		e.Fail("%s is not an IP address", yamltree.Quote(text))
	case !IsNodeAddress(addr):
		e.Fail("%s is not an address at which other nodes can reach a host; an address to connect to goes in ssh.host", addr)
	default:
		return addr
	}
	return netip.Addr{}
}

// ReadNameserver reads the address of the pods' DNS server. It may be link-local, because a node's own
// cache listens there.
func ReadNameserver(e *yamltree.Element) netip.Addr {
	addr, err := netip.ParseAddr(e.ReadText())
	if err != nil || addr.Is4In6() || addr.Zone() != "" || addr.IsUnspecified() || addr.IsLoopback() {
		e.Fail("must be an IP address that pods can reach, such as 169.254.20.10")
	}
	return addr
}

// ReadRange reads a pod or service range. It returns the zero Prefix for anything else.
func ReadRange(e *yamltree.Element) netip.Prefix {
	prefix, err := netip.ParsePrefix(e.ReadText())
	switch {
	case err != nil:
		e.Fail("%s is not an address range such as 10.244.0.0/16", yamltree.Quote(e.Text()))
	case prefix != prefix.Masked():
		e.Fail("%s does not start at the beginning of its range; did you mean %s?", prefix, prefix.Masked())
	case overlapsReserved(prefix):
		e.Fail("%s includes unspecified, loopback, link-local or multicast addresses", prefix)
	default:
		return prefix
	}
	return netip.Prefix{}
}

func overlapsReserved(p netip.Prefix) bool {
	for _, reserved := range []string{"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "::/64", "fe80::/10", "ff00::/8"} {
		if netip.MustParsePrefix(reserved).Overlaps(p) {
			return true
		}
	}
	return false
}

var sshUserPattern = regexp.MustCompile(`^[^\s\pC:-][^\s\pC:]*$`)

var sshHostPattern = regexp.MustCompile(`^\w[\w.-]*$`)

// IsSSHUser reports whether user can be the name of an SSH login.
func IsSSHUser(user string) bool { return sshUserPattern.MatchString(user) }

// IsSSHHost reports whether host is a name or an address that SSH can connect to.
func IsSSHHost(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Zone() == "" || sshHostPattern.MatchString(addr.Zone()) // the parser takes any text for a zone
	}
	return sshHostPattern.MatchString(host) && !looksNumeric(host)
}

// SSH checks the host, the user and the host keys of an ssh mapping.
func SSH(e *yamltree.Element) {
	if host := e.Get("host"); host.Text() != "" && !IsSSHHost(host.Text()) {
		host.Fail("is not a host name or address; the user and the port have keys of their own")
	}
	if user := e.Get("user"); user.Text() != "" && !IsSSHUser(user.Text()) {
		user.Fail("is not a user name")
	}
	for _, key := range e.Get("hostKeys").Items() {
		if key.Text() != "" && !validHostKey(key.Text()) {
			key.Fail("is not a whole public key; give the line of the host's .pub file in /etc/ssh, such as ssh-ed25519 AAAA...")
		}
	}
}

var hostKeyPattern = regexp.MustCompile(`^(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(?:256|384|521))[ \t]+(\S+)(?:[ \t].*)?$`)

// validHostKey reports whether a line holds a complete public key: a series of length-prefixed fields,
// the first of which repeats the key's type.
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
