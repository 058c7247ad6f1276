package sim

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// endpoint is an outside balancer that leads to every API server.
const endpoint = "lb.example:6443"

const podNetworkConfig = layout.Config + "/pod-network.json"

func withEndpoint(f *file) {
	withAddon(f)
	f.endpoint = true
}

// kubeadmStory releases the cluster, and adopts it again. Both take only a cluster that is whole and healthy, and
// nothing of Slipway repairs a host of kubeadm's, so only power and networks fail meanwhile.
func (w *world) kubeadmStory() {
	old, keys := w.etcd, w.newestKeys().Digests
	w.onlyOutages = true
	if !w.calm() {
		w.converge()
	}
	w.write()
	w.insist("release", func(c *command) {
		c.errand = &errand{
			settle: func(r *run) planner.Operation {
				r.goal = r.recordedGoal()
				return catalog.ForRelease()
			},
			check: (*run).checkReleased,
		}
	})
	if w.oneIn(3) {
		w.strike(w.powerCycle, pick(w, w.machines...))
	}
	if w.oneIn(3) {
		w.tell("> apply")
		if w.perform(&command{options: permissive()}) == nil {
			w.breach(ErrOneCluster, "an apply takes kubeadm's hosts without --adopt")
		}
	}
	w.insist("apply --adopt", func(c *command) { c.options.Adopt = true })
	for _, m := range w.machines {
		if m.released || slices.ContainsFunc(slices.Collect(maps.Values(m.processes)), func(p *process) bool { return p.runner.Inherited }) {
			w.breach(ErrTruth, "%s still runs something of kubeadm's", m)
		}
	}
	if w.etcd != old || !maps.Equal(w.newestKeys().Digests, keys) {
		w.breach(ErrOneCluster, "the cluster has other data or keys than before")
	}
	w.onlyOutages = false
	w.maybeChapter(4)
}

// insist gives a command with kills and trouble, and then twice without if it must.
func (w *world) insist(what string, shape func(*command)) {
	c := w.newCommand()
	var err error
	for range 3 {
		shape(c)
		w.tell("> %s, outage allowed: %v", what, c.options.Allow.Outage)
		err = w.perform(c)
		if w.heal(); err == nil {
			return
		}
		c = &command{options: permissive()}
	}
	w.breach(ErrConvergence, "%s does not end: %v", what, err)
}

func (r *run) checkReleased() {
	for _, m := range r.machines {
		switch {
		case !m.released || m.runs(component.Balancer):
			r.breach(ErrTruth, "%s is still Slipway's", m)
		case !r.isUp(m) || !m.processes[component.PodNetwork].direct:
			r.breach(ErrTruth, "%s cannot do without its balancer", m)
		}
	}
	for _, a := range r.file.addons {
		if r.api.hasRecordOf(a.name) || !r.api.addons[a.name].ready() {
			r.breach(ErrTruth, "the add-on %s is gone, or is still on record", a.name)
		}
	}
}

// goesDirect says that a process would reach the API at the endpoint if it started now.
func (m *machine) goesDirect(name string) bool {
	var config *content
	switch name {
	case component.Kubelet:
		config = m.files[layout.KubeletKubeconfig]
	case component.PodNetwork:
		config = m.files[podNetworkConfig]
	}
	return config != nil && strings.Contains(config.text, endpoint)
}

// letGo leaves the machine with the inventory that a claim would find, which only kubeadmFacts shows until then.
func (m *machine) letGo(a action.LetGo) error {
	disk := m.disk
	if disk.Identity == nil || !disk.Identity.Releasing {
		return errors.New("this host has not been prepared for its release")
	}
	delete(m.processes, a.Unit)
	m.removeFiles(a.Paths)
	disk.Identity, disk.Applied, disk.Membership, disk.Upgrade, disk.Queue, m.released = nil, nil, nil, nil, nil, true
	clear(disk.Snapshots)
	disk.Scheduled = nil
	m.forgetInventory(func(path string) bool {
		ofUnit := strings.HasPrefix(path, layout.Units+"/") && strings.HasSuffix(path, ".service")
		return m.isFoundByPath(path) || ofUnit || m.files[path].Link != "" || path == podNetworkConfig || path == layout.ContainerdConfig
	})
	for _, p := range m.processes {
		p.runner.Inherited, p.runner.Pinned, p.runner.Artifact = true, nil, release.Artifact{Version: p.runner.Artifact.Version}
	}
	return nil
}

func (w *world) kubeadmFacts(m *machine) *state.Host {
	claimed := w.inventoryFacts(m)
	claimed.Authorities = map[state.CA][]state.Authority{state.ClusterCA: {{Digest: m.disk.Keys[layout.CACert], NotAfter: w.now.AddDate(9, 0, 0)}}}
	found := &state.Kubeadm{Claimed: claimed, Node: m.name, Pods: map[string]json.RawMessage{}, Encrypts: m.data != nil && !w.file.plaintext}
	found.KubeletConfig, found.KubeletFlags = m.kubeletSettings()
	for _, name := range pods {
		if manifest := m.files[definitions[name]]; manifest != nil {
			found.Pods[name] = must(yaml.YAMLToJSON([]byte(manifest.text)))
		}
	}
	h := state.NewHost(w.now, claimed.System)
	h.Kubeadm, h.Foreign, h.EtcdData, h.BootID, h.Binaries = found, []string{layout.CACert}, claimed.EtcdData, claimed.BootID, maps.Clone(claimed.Binaries)
	return h
}

// kubeletSettings reads the kubelet's configuration, and of its flags the one that stories edit.
func (m *machine) kubeletSettings() (config json.RawMessage, flags map[string][]string) {
	if c := m.files[layout.KubeletConfig]; c != nil {
		config = must(yaml.YAMLToJSON([]byte(c.text)))
	}
	if unit := m.files[definitions[component.Kubelet]]; unit != nil && unit.after("--"+tunedFlag+"=") != "" {
		flags = map[string][]string{tunedFlag: {unit.after("--" + tunedFlag + "=")}}
	}
	return config, flags
}

func (m *machine) claim(a action.Claim) error {
	if !m.released {
		return errors.New("this host is not kubeadm's")
	}
	kubelet := &m.processes[component.Kubelet].runner
	kubelet.Artifact.Version, kubelet.Pinned = a.KubeletVersion, a.Pinned
	m.disk.Identity, m.released = &a.Identity, false
	return nil
}
