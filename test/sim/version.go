package sim

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// Every cluster starts at the first release, whose etcd is too old to leave its
// minor without the second's.
var (
	releases     = []release.Version{{Major: 1, Minor: 33, Patch: 1}, {Major: 1, Minor: 33, Patch: 2}, {Major: 1, Minor: 34}, {Major: 1, Minor: 35}}
	etcdVersions = []string{"3.5.21", "3.5.32", "3.6.11", "3.7.0"}
	allBundles   = bundles()
)

func bundles() release.Catalog {
	all := release.Catalog{}
	for i, version := range releases {
		var set release.Set
		for _, name := range append(release.Binaries(), release.Images()...) {
			a := release.Artifact{Kind: release.Image, Name: name, Version: "2.2.0", Arch: arch}
			if name == release.Etcd {
				a.Version = etcdVersions[i]
			} else if strings.HasPrefix(name, "kube") {
				a.Version = version.String()[1:]
			}
			if a.Digest = state.Digest([]byte(name + a.Version)); slices.Contains(release.Binaries(), name) {
				a.Kind, a.Size = release.Binary, 1000
			}
			set = append(set, a)
		}
		all[version] = set.With(nil)
	}
	return all
}

// installed reads a process's version from the files that it would start with.
// behaves is the minor that it acts as.
func (m *machine) installed(name string) (version string, behaves int) {
	if link := m.files[layout.Bin+"/kubelet"]; name == component.Kubelet && link != nil {
		version = strings.Split(link.Link, "-")[1]
	} else if definition := m.files[definitions[name]]; slices.Contains(pods, name) && definition != nil {
		version = strings.TrimSuffix(strings.TrimPrefix(definition.after("/"+name+":"), "v"), "-0")
		behaves = release.MinorOf(definition.after("--emulated-version="))
	}
	if behaves == 0 {
		behaves = release.MinorOf(version)
	}
	return version, behaves
}

// checkSkew is told of each start of a process, before its version is noted.
func (w *world) checkSkew(m *machine, p *process) {
	name := p.runner.Name
	version, minor := m.installed(name)
	was, wasMinor := p.version, p.behaves
	p.version, p.behaves = version, minor
	breach := func(format string, args ...any) {
		w.breach(ErrSkew, "%s %s on %s: %s", name, version, m, fmt.Sprintf(format, args...))
	}
	// The API server of a member that was removed while it was off starts again at its boot, and can never serve.
	isStray := name == component.APIServer && m.data != nil && m.data.removed
	counts := func(o *machine) bool {
		return !isStray && o.runs(component.APIServer) && o.data != nil && !o.data.removed
	}
	for _, other := range w.all(counts) {
		api := other.processes[component.APIServer].behaves
		if name == component.APIServer && max(api-minor, minor-api) > 1 || name == component.Kubelet && minor > api && m.kubeletReaches(other) {
			breach("the API server on %s behaves as 1.%d", other, api)
		}
	}
	switch name {
	case component.APIServer:
		w.unemulated = max(w.unemulated, minor)
		if minor > releases[0].Minor && w.any(func(o *machine) bool { return o.disk.Upgrade != nil && o.disk.Upgrade.OldestRollback >= minor }) == nil {
			breach("no host has that floor on record")
		}
	case component.Kubelet:
		if node := w.api.nodes[m.name]; was != "" && wasMinor != minor && node != nil && !node.Drained {
			w.breach(ErrDrain, "the kubelet's minor changes under the pods of %s", m)
		}
	case component.Etcd:
		if minor < w.etcdMinor || was != "" && minor > wasMinor && (minor > wasMinor+1 || was == etcdVersions[0]) {
			breach("it ran %q, and the cluster's version is 3.%d", was, w.etcdMinor)
		}
		if w.any(func(o *machine) bool {
			other := o.processes[name]
			return o.data != nil && !o.data.removed && (other == nil || other.behaves < minor)
		}) == nil && w.etcd != nil && len(w.etcd.members) == len(w.all(func(o *machine) bool { return o.data != nil && !o.data.removed })) {
			w.etcdMinor = minor
		}
	}
}

// upgradeProxy holds the new kube-proxy to the skew rule, and to a drained node that has its image.
func (r *run) upgradeProxy(a action.UpgradeProxy) error {
	m := r.any(func(m *machine) bool { return m.name == a.Node })
	var set appsv1.DaemonSet
	if err := json.Unmarshal(a.DaemonSet.JSON, &set); err != nil {
		return err
	}
	image := set.Spec.Template.Spec.Containers[0].Image
	_, version, _ := strings.Cut(image, ":v")
	isOlder := func(o *machine) bool {
		return r.servesAPI(o) && o.processes[component.APIServer].behaves < release.MinorOf(version)
	}
	if older := r.any(isOlder); older != nil {
		r.breach(ErrSkew, "%s on %s is newer than the API server on %s", image, m, older)
	}
	if m.disk.Images[image] == "" {
		r.breach(ErrSkew, "%s is to run %s, which it lacks", m, image)
	}
	if set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType || !r.api.nodes[a.Node].Drained {
		r.breach(ErrDrain, "kube-proxy is replaced under pods, in the step of %s", m)
	}
	return r.api.apply(a.DaemonSet)
}

// kubeletReaches says that a host's kubelet may be led to the API server of another.
func (m *machine) kubeletReaches(server *machine) bool {
	config := m.files[balancerConfig]
	isBackend := func(addr netip.Addr) bool { return strings.Contains(config.text, addr.String()+":") }
	return m.goesDirect(component.Kubelet) || config != nil && slices.ContainsFunc(server.addresses, isBackend)
}

// checkAhead keeps a running kubelet from older API servers, while one of its own minor serves.
func (w *world) checkAhead(m *machine, servers []*machine) {
	kubelet := m.processes[component.Kubelet]
	fits := func(server *machine) bool { return server.processes[component.APIServer].behaves == kubelet.behaves }
	if !m.runs(component.Kubelet) || !slices.ContainsFunc(servers, fits) {
		return
	}
	for _, other := range servers {
		if older := other.processes[component.APIServer].behaves < kubelet.behaves; older && m.kubeletReaches(other) {
			w.breach(ErrSkew, "kubelet %s on %s reaches the older API server on %s", kubelet.version, m, other)
		}
	}
}

// versionLacks holds a process to the file's Kubernetes version.
func (r *run) versionLacks(m *machine, name string) string {
	p, want := m.processes[name], releases[r.file.release]
	switch {
	case name == component.Etcd || p.version == "" || r.restart != nil:
	case r.file.hold && name == component.Kubelet && p.behaves == r.unemulated:
	case p.version != want.String()[1:] || !r.file.hold && p.behaves != want.Minor:
		return name + " runs " + p.version
	}
	return ""
}

func (m *machine) prune(unused action.Prune) {
	maps.DeleteFunc(m.disk.Binaries, func(path string, _ int64) bool { return slices.Contains(unused.Binaries, path) })
	maps.DeleteFunc(m.disk.Images, func(ref, _ string) bool { return slices.Contains(unused.Images, ref) })
	maps.DeleteFunc(m.disk.Imported, func(ref string, _ bool) bool { return slices.Contains(unused.Images, ref) })
	m.disk.Scheduled = slices.DeleteFunc(slices.Clone(m.disk.Scheduled), func(s state.ScheduledSnapshot) bool { return slices.Contains(unused.Snapshots, s.Name) })
	maps.DeleteFunc(m.disk.Snapshots, func(name string, _ time.Time) bool { return slices.Contains(unused.Snapshots, name) })
}

// hasProgram says whether the host has the bytes that a process would start from.
func (m *machine) hasProgram(name string) bool {
	if name == ownService {
		return m.hasServiceImage()
	}
	if name == component.Upkeep {
		return m.disk.Binaries[m.files[definitions[name]].after("ExecStart=")] > 0
	}
	if link := m.files[layout.Bin+"/"+name]; link != nil {
		return m.disk.Binaries[link.Link] > 0
	}
	return !slices.Contains(pods, name) || m.disk.Images[m.files[definitions[name]].after("image: ")] != ""
}

// settleVersion is the operator taking back a version that is refused for good.
func (w *world) settleVersion() {
	w.file.hold = false
	for _, m := range w.machines {
		for c := m.disk.Upgrade; c != nil && releases[w.file.release].Minor < c.OldestRollback; {
			w.file.release++
		}
	}
}

// applyRecordedRelease is the operator setting the versions back for one apply, which repairs what stands in the way of their change.
func (w *world) applyRecordedRelease() {
	wanted := w.file.release
	w.file.release = w.recordedRelease()
	w.tell("> apply %s", releases[w.file.release])
	_ = w.perform(&command{options: permissive()}) // The next command shows what is left.
	w.file.release = wanted
}

// recordedRelease is the one that the cluster runs, or is on its way to.
func (w *world) recordedRelease() int {
	var newest *state.Upgrade
	for _, m := range w.machines {
		if u := m.disk.Upgrade; u != nil && (newest == nil || u.Serial > newest.Serial) {
			newest = u
		}
	}
	switch {
	case newest == nil:
		return w.file.release
	case newest.UpgradeStep != nil:
		return slices.Index(releases, newest.UpgradeStep.Kubernetes)
	}
	return slices.Index(releases, newest.Settled.Kubernetes)
}
