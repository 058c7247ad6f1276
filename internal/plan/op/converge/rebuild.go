package converge

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/component/kubeletconf"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
	"github.com/slipway-k8s/slipway/internal/plan/versions"
)

// Rebuilding says that some host of the run needs a new inventory, and can get one.
func Rebuilding(v *desired.View) bool { return len(toRebuild(v)) > 0 }

// toRebuild has only the nodes that leave, if any do. Without an inventory they could not be cleaned.
func toRebuild(v *desired.View) []*snapshot.Host {
	return lists.Filter(v.Hosts, func(h *snapshot.Host) bool {
		return (h.Leaves || h.Wanted && len(v.Leaving) == 0) && v.CanRebuild(h)
	})
}

// RebuildInventories renders each such host as if it had its identity back. The host then enters in a new inventory
// whatever it has of that rendering.
func RebuildInventories(v *desired.View) plan.Verdict {
	assumed := v.Observed
	assumed.Hosts = maps.Clone(assumed.Hosts)
	hosts := toRebuild(v)
	for _, h := range hosts {
		facts := h.Unrecorded.Clone()
		facts.Identity, facts.Remains = new(identityOf(v, h)), nil
		for name, p := range facts.Processes {
			p.Artifact = release.Artifact{} // a version alone cannot be rendered from
			facts.Processes[name] = p
		}
		assumed.Hosts[h.IP()] = state.Observed(facts, nil)
	}
	restored := v.NewView(assumed, plan.Run{})
	var steps []plan.Step
	for _, h := range hosts {
		rebuild := rebuildAction(restored, restored.HostOf(h.Member()), h.Unrecorded)
		steps = append(steps, h.Step(plan.KindRecords, "rebuild host.json from the host's files and the other hosts' records", rebuild))
	}
	return plan.Verdict{Steps: steps, Hold: true}
}

func identityOf(v *desired.View, h *snapshot.Host) state.Identity {
	remains := h.Unrecorded.Remains
	hasKeySet := len(h.Unrecorded.Keys) > 1 // a worker has only the trust file
	id := state.Identity{
		KeySet:         v.Identity.KeySet,
		Cluster:        v.Identity.Cluster,
		Node:           h.Name,
		Address:        h.IP(),
		InitialMembers: v.InitialMembers(),
		Bootstrapped:   true,
		ControlPlane:   hasKeySet,
		Generation:     remains.Generation,
	}
	// An earlier Slipway put no generation in certificates. A host that was replaced is no voter until it has joined anew.
	if remains.Generation == 0 && slices.Contains(v.Voters(), h.Member()) {
		id.Generation = v.Generation
	}
	if !slices.Equal(remains.Members, id.InitialMembers) {
		id.Joined = remains.Members
	}
	return id
}

func rebuildAction(v *desired.View, h *snapshot.Host, found *state.Host) action.RebuildInventory {
	id := *h.Facts.Identity
	a := action.RebuildInventory{Reports: map[string][]string{}, Sysctls: map[string]string{}}
	req := &a.Request
	req.Identity, req.CA, req.Made = id, found.Keys[layout.CACert], component.MadeInDataFolders(h.Paths)
	// A rotation ends only when every host has its new certificates.
	if id.Rotation == nil {
		req.CertificateSerial = id.Serial
	}
	for _, c := range v.Changes(h) {
		req.Dirs, req.Certificates = append(req.Dirs, c.Dirs...), append(req.Certificates, c.Certificates...)
		for _, f := range c.Files {
			req.Files = append(req.Files, agentapi.WantedFile{Path: f.Path, File: c.Described[f.Path], Secret: f.Secret})
		}
		for _, image := range c.Images {
			req.Images = append(req.Images, image.Ref())
		}
		if c.Kernel != nil {
			maps.Copy(a.Sysctls, c.Kernel.Sysctls)
		}
		if _, installed := found.Processes[c.Name]; installed && c.Runner != nil {
			req.Runners, a.Reports[c.Name] = append(req.Runners, runnerOf(v, h, c, found)), c.Goal.Reports
		}
	}
	req.Sysctls, a.Lifetime = slices.Sorted(maps.Keys(a.Sysctls)), v.Goal.Cluster.PKI.Leaf()
	return a
}

// runnerOf is what a process was started with. For one that differs from the file, that is the
// version and the settings which decide whether its restart needs a drain.
func runnerOf(v *desired.View, h *snapshot.Host, c *desired.Change, found *state.Host) state.Runner {
	runner, p := *c.Runner, found.Processes[c.Name]
	if p.Fingerprint == c.Goal.Fingerprint {
		return runner
	}
	version := p.Artifact.Version
	if c.Name == component.Kubelet {
		version = cmp.Or(version, strings.TrimPrefix(v.Node(h).Version, "v"))
		runner.Pinned = kubeletconf.PinnedOf(clusterfile.Kubelet{Config: found.Remains.KubeletConfig, Args: found.Remains.KubeletFlags})
	}
	known := v.Upgrade.Settled.Artifacts
	if v.Upgrade.UpgradeStep != nil {
		known = slices.Concat(known, versions.StagedFor(v.Upgrade.UpgradeStep))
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
