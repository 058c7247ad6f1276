package engine

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/client/vault"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

func (s *Session) openVault() (*vault.Client, error) {
	if s.cluster.PKI.Vault.Address == "" {
		return nil, errors.New("the CA is in Vault, and the cluster file has no pki.vault")
	}
	return vault.New(s.cluster.PKI.Vault)
}

// sign asks a control-plane host, or the issuer in Vault that its key set names.
func (s *Session) sign(ctx context.Context, signer netip.Addr, req agentapi.SignRequest) (agentapi.Signed, error) {
	ca := req.Subject.CA
	issuer := s.identity(signer).Vault[ca]
	if issuer == "" {
		return ask(ctx, s, signer, agentapi.Sign, req)
	}
	client, err := s.vault()
	if err != nil {
		return agentapi.Signed{}, err
	}
	cert, err := client.Sign(ctx, issuer, req.Request, req.Subject, req.Lifetime)
	if err != nil {
		return agentapi.Signed{}, err
	}
	trusted, err := ask(ctx, s, signer, agentapi.ExportKeys, []string{ca.CertPath()})
	return agentapi.Signed{Cert: cert, CA: trusted[ca.CertPath()]}, err
}

// Issuers looks up the CAs that the file has in Vault.
func (s *Session) Issuers(ctx context.Context) (map[state.CA]plan.Issuer, error) {
	issuers, pems := map[state.CA]plan.Issuer{}, map[state.CA][]byte{}
	for ca, named := range s.cluster.PKI.Authorities() {
		if named.Vault == "" {
			pems[ca] = []byte(named.Cert)
			continue
		}
		ref, cert, err := s.issuer(ctx, named.Vault)
		if err != nil {
			return nil, fmt.Errorf("the %s CA: %w", ca.Title(), err)
		}
		issuers[ca], pems[ca] = plan.Issuer{Ref: ref, Digest: state.Digest(cert)}, cert
	}
	if err := certs.CheckIssuers(pems); err != nil {
		return nil, plan.Refusal{Code: plan.CodeKeyConflict, Reason: err.Error(), Remedy: "Name another issuer under pki"}.Err()
	}
	return issuers, nil
}

// TryVault has each CA that the file has in Vault sign something, for a key that is thrown
// away. It is for a command that would otherwise find out only after it has stopped the cluster.
func (s *Session) TryVault(ctx context.Context) error {
	issuers, err := s.Issuers(ctx)
	if err != nil || len(issuers) == 0 {
		return err
	}
	client, err := s.vault()
	if err != nil {
		return err
	}
	key, err := pki.NewKey()
	if err != nil {
		return err
	}
	for ca, issuer := range issuers {
		subject := state.Subject{CA: ca, CommonName: "slipway-trial", Client: true}
		request, err := key.Request(subject)
		if err == nil {
			_, err = client.Sign(ctx, issuer.Ref, request, subject, s.cluster.PKI.Leaf())
		}
		if err != nil {
			return fmt.Errorf("the %s CA cannot sign: %w", ca.Title(), err)
		}
	}
	return nil
}

func (s *Session) issuer(ctx context.Context, ref string) (pinned string, cert []byte, err error) {
	client, err := s.vault()
	if err != nil {
		return "", nil, err
	}
	return client.Issuer(ctx, ref)
}

// authorities has what a host needs to bring the given CAs into a key set.
func (s *Session) authorities(ctx context.Context, cas []state.CA, inVault map[state.CA]string) (pki.Authorities, error) {
	from := pki.Authorities{Given: map[state.CA]pki.Authority{}, Lifetime: s.cluster.PKI.CA()}
	for _, ca := range cas {
		if ref := inVault[ca]; ref != "" {
			_, cert, err := s.issuer(ctx, ref)
			if err != nil {
				return from, err
			}
			from.Given[ca] = pki.Authority{Cert: cert}
		} else if named := s.cluster.PKI.Authorities()[ca]; named.Key != nil {
			if err := named.Key.Missing(); err != nil {
				return from, fmt.Errorf("the key of the %s CA: %w", ca.Title(), err)
			}
			from.Given[ca] = pki.Authority{Cert: []byte(named.Cert), Key: []byte(named.Key.Reveal())}
		}
	}
	return from, nil
}
