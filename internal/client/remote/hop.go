package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/client/remote/sshconfig"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// maxJumpDepth ends a ProxyJump that applies to its own jump host.
const maxJumpDepth = 10

// hop is one login on the way to a host, or that to the host itself.
type hop struct {
	user, address string
	// alias is what the hop was called, if ~/.ssh/config made that another name.
	alias string
	jump  bool
	// cluster is the name of a node's cluster, if several are logged in to.
	cluster string
	// proxyCommand, which only the first hop may have, takes the place of TCP.
	proxyCommand string
	timeout      time.Duration
	// configured has the lines of the SSH configuration that had a part in the hop.
	configured []sshconfig.Line

	identity               identity
	trust                  trust
	password, sudoPassword *clusterfile.Secret
}

var errJumpLoop = errors.New("ProxyJump in the SSH configuration leads in a circle\nGive the jump host itself the line: ProxyJump none")

// routeTo returns the hops to target, which is the last of them. As with OpenSSH,
// only the first of a list of jump hosts is reached by a proxy of its own.
func (d *Dialer) routeTo(ctx context.Context, target clusterfile.SSH, depth int) ([]hop, error) {
	last, configured, err := d.resolve(ctx, target)
	if err != nil {
		return nil, err
	}
	jumps := target.Jump
	switch {
	case jumps != nil:
	case configured.ProxyJump == "":
		last.proxyCommand = configured.ProxyCommand
	case depth >= maxJumpDepth:
		return nil, last.blame(errJumpLoop)
	default:
		var ok bool
		if jumps, ok = clusterfile.ParseJumps(configured.ProxyJump); !ok {
			return nil, last.blame(fmt.Errorf("ProxyJump %s in the SSH configuration is not [user@]host[:port], or several joined by commas",
				configured.ProxyJump))
		}
	}
	var route []hop
	for i, jump := range jumps {
		if i > 0 {
			jump.Jump = clusterfile.Jumps{}
		}
		hops, err := d.routeTo(ctx, jump, depth+1)
		if err != nil {
			return nil, err
		}
		hops[len(hops)-1].jump = true
		route = append(route, hops...)
	}
	return append(route, last), nil
}

// resolve lays what the cluster file says of a host over what OpenSSH's configuration does.
func (d *Dialer) resolve(ctx context.Context, s clusterfile.SSH) (hop, sshconfig.Host, error) {
	local, localErr := localUser()
	c, err := d.config.Lookup(ctx, sshconfig.Query{Alias: s.Host, User: s.User, Port: s.GivenPort(), LocalUser: local})
	if err == nil && c.User == "" {
		err = fmt.Errorf("cannot tell the local user's name, so set ssh.user: %w", localErr)
	}
	if i := slices.IndexFunc(c.Doubts, func(doubt sshconfig.Doubt) bool { return !overrules(s, doubt.Line) }); err == nil && i >= 0 {
		err = c.Doubts[i]
	}
	if err != nil {
		return hop{}, c, fmt.Errorf("ssh %s: %w", s.Host, err)
	}
	h := hop{
		user: c.User, address: net.JoinHostPort(c.Name, strconv.Itoa(c.Port)), timeout: cmp.Or(c.ConnectTimeout, d.timeout),
		password: s.Password, sudoPassword: s.SudoPassword,
		identity: identity{
			named: s.IdentityFile, files: c.IdentityFiles, only: c.IdentitiesOnly, certificates: c.CertificateFiles,
			agent: *cmp.Or(c.Agent, &d.agentSocket), passphrase: s.Passphrase,
		},
	}
	if !strings.EqualFold(c.Name, s.Host) {
		h.alias = s.Host
	}
	h.trust = d.trustFor(h.address, s, c)
	// The host's key is still known by its name. A HostName in the SSH configuration is the user's own way there.
	if pinned := s.Pinned(); pinned.IsValid() && h.alias == "" {
		h.address, h.alias = net.JoinHostPort(pinned.String(), strconv.Itoa(c.Port)), s.Host
	}
	h.configured = slices.DeleteFunc(c.Lines, func(line sshconfig.Line) bool { return overrules(s, line) })
	return h, c, nil
}

func (d *Dialer) trustFor(address string, s clusterfile.SSH, c sshconfig.Host) trust {
	t := trust{
		name: address, pinned: s.HostKeys, own: c.UserKnownHosts, system: c.GlobalKnownHosts, revoked: c.RevokedHostKeys,
		checking: cmp.Or(s.HostKeyChecking, c.HostKeyChecking, clusterfile.HostKeyAsk), hashed: c.HashKnownHosts,
	}
	if c.HostKeyAlias != "" {
		t.name = net.JoinHostPort(c.HostKeyAlias, standardPort)
	}
	if t.own == nil && d.config.Home != "" {
		t.own = []string{filepath.Join(d.config.Home, ".ssh", "known_hosts")}
	}
	if t.system == nil {
		t.system = []string{filepath.Join(d.config.SystemDir, "ssh_known_hosts")}
	}
	if s.KnownHostsFile != "" {
		t.own, t.system = []string{s.KnownHostsFile}, nil
	}
	return t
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

func (h hop) String() string {
	if h.alias != "" {
		return fmt.Sprintf("%s@%s (%s)", h.user, h.address, h.alias)
	}
	return h.user + "@" + h.address
}

// blame names the hop in err.
func (h hop) blame(err error) error {
	role := "ssh"
	if h.jump {
		role = "jump host"
	}
	return fmt.Errorf("%s %s: %w", role, h, err)
}
