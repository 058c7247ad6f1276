package remote

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/client/remote/sshconfig"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// reach logs in to target, and gives the connection to use, which keeps it unless it fails.
// It takes one route only, since any other could go around a proxy that the user relies on.
func reach[T any](ctx context.Context, d *Dialer, target clusterfile.SSH, use func(*ssh.Client, hop) (T, error)) (T, error) {
	var none T
	route, err := d.routeTo(ctx, target, 0)
	if err != nil {
		return none, marked{err, agentapi.ErrLogin}
	}
	route[len(route)-1].cluster = d.cluster
	client, err := d.connect(ctx, route)
	if err != nil {
		return none, marked{withConfiguration(err, route), agentapi.ErrLogin}
	}
	host := route[len(route)-1]
	result, err := use(client, host)
	if err != nil {
		_ = client.Close()
		return none, withConfiguration(host.blame(err), route)
	}
	return result, nil
}

// withConfiguration adds to err the lines of the SSH configuration that shaped the route.
// A line under Host * may have been meant for other hosts, and is easily overlooked.
func withConfiguration(err error, route []hop) error {
	var lines []string
	for _, h := range route {
		lines = append(lines, lists.Map(h.configured, sshconfig.Line.String)...)
	}
	if len(lines) == 0 {
		return err
	}
	return fmt.Errorf("%w\nThe SSH configuration changed this login:\n  %s", err, strings.Join(lists.Distinct(lines), "\n  "))
}

// overrules says whether the cluster file decides what a line of the SSH configuration would.
func overrules(s clusterfile.SSH, line sshconfig.Line) bool {
	switch strings.ToLower(line.Keyword) {
	case "user":
		return s.User != ""
	case "port":
		return s.GivenPort() != 0
	case "proxyjump", "proxycommand":
		return s.Jump != nil
	case "identityfile", "identitiesonly":
		return s.IdentityFile != ""
	case "userknownhostsfile", "globalknownhostsfile":
		return s.KnownHostsFile != ""
	case "stricthostkeychecking":
		return s.HostKeyChecking != ""
	}
	return false
}
