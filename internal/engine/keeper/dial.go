package keeper

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/op/upkeep"
)

const (
	dialTimeout = 10 * time.Second
	// credentialLifetime covers the longest round.
	credentialLifetime = 7 * 24 * time.Hour
)

// resident reaches the hosts from one of the control plane: its own through the listener's socket, and the others over TLS.
type resident struct {
	upkeep.Home
	// own is a connection to the host's own agent, which signs.
	own *agentapi.Client
	// caller is the credential that listeners admit.
	caller func() (engine.Credential, error)
}

func newResident(ctx context.Context, home upkeep.Home, own *agentapi.Client) *resident {
	r := &resident{Home: home, own: own}
	r.caller = sync.OnceValues(func() (engine.Credential, error) {
		return r.Credential(ctx, state.Subject{CA: state.ClusterCA, CommonName: pki.KubeletClient, Client: true})
	})
	return r
}

// DialOwn connects to the agent of the host that this runs on.
func DialOwn(ctx context.Context) (*agentapi.Client, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", layout.ListenerSocket)
	if err != nil {
		return nil, fmt.Errorf("%w: %s does not answer: %w", agentapi.ErrUnreachable, component.Listener, err)
	}
	return agentapi.NewClient(conn)
}

func (r *resident) Dial(ctx context.Context, node clusterfile.Node) (*agentapi.Client, error) {
	if node.Name == r.Identity.Node {
		return DialOwn(ctx)
	}
	credential, err := r.caller()
	if err != nil {
		return nil, err
	}
	config, err := pki.UpkeepTLS(credential.Cert, credential.Key, credential.CA, node.Name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", netip.AddrPortFrom(node.IP(), layout.ListenerPort).String())
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if _, err := io.ReadFull(conn, make([]byte, len(agentapi.Greeting))); !stop() || err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("its listener does not admit this host: %w", cmp.Or(ctx.Err(), err))
	}
	return agentapi.NewClient(conn)
}

// Credential signs a new one, so that it works when all on the disk have expired. For a CA in Vault, it takes the one
// that the host has for the same purpose.
func (r *resident) Credential(ctx context.Context, subject state.Subject) (engine.Credential, error) {
	switch {
	case r.Identity.Vault[subject.CA] == "":
		return engine.NewCredential(subject, credentialLifetime, func(req agentapi.SignRequest) (agentapi.Signed, error) {
			return agentapi.Sign.Call(ctx, r.own, req)
		})
	case subject.CA == state.EtcdCA:
		return readPair(layout.PKI+"/etcd/healthcheck-client.crt", subject.CA)
	case subject.CommonName == pki.KubeletClient:
		return readPair(layout.PKI+"/apiserver-kubelet-client.crt", subject.CA)
	}
	return readKubeconfig(component.AdminKubeconfig)
}

func readPair(path string, ca state.CA) (c engine.Credential, _ error) {
	var errs [3]error
	c.Cert, errs[0] = os.ReadFile(path)
	c.Key, errs[1] = os.ReadFile(strings.TrimSuffix(path, ".crt") + ".key")
	c.CA, errs[2] = os.ReadFile(ca.CertPath())
	return c, errors.Join(errs[:]...)
}

func readKubeconfig(path string) (c engine.Credential, _ error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return c, err
	}
	config, err := pki.ParseKubeconfig(content)
	c.Cert, c.Key, c.CA = config.User.CertData, config.User.KeyData, config.Cluster.CAData
	return c, err
}
