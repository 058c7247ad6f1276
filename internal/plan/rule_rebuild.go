package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// A host that has lost both files of its ledger is neither blank nor known to be ours, so every
// other rule takes it for one that cannot be observed. This file gives it a ledger again.

const lostLedger = "its record " + layout.Records + "/host.json is lost, and so is the copy in " + layout.Opt

// explainLostLedgers says of each such host what can be done about it.
func (v *Snapshot) explainLostLedgers() {
	for _, h := range v.hosts {
		if h.unrecorded == nil {
			continue
		}
		h.cause = errors.New(lostLedger + "; slipway apply rebuilds it")
		if doubt := v.doubtAbout(h); doubt != "" {
			h.cause = fmt.Errorf("%s. It cannot be rebuilt, since %s", lostLedger, doubt)
		}
	}
}

// doubtAbout says why a host without a ledger cannot be taken for this cluster's, or "". The CA
// alone would not do, since several clusters can have the same one of their operator's.
func (v *Snapshot) doubtAbout(h *Host) string {
	holder, remains := v.keyHolder(), h.unrecorded.Remains
	if holder == nil || !v.bootstrapped {
		return "no control-plane host with its records can be reached"
	}
	trusted := func(ca state.Authority) bool {
		return slices.ContainsFunc(holder.facts.Authorities[state.ClusterCA], func(own state.Authority) bool { return own.Digest == ca.Digest })
	}
	// A host that has missed a stage of a rotation has another trust file, with a CA in common.
	sharesCA := h.unrecorded.Keys[layout.CACert] == holder.facts.Keys[layout.CACert] || slices.ContainsFunc(h.unrecorded.Authorities[state.ClusterCA], trusted)
	inRoster := slices.ContainsFunc(v.recordedRoster().Nodes, func(r state.RosterNode) bool { return r.Member == h.member() })
	const remedy = ". If it is another cluster's, take it out of the file. If not, put either file back or reinstall it"
	switch {
	case !sharesCA:
		return "it does not have this cluster's CA" + remedy
	case remains.ClusterID != "" && remains.ClusterID != v.Identity.ClusterID:
		return "it was set up for a cluster with another ID" + remedy
	case remains.Node != h.Name:
		return fmt.Sprintf("its kubelet's certificate is for the node %q", remains.Node) + remedy
	case !inRoster && v.node(h).Address != h.IP():
		return "the cluster has no such node at that address" + remedy
	case h.unrecorded.System.Runtime.Problem != "":
		return "its runtime does not answer: " + h.unrecorded.System.Runtime.Problem
	}
	return ""
}

func (v *Snapshot) canRebuild(h *Host) bool { return h.unrecorded != nil && v.doubtAbout(h) == "" }

// rebuilding says that some host of the run needs a new ledger, and can get one.
func rebuilding(v *View) bool {
	return slices.ContainsFunc(v.hosts, func(h *Host) bool { return h.wanted && v.canRebuild(h) })
}

// lostLedgers keeps a new cluster from being made where no host is left that could vouch for the old one.
func lostLedgers(v *View) []Refusal {
	var refusals []Refusal
	for _, h := range v.hosts {
		if h.unrecorded != nil && !h.removed && v.keyHolder() == nil {
			refusals = append(refusals, v.unlessRecoverable(Refusal{CodeRecordDamaged, h.Name,
				h.Name + " is not blank, and nothing says which cluster it belongs to",
				"Bring back a control-plane host with its records, or put host.json back. " +
					"If neither is left, reinstall the control-plane hosts, and: slipway restore --from BACKUP"}, v.controlPlane...))
		}
	}
	return refusals
}

// rebuildLedgers renders each host as if it had its identity back, and has it enter all of that which is there.
func rebuildLedgers(v *View) Verdict {
	assumed := v.Observed
	assumed.Hosts = maps.Clone(assumed.Hosts)
	hosts := slices.DeleteFunc(slices.Clone(v.hosts), func(h *Host) bool { return !h.wanted || !v.canRebuild(h) })
	for _, h := range hosts {
		facts := h.unrecorded.Clone()
		facts.Identity, facts.Remains = new(identityOf(v, h)), nil
		for name, p := range facts.Processes {
			p.Artifact = release.Artifact{} // a version alone cannot be rendered from
			facts.Processes[name] = p
		}
		assumed.Hosts[h.IP()] = state.Observed(facts, nil)
	}
	restored := v.newView(assumed, Run{})
	var steps []Step
	for _, h := range hosts {
		rebuild := rebuildAction(restored, restored.hostOf(h.member()), h.unrecorded)
		steps = append(steps, h.step(KindRecords, "rebuild host.json from the host's files and the other hosts' records", rebuild))
	}
	return Verdict{steps: steps, hold: true}
}

func identityOf(v *View, h *Host) state.Identity {
	remains := h.unrecorded.Remains
	hasKeySet := len(h.unrecorded.Keys) > 1 // a worker has only the trust file
	id := state.Identity{
		KeySet: v.Identity.KeySet, Cluster: v.Identity.Cluster, Node: h.Name, Address: h.IP(), Founders: v.founders(), Bootstrapped: true,
		ControlPlane: hasKeySet, Generation: remains.Generation,
	}
	// An earlier Slipway put no generation in certificates. A host that was replaced is no voter until it has joined anew.
	if remains.Generation == 0 && slices.Contains(v.voters(), h.member()) {
		id.Generation = v.generation
	}
	if !slices.Equal(remains.Members, id.Founders) {
		id.Joined = remains.Members
	}
	return id
}

func rebuildAction(v *View, h *Host, found *state.Host) RebuildLedger {
	id := *h.facts.Identity
	a := RebuildLedger{reports: map[string][]string{}, sysctls: map[string]string{}}
	req := &a.Request
	req.Identity, req.CA, req.Made = id, found.Keys[layout.CACert], component.MadeInDataFolders(h.Paths)
	// A rotation ends only when every host has its new certificates.
	if id.Rotation == nil {
		req.CertificateSerial = id.Serial
	}
	for _, c := range v.changes(h) {
		req.Dirs, req.Certificates = append(req.Dirs, c.Dirs...), append(req.Certificates, c.Certificates...)
		for _, f := range c.Files {
			req.Files = append(req.Files, wire.WantedFile{Path: f.Path, File: c.described[f.Path], Secret: f.Secret})
		}
		for _, image := range c.Images {
			req.Images = append(req.Images, image.Ref())
		}
		if c.Kernel != nil {
			maps.Copy(a.sysctls, c.Kernel.Sysctls)
		}
		if _, installed := found.Processes[c.Name]; installed && c.Runner != nil {
			req.Runners, a.reports[c.Name] = append(req.Runners, runnerOf(v, h, c, found)), c.Goal.Reports
		}
	}
	req.Sysctls, a.lifetime = slices.Sorted(maps.Keys(a.sysctls)), v.goal.Cluster.PKI.Leaf()
	return a
}

// runnerOf is what a process was started with. For one that differs from the file, that is the
// version and the settings which decide whether its restart needs a drain.
func runnerOf(v *View, h *Host, c *Change, found *state.Host) state.Runner {
	runner, p := *c.Runner, found.Processes[c.Name]
	if p.Fingerprint == c.Goal.Fingerprint {
		return runner
	}
	version := p.Artifact.Version
	if c.Name == component.Kubelet {
		version = cmp.Or(version, strings.TrimPrefix(v.node(h).Version, "v"))
		runner.Pinned = component.PinnedOf(spec.Kubelet{Config: found.Remains.KubeletConfig, Args: found.Remains.KubeletFlags})
	}
	known := v.course.Settled.Artifacts
	if v.course.Hop != nil {
		known = slices.Concat(known, stagedFor(v.course.Hop))
	}
	runs := func(a release.Artifact) bool {
		return a.Name == c.Name && a.Version == version && a.Arch == found.System.Arch
	}
	if i := slices.IndexFunc(known, runs); i >= 0 {
		runner.Artifact = known[i]
	} else if c.Name == component.Kubelet && version != "" {
		runner.Artifact, runner.Inherited = release.Artifact{Version: version}, true
	}
	return runner
}

// RebuildLedger makes a new ledger on a host, and changes nothing else there.
type RebuildLedger struct {
	Request wire.RebuildRequest
	// The rest is only for the prediction.
	reports  map[string][]string
	sysctls  map[string]string
	lifetime time.Duration
}

// Predict expects what the host could not report without a ledger to be as the file has it.
func (a RebuildLedger) Predict(c *state.Cluster, h *state.Host) {
	req := a.Request
	h.Identity, h.Remains = &req.Identity, nil
	h.Damaged = slices.DeleteFunc(slices.Clone(h.Damaged), func(path string) bool { return strings.HasSuffix(path, "/host.json") })
	MakeDirs{Dirs: req.Dirs}.Predict(c, h)
	maps.Copy(h.Sysctls, a.sysctls)
	for _, f := range req.Files {
		if _, seen := h.Files[f.Path]; !seen {
			h.Files[f.Path] = f.File
		}
	}
	for _, cert := range req.Certificates {
		if _, seen := h.Credentials[cert.Path]; !seen {
			Issue{Certificates: []state.Certificate{cert}, Lifetime: a.lifetime}.Predict(c, h)
		}
	}
	for path, credential := range h.Credentials {
		credential.Serial = req.CertificateSerial
		h.Credentials[path] = credential
	}
	for _, ref := range req.Images {
		h.Imported[ref] = true
	}
	for _, r := range req.Runners {
		p := h.Processes[r.Name]
		p.Artifact, p.Pinned, p.Inherited, p.Report = r.Artifact, r.Pinned, r.Inherited, a.reports[r.Name]
		h.Processes[r.Name] = p
	}
}
