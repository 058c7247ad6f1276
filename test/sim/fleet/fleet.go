// Package fleet runs the real engine and planner against thousands of hosts in memory.
//
// The hosts speak the agent's protocol, and have an etcd and an API behind them. They
// can be installed and have their processes restarted, and do all of it at once and
// without fail, unless a test asks for a fault. What is left is Slipway's own work.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// Fleet has as many blank hosts as a File lists.
type Fleet struct {
	// Before, unless nil, is told of each call to a host, and may keep it waiting.
	Before func(ctx context.Context, node, method string)
	// Fails, unless nil, may fail a call to a host, which then has no effect.
	Fails func(node, method string) error
	// Refuses, unless nil, says whether the API rejects a write of the object at a path.
	Refuses func(path string) bool
	// RoundTrip is how long an answer takes to come back over a connection of Dial's.
	RoundTrip time.Duration

	keys    pki.Files
	api     *api
	servers *servers
	hosts   sync.Map
}

// New returns a fleet that must be closed.
func New() (*Fleet, error) {
	keys, err := NewKeys()
	if err != nil {
		return nil, err
	}
	return WithKeys(keys)
}

// NewKeys returns a key set, which is slow to make and can serve many fleets.
func NewKeys() (pki.Files, error) {
	return pki.NewKeySet(pki.Authorities{Lifetime: 10 * 365 * 24 * time.Hour}, false, time.Now())
}

// WithKeys is New with the key set that its cluster is to have.
func WithKeys(keys pki.Files) (f *Fleet, err error) {
	f = &Fleet{keys: keys, api: newAPI()}
	f.api.refuses = func(path string) bool { return f.Refuses != nil && f.Refuses(path) }
	f.servers, err = serve(f.keys, f.api)
	return f, err
}

// Close stops etcd and the API.
func (f *Fleet) Close() { f.servers.close() }

// Dial starts an agent.
func (f *Fleet) Dial(ctx context.Context, node clusterfile.Node) (*agentapi.Client, error) {
	near, far := net.Pipe()
	h := f.host(node.IP())
	if !h.admit(far) {
		return nil, agentapi.ErrUnreachable
	}
	go h.serve(context.WithoutCancel(ctx), far)
	if f.RoundTrip > 0 {
		near = delayed(near, f.RoundTrip)
	}
	return agentapi.NewClient(near)
}

func (f *Fleet) host(addr netip.Addr) *host {
	h, known := f.hosts.Load(addr)
	if !known {
		h, _ = f.hosts.LoadOrStore(addr, newHost(f, member(int(addr.As4()[2])*perSubnet+int(addr.As4()[3])-1)))
	}
	return h.(*host)
}

const initialMembers, perSubnet = 3, 250

// member numbers the hosts from zero. Their addresses are names only: nothing is sent to one.
func member(i int) state.Member {
	m := state.Member{Name: fmt.Sprint("cp", i+1), Address: netip.AddrFrom4([4]byte{198, 18, byte(i / perSubnet), byte(i%perSubnet + 1)})}
	if i >= initialMembers {
		m.Name = fmt.Sprint("w", i+1-initialMembers)
	}
	return m
}

// File lists cp1 to cp3, and workers from w1 for the rest. more are further lines.
func File(hosts int, more string) []byte {
	file := fmt.Appendf(nil, "apiVersion: slipway/v1\nkind: Cluster\nname: fleet\nkubernetes: v1.34.3\nnetwork: {podCIDRs: [10.128.0.0/9]}\n%s\nnodes:\n", more)
	for i := range hosts {
		m, role := member(i), clusterfile.Worker
		if i < initialMembers {
			role = clusterfile.ControlPlane
		}
		file = fmt.Appendf(file, "- {name: %s, address: %s, role: %s}\n", m.Name, m.Address, role)
	}
	return file
}

// Apply does what slipway apply --yes does, but for printing, and returns how many steps it planned.
func Apply(ctx context.Context, hosts engine.Dialer, file []byte, events event.Sink) (steps int, _ error) {
	c, err := clusterfile.Parse(file)
	if err != nil {
		return 0, err
	}
	set := artifacts()
	applied, err := plan.NewApplied(c, set)
	if err != nil {
		return 0, err
	}
	s := engine.Connect(ctx, hosts, c, c.Nodes)
	defer s.Close()
	if err := s.Lock(ctx, state.Holder{Who: "fleet"}, 0, func(string) {}); err != nil {
		return 0, err
	}
	observed, planner := s.Observe(ctx), planner.New(plan.Goal{Cluster: c, Applied: applied, Catalog: release.Catalog{c.Kubernetes: set}}, catalog.ForApply(catalog.Options{}))
	d, err := planner.Assess(observed, func(inquiry plan.Inquiry) plan.Answers { return s.Inquire(ctx, observed, inquiry, blobs{}) })
	planner.Preflight(observed, &d, func(inspection plan.Inspection) plan.Inspected { return s.Inspect(ctx, inspection) })
	steps = len(d.Steps)
	if err = errors.Join(err, plan.Refused(d.Refusals)); err != nil || steps == 0 {
		return steps, errors.Join(err, plan.SkippedHosts(d.Notes))
	}
	// As in the CLI, nothing holds on to the prediction during the run.
	last, err := s.Run(ctx, observed, engine.Job{Planner: planner, Approval: plan.Approve(d.Steps), Blobs: blobs{}, Events: events})
	return steps, errors.Join(err, plan.SkippedHosts(last.Notes))
}

func artifacts() (set release.Set) {
	for kind, names := range map[release.Kind][]string{release.Binary: release.Binaries(), release.Image: release.Images()} {
		for _, name := range names {
			a := release.Artifact{Kind: kind, Name: name, Version: "2.2.0", Arch: arch, Digest: state.Digest([]byte(name)), Size: int64(len(name))}
			if name == release.Etcd {
				a.Version = "3.6.11"
			} else if strings.HasPrefix(name, "kube") {
				a.Version = "1.34.3"
			}
			a.Blob = release.Blob{Digest: a.Digest, Size: a.Size}
			set = append(set, a)
		}
	}
	return set.With(nil)
}

// blobs gives each artifact its name as its content.
type blobs struct{}

func (blobs) Origin(context.Context, release.Artifact) (*agentapi.Origin, error) { return nil, nil }

func (blobs) Blob(_ context.Context, a release.Artifact, _ func([]string) ([]string, error)) (io.ReadCloser, release.Blob, error) {
	return io.NopCloser(strings.NewReader(a.Name)), a.Blob, nil
}

func (blobs) Upkeep(string) (release.Artifact, io.Reader, error) {
	return release.Artifact{Size: 1, Blob: release.Blob{Size: 1}}, strings.NewReader("u"), nil
}
