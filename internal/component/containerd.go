package component

import (
	"maps"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Containerd names the container runtime.
const Containerd = release.Containerd

var containerdDefinition = Definition{
	Name:          Containerd,
	ShortName:     "containerd",
	RunsPods:      true,
	LenientConfig: layout.ContainerdConfig,
	settings: func(all clusterfile.Settings) clusterfile.Settings {
		return clusterfile.Settings{Runtime: clusterfile.Runtime{Patches: all.Runtime.Patches}}
	},
	render: containerd,
}

var cniDirs = []agentapi.Dir{{Path: layout.CNIConfigDir, Mode: 0o755}, {Path: layout.CNIData, Mode: 0o700, Data: true}}

// cniLinks give way to the copies that another pod network brings.
func (h Host) cniLinks() []File {
	return lists.Map(release.CNIPlugins(), func(name string) File {
		f := link(layout.CNIBin+"/"+name, StorePath(h.artifact(name)))
		f.Yields = h.Cluster.Network.CNI == networking.None
		return f
	})
}

// foreignRuntime is only watched, and given the plugins of the built-in pod network.
func foreignRuntime(h Host) Component {
	c := Component{
		Name: Containerd, Needs: h.afterPaths(System, Binaries), Staging: true, Files: []File{h.binLink(release.Ctr).live()},
		Runner: &state.Runner{Name: Containerd, Probe: state.Probe{CRI: true, Only: true}, Runtime: h.System.Runtime},
	}
	if h.hasPodNetwork() {
		c.Dirs = cniDirs
		c.Files = append(c.Files, lists.Map(h.cniLinks(), File.live)...)
	}
	return c
}

func containerd(h Host) Component {
	if h.System.Runtime.Foreign() {
		return foreignRuntime(h)
	}
	c := Component{
		Name: Containerd, Needs: h.afterPaths(System, Binaries), Staging: true,
		Dirs: append([]agentapi.Dir{
			h.dataDir(layout.ContainerdData),
			{Path: layout.ContainerdState, Mode: 0o711, Data: true},
		}, cniDirs...),
		Files: []File{
			h.binLink(release.Containerd),
			// A new shim, runc or CNI plugin needs no restart, but gets one, so that it
			// reaches the hosts through the gate and not all at once.
			h.binLink(release.ContainerdShim), h.binLink(release.Runc), h.binLink(release.Ctr).live(),
			containerdConfig(h),
		},
	}
	c.Files = slices.Concat(c.Files, h.cniLinks(), registryFiles(h))
	trust := h.trusting(clusterfile.StaticPod{})
	c.Files = append(c.Files, userFiles(trust.Files)...)
	c.runService(service{
		env:         h.proxied(trust.Env),
		description: "containerd",
		command:     []string{layout.Bin + "/containerd", "--config=" + layout.ContainerdConfig},
		notifies:    true,
		disks:       h.disks(layout.ContainerdData),
		// KillMode=process leaves the shims, and so the pods, running.
		settings: []string{"Delegate=yes", "KillMode=process", "OOMScoreAdjust=-999", "LimitNOFILE=1048576", "TasksMax=infinity"},
		health:   state.Probe{CRI: true},
	})
	c.Runner.Artifact, c.Trial = h.artifact(Containerd), containerdTrial(h)
	return c
}

// proxied adds httpProxy to containerd's environment, which no container inherits.
func (h Host) proxied(env map[string]clusterfile.Value) map[string]clusterfile.Value {
	if h.Cluster.HTTPProxy.URL == "" {
		return env
	}
	address := h.Cluster.HTTPProxy.Address()
	all := map[string]clusterfile.Value{"HTTP_PROXY": address, "HTTPS_PROXY": address, "NO_PROXY": {Text: h.Cluster.NoProxy()}}
	maps.Copy(all, env)
	return all
}

func containerdConfig(h Host) File {
	type runtime struct {
		Type    string `toml:"runtime_type"`
		Options struct {
			SystemdCgroup bool
		} `toml:"options"`
	}
	var config struct {
		Version  int      `toml:"version"`
		Root     string   `toml:"root,omitempty"`
		Disabled []string `toml:"disabled_plugins"`
		Plugins  struct {
			Images struct {
				Pinned   map[string]string `toml:"pinned_images"`
				Registry *registryConfig   `toml:"registry,omitempty"`
			} `toml:"io.containerd.cri.v1.images"`
			Runtime struct {
				RestrictOOMScore bool `toml:"restrict_oom_score_adj"`
				DisableHugeTLB   bool `toml:"disable_hugetlb_controller"`
				Containerd       struct {
					Runtimes map[string]runtime `toml:"runtimes"`
				} `toml:"containerd"`
			} `toml:"io.containerd.cri.v1.runtime"`
		} `toml:"plugins"`
	}
	runc := runtime{Type: "io.containerd.runc.v2"}
	runc.Options.SystemdCgroup = true
	config.Version = 3
	config.Disabled = []string{"io.containerd.internal.v1.opt"} // it would put /opt/containerd first on the PATH
	config.Plugins.Images.Pinned = map[string]string{"sandbox": h.artifact(release.Pause).Ref()}
	config.Plugins.Runtime.RestrictOOMScore = !h.System.CanLowerOOMScore
	config.Plugins.Runtime.DisableHugeTLB = !h.System.HugeTLB
	config.Plugins.Runtime.Containerd.Runtimes = map[string]runtime{"runc": runc}
	config.Root, config.Plugins.Images.Registry = h.Node.Paths.Moved()[layout.ContainerdData], registrySettings(h)
	document := patched(must(toml.Marshal(config)), h.Node.Runtime.Patches)
	f := file(layout.ContainerdConfig, 0o644, append([]byte("# "+managedNotice+"\n"), document...))
	registry := config.Plugins.Images.Registry
	hasLogin := registry != nil && len(registry.Configs) > 0
	if hasLogin || slices.ContainsFunc(h.Node.Runtime.Patches, func(p clusterfile.Patch) bool { return p.Secret != nil }) {
		f.Mode, f.Secret = 0o600, true
	}
	return f
}

// patched merges TOML documents over another: tables merge, and all else replaces.
func patched(document []byte, patches []clusterfile.Patch) []byte {
	if len(patches) == 0 {
		return document
	}
	type table = map[string]any // a patch may hold any of containerd's keys
	var merge func(into, from table)
	merge = func(into, from table) {
		for key, value := range from {
			here, isTable := into[key].(table)
			if there, both := value.(table); both && isTable {
				merge(here, there)
			} else {
				into[key] = value
			}
		}
	}
	merged := table{}
	for _, patch := range append([]clusterfile.Patch{{Text: string(document)}}, patches...) {
		var layer table
		must(0, toml.Unmarshal([]byte(patch.Reveal()), &layer))
		merge(merged, layer)
	}
	return must(toml.Marshal(merged))
}
