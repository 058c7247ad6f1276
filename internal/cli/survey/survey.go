// Package survey reaches a cluster that no file describes. From the login to one host, which flags give, it works out the
// logins to the others.
package survey

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Flags say how a command without a cluster file logs in.
type Flags struct{ user, identity, knownHosts, jump string }

// Add gives a command the flags.
func (f *Flags) Add(flags *pflag.FlagSet) {
	flags.StringVar(&f.user, "ssh-user", "", "the `user` to log in as (default: the local user)")
	flags.StringVar(&f.identity, "ssh-identity", "", "the `path` of the private key to log in with")
	flags.StringVar(&f.knownHosts, "ssh-known-hosts", "", "the `path` of the hosts' keys (default: ~/.ssh/known_hosts)")
	flags.StringVar(&f.jump, "ssh-jump", "", "`hosts` to go through, joined by commas")
}

// Route is the hops that lead to the host that --host names, which is the last of them.
type Route []clusterfile.SSH

// Routes returns the route to a host twice: as a cluster file in dir should write it, and resolved for this workstation.
func (f *Flags) Routes(host, dir string) (written, taken Route, err error) {
	ssh := map[string]string{"user": f.user, "jump": strings.TrimPrefix(f.jump+","+host, ",")}
	for key, path := range map[string]string{"identityFile": f.identity, "knownHostsFile": f.knownHosts} {
		if ssh[key], err = command.PathFrom(dir, path); err != nil {
			return nil, nil, err
		}
	}
	settings, _ := json.Marshal(ssh) // text always encodes
	// The file's own rules read the flags. Its node is only there because a file needs one.
	const file = `{"apiVersion": %q, "kind": %q, "name": "adopt", "kubernetes": %q, "ssh": %s,
		"nodes": [{"address": "192.0.2.1", "role": "control-plane"}]}`
	c, err := clusterfile.Parse(fmt.Appendf(nil, file, clusterfile.APIVersion, clusterfile.Kind, release.Newest(), settings))
	if err != nil {
		return nil, nil, command.BadUsagef("--host and --ssh-jump take [user@]host[:port]: %w", command.FlagProblems(err))
	}
	written = slices.Clone(Route(c.Nodes[0].SSH.Jump))
	if err := c.Resolve(dir, command.Sources(clusterfile.ForAll)); err != nil {
		return nil, nil, command.BadUsage(err)
	}
	return written, Route(c.Nodes[0].SSH.Jump), nil
}

// Named returns the login to the named host.
func (r Route) Named() clusterfile.SSH {
	last := len(r) - 1
	return r.via(r[:last], r[last].Host, r[last].Port)
}

// via returns a login to another host through the given hops, with the user and keys of the named host.
func (r Route) via(hops Route, host string, port int) clusterfile.SSH {
	s := r[len(r)-1]
	if s.Host, s.Port = host, port; len(hops) > 0 {
		s.Jump = clusterfile.Jumps(slices.Clone(hops))
	}
	return s
}

// inside says that the named host was reached at its address in the cluster, so that
// the other nodes can be too.
func (r Route) inside(ctx context.Context, address netip.Addr) bool {
	host := r.Named().Host
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr == address
	}
	if len(r) > 1 {
		return true // only the jump host knows what the name means
	}
	found, _ := net.DefaultResolver.LookupHost(ctx, host) // it has just been logged in to
	return slices.Contains(found, address.String())
}

// Surveyor reads a cluster that no file describes.
type Surveyor struct {
	Dialer engine.Dialer
	Route  Route
	// first is the named host's address in the cluster, and inside says that it was reached there.
	first  netip.Addr
	inside bool
	// recorded is the membership, if the named host was reached as it says.
	recorded *state.Membership
}

// Login returns how the node at addr is reached, given the route to the named host.
func (s *Surveyor) Login(r Route, addr netip.Addr) clusterfile.SSH {
	if s.recorded != nil {
		for _, n := range s.recorded.Nodes {
			// One that was reached at its own address from outside had a jump host, which is not on record.
			if n.Address == addr && (s.inside || n.SSHHost != addr.String()) {
				return r.via(r[:len(r)-1], n.SSHHost, n.SSHPort).Pin(n.AddressName, addr)
			}
		}
	}
	switch {
	case addr == s.first:
		return r.Named()
	case s.inside:
		return r.via(r[:len(r)-1], addr.String(), r.Named().Port)
	}
	return r.via(r, addr.String(), 22)
}

// Node returns one that has only its address and login.
func (s *Surveyor) Node(addr netip.Addr) clusterfile.Node {
	return clusterfile.Node{Address: networking.Addresses{addr}, Settings: clusterfile.Settings{SSH: s.Login(s.Route, addr)}}
}

// Connect logs in to the named host alone.
func (s *Surveyor) Connect(ctx context.Context) *engine.Session {
	return engine.Connect(ctx, s.Dialer, &clusterfile.Cluster{}, []clusterfile.Node{s.Node(s.first)})
}

// Greet observes the named host. Until that has said its address, the zero value stands for it.
func (s *Surveyor) Greet(ctx context.Context) state.Fact[state.Host] {
	session := s.Connect(ctx)
	defer session.Close()
	return session.ObserveHosts(ctx).Hosts[s.first]
}

// Locate learns the named host's address in the cluster.
func (s *Surveyor) Locate(ctx context.Context, address netip.Addr) {
	s.first, s.inside = address, s.Route.inside(ctx, address)
}

// Follow takes a newer membership, if the hosts are reached as it says.
func (s *Surveyor) Follow(membership *state.Membership) {
	if s.recorded != nil {
		s.recorded = membership
	}
}

// Orient learns from the named host, one of Slipway's, how the others are reached.
func (s *Surveyor) Orient(ctx context.Context, h *state.Host) {
	s.Locate(ctx, h.Identity.Address)
	named := s.Route.Named()
	isNamed := func(n state.MembershipNode) bool { return n.SSHHost == named.Host && n.SSHPort == named.Port }
	if h.Membership != nil && slices.ContainsFunc(h.Membership.Nodes, isNamed) {
		s.recorded = h.Membership
	}
}

// Voters returns the nodes of a membership's voters. It may be nil.
func (s *Surveyor) Voters(membership *state.Membership) []clusterfile.Node {
	return lists.Map(cmp.Or(membership, &state.Membership{}).Voters, func(m state.Member) clusterfile.Node { return s.Node(m.Address) })
}
