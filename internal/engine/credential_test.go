package engine

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// signers is a Dialer for control-plane hosts whose locks another run holds.
type signers struct {
	keys pki.Files
	// full names the hosts that can store nothing.
	full string
	// noted has each host's entry, by its name.
	noted sync.Map
}

func (h *signers) Dial(ctx context.Context, node clusterfile.Node) (*agentapi.Client, error) {
	near, far := net.Pipe()
	s := agentapi.NewServer(func() bool { return false })
	agentapi.Observe.Handle(s, func(context.Context, agentapi.ObserveRequest) (*state.Host, error) {
		facts := state.NewHost(time.Now(), state.System{Hostname: node.Name})
		facts.Identity = &state.Identity{Cluster: "prod", ControlPlane: true}
		return facts, nil
	})
	agentapi.Sign.Handle(s, func(_ context.Context, req agentapi.SignRequest) (agentapi.Signed, error) {
		ca := h.keys[state.ClusterCA.CertPath()]
		cert, err := pki.Sign(ca, h.keys[state.ClusterCA.KeyPath()], req.Subject, req.Request, time.Now(), req.Lifetime)
		return agentapi.Signed{Cert: cert, CA: ca}, err
	})
	agentapi.NoteCredential.Handle(s, func(_ context.Context, run state.Run) (agentapi.None, error) {
		if strings.Contains(h.full, node.Name) {
			return agentapi.None{}, errDiskFull
		}
		h.noted.Store(node.Name, run)
		return agentapi.None{}, nil
	})
	go func() { _ = s.Serve(context.WithoutCancel(ctx), far) }()
	return agentapi.NewClient(near)
}

func TestNoCredentialIsHandedOutThatTheHistoryLacks(t *testing.T) {
	c, err := clusterfile.Parse([]byte(`{apiVersion: slipway/v1, kind: Cluster, name: prod, kubernetes: v1.34.3, nodes: [
{name: cp1, address: 192.0.2.11, role: control-plane}, {name: cp2, address: 192.0.2.12, role: control-plane}]}`))
	keys, keysErr := pki.NewKeySet(pki.Authorities{Lifetime: 100 * time.Hour}, false, time.Now())
	must(t, errors.Join(err, keysErr))
	issue := func(h *signers) (Credential, error) {
		s := Connect(t.Context(), h, c, c.Nodes)
		defer s.Close()
		subject := state.Subject{CA: state.ClusterCA, CommonName: "alice", Groups: []string{"dev"}, Client: true}
		credential, _, err := s.Issue(t.Context(), subject, time.Hour, state.Run{ID: "mine"})
		return credential, err
	}

	h := &signers{keys: keys, full: "cp1"}
	_, err = issue(h)
	must(t, err)
	noted, _ := h.noted.Load("cp2")
	run, _ := noted.(state.Run)
	if g := run.Credential; g == nil || g.User != "alice" || g.Groups[0] != "dev" || time.Until(g.Expires).Round(time.Hour) != time.Hour {
		t.Errorf("cp2 has the entry %+v with %+v", run, g)
	}

	credential, err := issue(&signers{keys: keys, full: "cp1 cp2"})
	if err == nil || !strings.Contains(err.Error(), errDiskFull.Error()) || credential.Key != nil {
		t.Errorf("with every disk full: %v, and a key of %d bytes", err, len(credential.Key))
	}
}
