package fleet

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

const arch = "amd64"

var subnet = netip.MustParsePrefix("198.18.0.0/15")

// host is one machine with its agent.
type host struct {
	*Fleet
	member state.Member
	agent  *agentapi.Server

	mu    sync.Mutex // covers the rest
	facts *state.Host
	// defined has the fingerprint in each unit and manifest, by its process.
	defined map[string]string
	history []state.Run
	// applied has the spec, which the facts leave out.
	applied *state.Applied
	logins  logins
}

func newHost(f *Fleet, m state.Member) *host {
	h := &host{Fleet: f, member: m, defined: map[string]string{}, agent: agentapi.NewServer(func() bool { return true })}
	h.facts = state.NewHost(time.Time{}, state.System{
		Hostname: m.Name, MachineID: m.Name, Arch: arch, OS: "debian", Addresses: []netip.Addr{m.Address}, Systemd: true, CgroupV2: true, ResolvConf: "/etc/resolv.conf",
	})
	h.facts.Disks[layout.Records] = state.Disk{Size: 100 << 30, Free: 80 << 30}
	h.facts.OnLink, h.agent.Connect = []netip.Prefix{subnet}, f.servers.connectFrom(m)
	h.handleLock()
	h.handleQuestions()
	h.handleKeys()
	h.handleChanges()
	return h
}

func answer[Request, Result any](h *host, method agentapi.Method[Request, Result], fn func(Request) (Result, error)) {
	answerCall(h, method, func(_ context.Context, req Request, _ *agentapi.Call) (Result, error) { return fn(req) })
}

func answerCall[Request, Result any](h *host, method agentapi.Method[Request, Result], fn func(context.Context, Request, *agentapi.Call) (Result, error)) {
	method.HandleCall(h.agent, func(ctx context.Context, req Request, call *agentapi.Call) (none Result, _ error) {
		if h.Before != nil {
			h.Before(ctx, h.member.Name, method.Name)
		}
		_, _ = io.Copy(io.Discard, call.Body) // a cut upload has no one to answer to
		if h.Fails != nil {
			if err := h.Fails(h.member.Name, method.Name); err != nil {
				return none, err
			}
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		if method.Writes && !h.logins.hasLock(ctx) {
			return none, errors.New(method.Name + " needs the host's lock")
		}
		return fn(ctx, req, call)
	})
}

func obey[Request any](h *host, method agentapi.Method[Request, agentapi.None], fn func(Request)) {
	answer(h, method, func(req Request) (agentapi.None, error) {
		fn(req)
		return agentapi.None{}, nil
	})
}

func (h *host) handleQuestions() {
	answer(h, agentapi.ReadApplied, func(agentapi.None) (*state.Applied, error) { return h.applied, nil })
	answer(h, agentapi.ReadRevision, func(agentapi.None) (int64, error) { return StoredRevision, nil })
	answer(h, agentapi.History, func(agentapi.None) ([]state.Run, error) { return h.history, nil })
	answer(h, agentapi.Observe, func(req agentapi.ObserveRequest) (*state.Host, error) {
		facts := h.facts.Clone()
		facts.Now = time.Now()
		for name := range facts.Processes {
			facts.Processes[name] = h.inspect(name)
		}
		h.api.reports.Abridge(facts, req.Reports)
		return facts, nil
	})
	answer(h, agentapi.Await, func(req agentapi.AwaitRequest) (agentapi.None, error) {
		if lack := h.inspect(req.Process).Lacks(req.Goal); lack != "" {
			return agentapi.None{}, errors.New(lack) // nothing here takes time
		}
		return agentapi.None{}, nil
	})
	answer(h, agentapi.Survey, func(agentapi.SurveyRequest) (*state.Survey, error) {
		return &state.Survey{
			Now: time.Now(), Kernel: "6.12.0", Memory: 8 << 30, Controllers: []string{"cpu", "cpuset", "memory", "pids"}, Nameservers: []netip.Addr{subnet.Addr()},
		}, nil
	})
	answer(h, agentapi.Listen, func(ports []netip.AddrPort) ([]netip.AddrPort, error) { return ports, nil })
	answer(h, agentapi.Knock, func(ports []netip.AddrPort) ([]state.Knock, error) { return make([]state.Knock, len(ports)), nil })
}

func (h *host) inspect(name string) state.Process {
	p := h.facts.Processes[name]
	if name == component.PodNetwork && p.Running {
		p.Report = h.api.routes()
	} else if name == component.Balancer && p.Running {
		p.Report = []string{h.facts.Files[layout.Config+"/balancer.json"].Digest}
	}
	return p
}

// handleKeys makes real certificates only for the engine. A host's own are records.
func (h *host) handleKeys() {
	obey(h, agentapi.MakeKeys, func(req agentapi.KeyChange) {
		req.Next.ClusterID, req.Next.Digests = "fleet", map[string]string{}
		for name, content := range h.keys {
			req.Next.Digests[name] = state.Digest(content)
		}
		h.facts.NewKeys = &req.Next
	})
	answer(h, agentapi.ExportKeys, func(names []string) (pki.Files, error) {
		files := pki.Files{}
		for _, name := range names {
			files[name] = h.keys[name]
		}
		return files, nil
	})
	obey(h, agentapi.Enrol, func(req agentapi.EnrolRequest) {
		for name, content := range req.Keys {
			h.facts.Keys[name] = state.Digest(content)
		}
		h.facts.Identity, h.facts.NewKeys, h.facts.CA = &req.Identity, nil, string(h.keys[layout.CACert])
	})
	answerCall(h, agentapi.Capture, func(_ context.Context, dataID string, call *agentapi.Call) (agentapi.Captured, error) {
		const database = "etcd's database"
		call.Attach(io.NopCloser(strings.NewReader(database)))
		snapshot := state.Database{Size: int64(len(database)), Digest: state.Digest([]byte(database))}
		return agentapi.Captured{
			Taken: time.Now(), Identity: *h.facts.Identity, Applied: h.applied, Keys: h.keys, Snapshot: snapshot,
			OtherData: dataID != "", // The fleet's data has no ID.
		}, nil
	})
	answer(h, agentapi.NewKeys, func(req agentapi.NewKeysRequest) ([][]byte, error) { return make([][]byte, len(req.Certificates)), nil })
	answer(h, agentapi.Sign, func(req agentapi.SignRequest) (signed agentapi.Signed, err error) {
		if ca := req.Subject.CA; req.Request != nil {
			signed.CA = h.keys[ca.CertPath()]
			signed.Cert, err = pki.Sign(signed.CA, h.keys[ca.KeyPath()], req.Subject, req.Request, time.Now(), req.Lifetime)
		}
		return signed, err
	})
	obey(h, agentapi.PutCertificates, h.putCertificates)
}

func (h *host) putCertificates(issued []agentapi.Issued) {
	for _, one := range issued {
		cert, now := one.Certificate, time.Now()
		ca := h.facts.Identity.Signer(cert.CA)
		h.facts.Credentials[cert.Path] = state.Credential{Certificate: cert, NotBefore: now, NotAfter: now.Add(clusterfile.PKI{}.Leaf()), Issuer: ca, Trusts: ca}
	}
}

func (h *host) handleChanges() {
	obey(h, agentapi.TakeSnapshot, func(s state.Snapshot) { action.TakeSnapshot(s).Predict(nil, h.now()) })
	obey(h, agentapi.Prune, func(req agentapi.PruneRequest) { action.Prune(req).Predict(nil, h.facts) })
	obey(h, agentapi.SetIdentity, func(identity state.Identity) { h.facts.Identity = &identity })
	obey(h, agentapi.PutApplied, h.putApplied)
	obey(h, agentapi.PutQueue, func(queue state.Queue) { h.facts.Queue = &queue })
	obey(h, agentapi.PutMembership, func(membership state.Membership) { h.facts.Membership = &membership })
	obey(h, agentapi.PutUpgrade, func(upgrade state.Upgrade) { h.facts.Upgrade = &upgrade })
	obey(h, agentapi.PutHistory, func(runs []state.Run) { h.history = runs })
	putBinary := func(req agentapi.BinaryRequest) { h.facts.Binaries[req.Path] = req.Artifact.Size }
	putImage := func(a release.Artifact) { h.facts.Images[a.Ref()], h.facts.Imported[a.Ref()] = a.Digest, true }
	obey(h, agentapi.PutBinary, putBinary)
	obey(h, agentapi.KeepAgent, func(name string) { h.facts.Binaries[name] = 1 })
	obey(h, agentapi.PutImage, putImage)
	answer(h, agentapi.KeepBlob, func(req agentapi.KeepRequest) (agentapi.KeepResult, error) {
		return agentapi.KeepResult{Offer: agentapi.Offer{At: req.At}}, nil
	})
	obey(h, agentapi.PutKept, func(req agentapi.KeptRequest) {
		if req.Artifact.Kind == release.Image {
			putImage(req.Artifact)
		} else {
			putBinary(req.BinaryRequest)
		}
	})
	obey(h, agentapi.SetKernel, func(kernel agentapi.Kernel) { maps.Copy(h.facts.Sysctls, kernel.Sysctls) })
	obey(h, agentapi.PutFiles, h.putFiles)
	obey(h, agentapi.Declare, h.declare)
	obey(h, agentapi.Launch, h.launch)
	answer(h, agentapi.TryPaths, func(agentapi.PathRequest) (*state.DataPath, error) { return new(state.DataPath), nil })
	obey(h, agentapi.Detour, func(agentapi.DetourRequest) {})
	obey(h, agentapi.BeginRestart, func(req agentapi.RestartTransaction) {
		h.putFiles(req.Files)
		h.putCertificates(req.Certificates)
		for _, target := range req.Targets {
			if !target.AsIs {
				h.declare(target.Runner)
			}
			h.launch(target.Runner.Name)
		}
	})
	answer(h, agentapi.FinishRestart, func(agentapi.None) (agentapi.RestartResult, error) { return agentapi.RestartResult{}, nil })
}

func (h *host) now() *state.Host {
	h.facts.Now = time.Now()
	return h.facts
}

func (h *host) putApplied(applied state.Applied) {
	h.applied = new(applied)
	applied.Spec, h.facts.Applied = nil, &applied
}

var fingerprint = regexp.MustCompile(`(?:` + state.FingerprintVariable + `=|` + state.FingerprintAnnotation + `: "?)([0-9a-f]+)`)

func (h *host) putFiles(req agentapi.FilesRequest) {
	for _, dir := range req.Dirs {
		if h.facts.Dirs[dir.Path] = true; dir.Owner != "" {
			h.facts.Owners[dir.Path] = dir.Owner
		}
	}
	for _, f := range req.Files {
		h.facts.Files[f.Path] = component.File{File: f}.Describe()
		if dir := path.Dir(f.Path); dir == layout.Units || dir == layout.Manifests {
			if found := fingerprint.FindSubmatch(f.Content); found != nil {
				h.defined[strings.TrimSuffix(path.Base(f.Path), path.Ext(f.Path))] = string(found[1])
			}
		}
	}
}

func (h *host) declare(r state.Runner) {
	h.facts.Processes[r.Name] = state.Process{Pinned: r.Pinned, Artifact: r.Artifact}
}

func (h *host) launch(name string) {
	p := h.facts.Processes[name]
	p.Running, p.Healthy, p.Fingerprint = true, true, h.defined[name]
	h.facts.Processes[name], h.facts.EtcdData = p, h.facts.EtcdData || name == component.Etcd
	h.api.started(h.member, name)
}
