package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// ReadAPI lets read ask an API server that was observed to be healthy.
func (s *Session) ReadAPI(ctx context.Context, observed state.Cluster, read func(*kube.Client) error) error {
	err := s.withAPI(ctx, s.serving(observed), read)
	if errors.Is(err, errNoServer) {
		return withCauses(err, observed)
	}
	return err
}

// withCauses adds to err why each unreachable host could not be observed.
func withCauses(err error, observed state.Cluster) error {
	for _, addr := range slices.SortedFunc(maps.Keys(observed.Hosts), netip.Addr.Compare) {
		if cause := observed.Hosts[addr].Cause(); cause != nil {
			err = fmt.Errorf("%w\n  %s: %w", err, addr, cause)
		}
	}
	return err
}

// ReadLog gives emit each line of a log on a host.
func (s *Session) ReadLog(ctx context.Context, addr netip.Addr, req agentapi.LogRequest, emit func(line string)) error {
	result, err := askWith(ctx, s, addr, agentapi.Log, req, agentapi.Extras{Progress: emit})
	if result.Absent {
		return agentapi.ErrNoLog
	}
	return err
}

// ReadFiles returns those of the paths that are files of Slipway's on a host.
func (s *Session) ReadFiles(ctx context.Context, addr netip.Addr, paths ...string) ([]agentapi.File, error) {
	return ask(ctx, s, addr, agentapi.ReadFiles, paths)
}

// ReadRecord returns the applied spec of a control-plane host, whole.
func (s *Session) ReadRecord(ctx context.Context, addr netip.Addr) (*state.Applied, error) {
	applied, err := ask(ctx, s, addr, agentapi.ReadApplied, agentapi.None{})
	if err == nil && applied == nil {
		err = errors.New("it has no cluster file on record")
	}
	return applied, err
}

// ReadApplied returns the cluster file that a control-plane host has on record.
func (s *Session) ReadApplied(ctx context.Context, addr netip.Addr) (*clusterfile.Cluster, error) {
	applied, err := s.ReadRecord(ctx, addr)
	if err != nil {
		return nil, err
	}
	return clusterfile.ParseRecord(applied.Spec)
}

// ReadReplaced fetches the files that the steps would replace or remove, by host
// and path. What cannot be read is left out, and so shows no difference.
func (s *Session) ReadReplaced(ctx context.Context, observed state.Cluster, steps []plan.Step) map[netip.Addr]map[string]agentapi.File {
	paths := map[netip.Addr][]string{}
	for _, step := range steps {
		for _, path := range step.Paths() {
			h := observed.Hosts[step.Host].Get()
			if h.Kubeadm != nil {
				h = h.Kubeadm.Claimed
			}
			if _, present := h.Files[path]; present {
				paths[step.Host] = append(paths[step.Host], path)
			}
		}
	}
	return gather(maps.Keys(paths), func(addr netip.Addr) map[string]agentapi.File {
		files, _ := s.ReadFiles(ctx, addr, paths[addr]...)
		byPath := map[string]agentapi.File{}
		for _, f := range files {
			byPath[f.Path] = f
		}
		return byPath
	})
}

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
