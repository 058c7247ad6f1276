package engine

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/client/vault"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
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
