package validate

import (
	"encoding/base64"
	"net/netip"
	"regexp"
	"strings"

	"golang.org/x/crypto/cryptobyte"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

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
