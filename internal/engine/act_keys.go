package engine

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"sync"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// changeKeys sends the operator's CAs only if the change adds them to the key set.
func (t *task) changeKeys(ctx context.Context, method agentapi.Method[agentapi.KeyChange, agentapi.None], next state.KeySet) error {
	var cas []state.CA
	inVault := next.Vault
	if r := next.Rotation; next.Serial == 0 {
		cas = state.CAs()
	} else if r != nil && r.Stage == r.Stages()[0] {
		cas, inVault = r.CAs, r.Vault
	}
	from, err := t.session.authorities(ctx, cas, inVault)
	if err != nil {
		return err
	}
	return tell(ctx, t, method, agentapi.KeyChange{Next: next, Authorities: from})
}

// enrol passes keys from host to host through this process's memory only.
func (t *task) enrol(ctx context.Context, a action.Enrol) error {
	if !a.From.IsValid() {
		return tell(ctx, t, agentapi.Enrol, agentapi.EnrolRequest{Identity: a.Identity, Keys: t.world.Source.Keys})
	}
	keys, err := ask(ctx, t.session, a.From, agentapi.ExportKeys, a.Paths)
	if err != nil {
		return fmt.Errorf("read the keys on %s: %w", a.From, err)
	}
	return tell(ctx, t, agentapi.Enrol, agentapi.EnrolRequest{Identity: a.Identity, Keys: keys})
}

func (t *task) issue(ctx context.Context, a action.Issue) (err error) {
	if t.issued, err = t.certify(ctx, a); err != nil {
		return err
	}
	return tell(ctx, t, agentapi.PutCertificates, t.issued)
}

// certify moves only signing requests and certificates between hosts.
func (t *task) certify(ctx context.Context, a action.Issue) ([]agentapi.Issued, error) {
	if len(a.Certificates) == 0 {
		return nil, nil
	}
	wanted := agentapi.NewKeysRequest{Certificates: a.Certificates, InPlace: a.InPlace}
	requests, err := ask(ctx, t.session, t.step.Host, agentapi.NewKeys, wanted)
	if err != nil {
		return nil, err
	}
	if len(requests) != len(a.Certificates) {
		return nil, fmt.Errorf("asked for %d keys and got %d", len(a.Certificates), len(requests))
	}
	readChain := sync.OnceValues(func() ([]byte, error) { return t.session.generationChain(ctx, a.Signer) })
	issued := make([]agentapi.Issued, len(requests))
	for i, cert := range a.Certificates {
		issued[i].Certificate = cert
		request := agentapi.SignRequest{Subject: cert.Subject, Request: requests[i], Lifetime: cmp.Or(cert.Lifetime, a.Lifetime)}
		if issued[i].Signed, err = t.session.sign(ctx, a.Signer, request); err != nil {
			return nil, fmt.Errorf("sign %s: %w", cert.Path, err)
		}
		if _, generation := state.GenerationIn(cert.Groups); generation == 0 {
			continue
		}
		chain, err := readChain()
		if err != nil {
			return nil, fmt.Errorf("read %s on %s: %w", layout.GenerationChain, a.Signer, err)
		}
		issued[i].Signed.Cert = append(issued[i].Signed.Cert, chain...)
	}
	return issued, nil
}

// generationChain returns what a server presents after its own certificate, to prove its generation to hosts that know only a retired CA.
func (s *Session) generationChain(ctx context.Context, signer netip.Addr) ([]byte, error) {
	if s.identity(signer).Digests[layout.GenerationChain] == "" {
		return nil, nil
	}
	files, err := ask(ctx, s, signer, agentapi.ExportKeys, []string{layout.GenerationChain})
	return files[layout.GenerationChain], err
}
