package login

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/remote/sshconfig"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// reach logs in to target, and gives the connection to use, which keeps it unless it fails.
//
// A cluster file that works by itself must not be broken by lines of the SSH
// configuration that were meant for other hosts, such as a User under Host *. So
// after a failure, the way that the file alone describes is tried too.
func reach[T any](ctx context.Context, d *Dialer, target spec.SSH, use func(*ssh.Client, hop) (T, error)) (result T, _ error) {
	take := func(route []hop) error {
		client, err := d.connect(ctx, route)
		if err != nil {
			return err
		}
		host := route[len(route)-1]
		if result, err = use(client, host); err != nil {
			_ = client.Close()
			return host.blame(err)
		}
		return nil
	}
	route, err := d.routeTo(ctx, d.config, target, 0)
	if err == nil {
		err = take(route)
	}
	if err != nil && ctx.Err() == nil {
		if plain := d.plainRoute(ctx, target); plain != nil && worthTrying(plain, route, err) && take(plain) == nil {
			err = nil
		}
	}
	return result, err
}

// plainRoute leaves out the SSH configuration. It sends no password, and is nil
// unless every hop is among the known hosts.
func (d *Dialer) plainRoute(ctx context.Context, target spec.SSH) []hop {
	route, err := d.routeTo(ctx, &sshconfig.Config{}, target, 0)
	if err != nil {
		return nil
	}
	for i := range route {
		h := &route[i]
		h.keysOnly, h.trust.checking = true, sshconfig.Strict
		if v, err := d.hostKeys.verifier(h.trust); err != nil || len(v.known.db.HostKeys(v.name)) == 0 {
			return nil
		}
	}
	return route
}

// worthTrying says whether plain could do better than the route that failed with err.
func worthTrying(plain, failed []hop, err error) bool {
	switch {
	case errors.Is(err, errChangedKey), errors.Is(err, errRevokedKey):
		return false
	case errors.Is(err, wire.ErrUnreachable):
		return !slices.EqualFunc(plain, failed, func(a, b hop) bool {
			return a.address == b.address && a.proxyCommand == b.proxyCommand && a.timeout <= b.timeout
		})
	}
	return routeID(plain) != routeID(failed)
}
