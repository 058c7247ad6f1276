package lab

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// maxHosts is what fits the lab's subnet.
const maxHosts = 240

// gateway is the bridge's address, in the hosts' subnet.
var gateway = netip.MustParsePrefix("172.30.0.1/24")

// Options describe the lab that Up makes.
type Options struct {
	Dir                            string
	ControlPlanes, Workers, Spares int
	// Kubernetes is the version for the cluster file; zero picks a cached one.
	Kubernetes release.Version
	// Debian is the code name of the hosts' release; empty picks the machine's own.
	Debian string
	// Supervisor is a command that calls Supervise with one further argument,
	// the lab's folder.
	Supervisor []string
	// Progress receives a line before each slow step. It may be nil.
	Progress io.Writer
}

// Validate says what is wrong with the folder's name or the numbers of hosts.
func (o Options) Validate() error {
	switch {
	case o.Dir == "":
		return errors.New("the lab's folder must have a name")
	case strings.ContainsFunc(o.Dir, unicode.IsControl):
		return fmt.Errorf("the lab's folder %q has a control character in its name", o.Dir)
	case strings.ContainsFunc(o.Debian, func(r rune) bool { return r < 'a' || r > 'z' }):
		return fmt.Errorf("%q is not the code name of a Debian release, such as trixie", o.Debian)
	case o.ControlPlanes < 1:
		return fmt.Errorf("a lab needs at least 1 control-plane host, not %d", o.ControlPlanes)
	case o.Workers < 0:
		return fmt.Errorf("a lab cannot have %d workers", o.Workers)
	case o.Spares < 0:
		return fmt.Errorf("a lab cannot have %d spares", o.Spares)
	case max(o.ControlPlanes, o.Workers, o.Spares) > maxHosts, o.ControlPlanes+o.Workers+o.Spares > maxHosts:
		return fmt.Errorf("a lab has room for %d hosts in all", maxHosts)
	}
	return nil
}

// hosts names the hosts and gives them addresses, from .11 upwards.
func (o Options) hosts() []Host {
	var hosts []Host
	add := func(prefix string, role Role, count int) {
		for i := range count {
			address := gateway.Addr().As4()
			address[3] = byte(11 + len(hosts))
			hosts = append(hosts, Host{Name: prefix + strconv.Itoa(i+1), Role: role, Address: netip.AddrFrom4(address)})
		}
	}
	add("cp", ControlPlane, o.ControlPlanes)
	add("w", Worker, o.Workers)
	add("spare", Spare, o.Spares)
	return hosts
}
