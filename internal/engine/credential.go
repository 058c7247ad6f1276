package engine

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Credential is a certificate with its key.
type Credential struct {
	agentapi.Signed
	Key []byte
}

func (s *Session) credential(ctx context.Context, signer netip.Addr, subject state.Subject, lifetime time.Duration) (Credential, error) {
	return NewCredential(subject, lifetime, func(req agentapi.SignRequest) (agentapi.Signed, error) { return s.sign(ctx, signer, req) })
}

// NewCredential makes a key, and has it signed.
func NewCredential(subject state.Subject, lifetime time.Duration, sign func(agentapi.SignRequest) (agentapi.Signed, error)) (Credential, error) {
	key, err := pki.NewKey()
	if err != nil {
		return Credential{}, err
	}
	request, err := key.Request(subject)
	if err != nil {
		return Credential{}, err
	}
	signed, err := sign(agentapi.SignRequest{Subject: subject, Request: request, Lifetime: lifetime})
	return Credential{signed, key.PEM}, err
}

// Issue makes a person's credential. It also returns the control-plane host that
// signed it, which is one whose API server is healthy if there is any.
// It returns the credential only after entry has recorded it in the history.
func (s *Session) Issue(
	ctx context.Context, subject state.Subject, lifetime time.Duration, entry state.Run,
) (Credential, netip.Addr, error) {
	observed := s.ObserveHosts(ctx)
	signer, err := s.keyHolder(observed)
	if err != nil {
		return Credential{}, signer, err
	}
	credential, err := s.credential(ctx, signer, subject, lifetime)
	if err == nil {
		entry.Nodes = []string{snapshot.NodeName(s.hosts[signer].node, observed.Hosts[signer].Get(), nil)}
		err = s.recordCredential(ctx, observed, entry, credential)
	}
	if err != nil {
		return Credential{}, signer, err
	}
	return credential, signer, nil
}

// ClusterCA returns the certificates that the API's clients trust, and the host that Issue would return.
func (s *Session) ClusterCA(ctx context.Context) ([]byte, netip.Addr, error) {
	host, err := s.keyHolder(s.ObserveHosts(ctx))
	if err != nil {
		return nil, host, err
	}
	path := state.ClusterCA.CertPath()
	files, err := ask(ctx, s, host, agentapi.ExportKeys, []string{path})
	return files[path], host, err
}

// keyHolder returns a control-plane host that has the cluster's keys, and if possible a healthy API server.
func (s *Session) keyHolder(observed state.Cluster) (netip.Addr, error) {
	candidates := s.serving(observed).api
	var why strings.Builder
	for _, node := range s.cluster.Nodes {
		fact, asked := observed.Hosts[node.IP()]
		if !asked {
			continue
		}
		name := snapshot.NodeName(node, fact.Get(), nil)
		switch h := fact.Get(); {
		case h == nil:
			fmt.Fprintf(&why, "\n  %s: %v", name, fact.Cause())
		case h.Identity == nil || h.Identity.Cluster != s.cluster.Name:
			fmt.Fprintf(&why, "\n  %s is not part of it; slipway apply sets it up", name)
		case !h.Of(s.cluster.Name, observed.Generation(s.cluster.Name)):
			fmt.Fprintf(&why, "\n  %s is from before a restore", name)
		case !h.HoldsKeys():
			fmt.Fprintf(&why, "\n  %s lacks some of its keys", name)
		default:
			candidates = append(candidates, node.IP())
		}
	}
	for _, addr := range candidates {
		if observed.Hosts[addr].Get().HoldsKeys() {
			return addr, nil
		}
	}
	return netip.Addr{}, fmt.Errorf("no control-plane host can sign for cluster %q%s", s.cluster.Name, why.String())
}
