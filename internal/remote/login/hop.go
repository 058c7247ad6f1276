package login

import (
	"fmt"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/slipway-k8s/slipway/internal/spec"
)

// hop is one login on the way to a host, or that to the host itself.
type hop struct {
	user, address  string
	identityFile   string
	passphrase     *spec.Secret
	knownHostsFile string
	jump           bool
}

// routeTo returns the hops to target, which is the last of them.
func routeTo(target spec.SSH) ([]hop, error) {
	var route []hop
	for _, jump := range target.Jump {
		hops, err := routeTo(jump)
		if err != nil {
			return nil, err
		}
		hops[len(hops)-1].jump = true
		route = slices.Concat(route, hops)
	}
	last := hop{
		user: target.User,
		// OpenSSH records and hashes names in lower case.
		address:        net.JoinHostPort(lowerHost(target.Host), strconv.Itoa(target.Port)),
		identityFile:   target.IdentityFile,
		passphrase:     target.Passphrase,
		knownHostsFile: target.KnownHostsFile,
	}
	if last.user == "" {
		var err error
		if last.user, err = localUser(); err != nil {
			return nil, fmt.Errorf("ssh %s: cannot tell the local user's name, so set ssh.user: %w", last.address, err)
		}
	}
	return append(route, last), nil
}

// lowerHost spares the zone of an IPv6 address, which is an interface's name.
func lowerHost(host string) string {
	name, _, _ := strings.Cut(host, "%")
	return strings.ToLower(name) + host[len(name):]
}

var localUser = sync.OnceValues(func() (string, error) {
	u, err := user.Current()
	if err == nil {
		return u.Username, nil
	}
	if name := os.Getenv("USER"); name != "" {
		return name, nil
	}
	return "", err
})

// blame names the hop in err.
func (h hop) blame(err error) error {
	role := "ssh"
	if h.jump {
		role = "jump host"
	}
	return fmt.Errorf("%s %s@%s: %w", role, h.user, h.address, err)
}
