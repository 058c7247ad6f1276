package engine

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// IssuerFindings names each serving API server that cannot reach one of the file's OpenID Connect issuers.
// It is no part of an observation, since no run may wait for an issuer: that could be one of the cluster's own workloads.
func (s *Session) IssuerFindings(ctx context.Context, observed state.Cluster) []plan.Note {
	authenticators := s.cluster.Security.Authenticators()
	if authenticators == nil {
		return nil
	}
	var found []plan.Note
	_, membership := observed.Records(s.cluster.Name)
	for _, addr := range s.serving(observed).api {
		node := snapshot.NodeName(s.hosts[addr].node, observed.Hosts[addr].Get(), membership)
		for _, jwt := range authenticators.JWT {
			var issuer kube.IssuerState
			err := s.withAPI(ctx, servers{api: []netip.Addr{addr}}, func(c *kube.Client) (err error) {
				issuer, err = c.ProbeIssuer(ctx, jwt.Issuer.URL, jwt.Issuer.Audiences)
				return err
			})
			if problem := issuerProblem(node, jwt.Issuer.URL, issuer, err); problem != "" {
				found = append(found, plan.Note{Code: plan.CodeIssuerUnreachable, Node: node, Message: problem})
			}
		}
	}
	return found
}

// issuerProblem words the result of a probe, and is "" for a good one.
func issuerProblem(node, url string, issuer kube.IssuerState, err error) string {
	switch {
	case err != nil:
		return fmt.Sprintf("cannot ask the API server on %s about the issuer %s: %v", node, url, err)
	case issuer == kube.IssuerLost:
		return fmt.Sprintf("the API server on %s can no longer fetch the keys of the issuer %s, "+
			"and takes only tokens of those that it has", node, url)
	case issuer == kube.IssuerNeverReached:
		return fmt.Sprintf("the API server on %[1]s has not reached the issuer %[2]s, and takes none of its tokens; "+
			"slipway logs %[1]s apiserver shows why", node, url)
	}
	return ""
}
