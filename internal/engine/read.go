package engine

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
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
	for addr, fact := range observed.Hosts {
		if cause := fact.Cause(); cause != nil {
			err = fmt.Errorf("%w\n  %s: %w", err, addr, cause)
		}
	}
	return err
}

// ReadLog gives emit each line of a log on a host.
func (s *Session) ReadLog(ctx context.Context, addr netip.Addr, req agentapi.LogRequest, emit func(line string)) error {
	result, err := ask(ctx, s, addr, agentapi.Log, req, agentapi.Extras{Progress: emit})
	if result.Absent {
		return agentapi.ErrNoLog
	}
	return err
}

// ReadFiles returns those of the paths that are files of Slipway's on a host.
func (s *Session) ReadFiles(ctx context.Context, addr netip.Addr, paths ...string) ([]agentapi.File, error) {
	return ask(ctx, s, addr, agentapi.ReadFiles, paths, agentapi.Extras{})
}

// ReadRecord returns the applied spec of a control-plane host, whole.
func (s *Session) ReadRecord(ctx context.Context, addr netip.Addr) (*state.Applied, error) {
	applied, err := ask(ctx, s, addr, agentapi.ReadApplied, agentapi.None{}, agentapi.Extras{})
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
