package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// keepsHistory says that a host is of this cluster's control plane, or is blank
// in a cluster that is being set up.
func (s *Session) keepsHistory(c *connection, observed state.Cluster) bool {
	h := observed.Hosts[c.node.IP()].Get()
	if h == nil || h.Remains != nil || c.err != nil {
		return false
	}
	if h.Identity == nil && c.node.Role == clusterfile.ControlPlane {
		applied, _ := observed.Records(s.cluster.Name)
		return applied == nil && h.Kubeadm == nil && !c.node.InMaintenance()
	}
	return h.Identity != nil && h.Identity.ControlPlane && h.Identity.Cluster == s.cluster.Name
}

// History merges what the control-plane hosts remember, oldest first.
func (s *Session) History(ctx context.Context, observed state.Cluster) ([]state.Run, error) {
	var mu sync.Mutex
	var copies [][]state.Run
	var errs []error
	s.each(func(c *connection) {
		runs, err := []state.Run(nil), observed.Hosts[c.node.IP()].Cause()
		if s.keepsHistory(c, observed) {
			runs, err = agentapi.History.Call(ctx, c.client, agentapi.None{})
		} else if err == nil {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", snapshot.NodeName(c.node, nil, nil), err))
		} else {
			copies = append(copies, runs)
		}
	})
	if len(copies) == 0 {
		return nil, errors.Join(append([]error{errors.New("no control-plane host of the cluster can be read")}, errs...)...)
	}
	return state.MergeHistory(copies...), nil
}

// record gives every control-plane host the whole history, so that it outlives
// any of them. A run does not fail for want of its entry. It returns the history.
func (s *Session) record(ctx context.Context, observed state.Cluster, entries ...state.Run) []state.Run {
	past, err := s.History(ctx, observed)
	if err != nil {
		return nil
	}
	runs := state.MergeHistory(past, s.masked(entries))
	s.each(func(c *connection) {
		if s.keepsHistory(c, observed) {
			_, _ = agentapi.PutHistory.Call(ctx, c.client, runs)
		}
	})
	return runs
}

// masked returns a copy of entries without secrets in the text that may have come from hosts.
func (s *Session) masked(entries []state.Run) []state.Run {
	entries = slices.Clone(entries)
	for i := range entries {
		entry := &entries[i]
		entry.Error, entry.Steps = s.secrets.Text(entry.Error), slices.Clone(entry.Steps)
		for j, step := range entry.Steps {
			entry.Steps[j].What = s.secrets.Text(step.What)
		}
	}
	return entries
}

// recordCredential tells every control-plane host of a person's credential, and fails unless one has stored it. It needs no lock.
func (s *Session) recordCredential(ctx context.Context, observed state.Cluster, entry state.Run, credential Credential) error {
	var issued state.Credential
	pki.Inspect(&issued, credential.Cert, credential.Key, credential.CA)
	if issued.NotAfter.IsZero() {
		return fmt.Errorf("read the new certificate: %s", issued.Problem)
	}
	entry.Result, entry.Credential = state.Succeeded, &state.Grant{User: issued.CommonName, Groups: issued.Groups, Expires: issued.NotAfter}

	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	keepsNone := func(addr netip.Addr) bool { return !s.keepsHistory(s.hosts[addr], observed) }
	results := gather(slices.Values(slices.DeleteFunc(slices.Collect(maps.Keys(s.hosts)), keepsNone)), func(addr netip.Addr) error {
		if _, err := ask(ctx, s, addr, agentapi.NoteCredential, entry); err != nil {
			return fmt.Errorf("%s: %w", snapshot.NodeName(s.hosts[addr].node, nil, nil), err)
		}
		return nil
	})
	if errs := failures(results); len(errs) == len(results) {
		return errors.Join(errNotRecorded, errors.Join(errs...))
	}
	return nil
}

var errNotRecorded = errors.New("no control-plane host can enter the credential in the history, so it is not handed out")
