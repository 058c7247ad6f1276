package sim

import (
	"net/netip"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// The file may have one service, which runs from an image that hosts pull.
const (
	serviceName       = "agent"
	serviceRepository = "registry.example/agent:"
	ownService        = layout.OwnServicePrefix + serviceName
)

func serviceImage(tag int) string { return serviceRepository + strconv.Itoa(tag) }

// pathState says whether a machine's pods reach Services.
type pathState int

const (
	pathWorks pathState = iota
	// pathSlow works once somebody has waited for it.
	pathSlow
	// pathBroken is a fault of the network.
	pathBroken
)

// workloadStory is about what users run: a service of their own, and pods that must reach Services.
func (w *world) workloadStory() {
	for _, tag := range []int{1, pick(w, 0, 0, 2)} {
		w.file.service = tag
		w.tell("+ the service has the tag %d", tag)
		if w.oneIn(2) {
			w.strike(w.breakPath, pick(w, w.machines...))
		}
		w.chapter()
	}
}

func (w *world) breakPath(m *machine) {
	m.path = pick(w, pathSlow, pathBroken)
	w.tell("! pods on %s do not reach Services, for good: %v", m, m.path == pathBroken)
}

var serviceAddress = netip.MustParseAddr("10.96.0.1")

// tryPaths adds the paths that do not work to an observation of all hosts.
func (w *world) tryPaths(seen state.Cluster) {
	for addr, fact := range seen.Hosts {
		if m, h := w.at(addr), fact.Get(); h != nil && m.path != pathWorks && m.runs(component.Kubelet) {
			h.DataPath = &state.DataPath{Paths: []state.Path{{Kind: state.ToService, To: serviceAddress, Problem: "no answer"}}}
		}
	}
}

func (r *run) awaitPaths(until action.Carrying) error {
	for _, m := range r.machines {
		switch _, awaited := until.Paths[m.name]; {
		case !awaited:
		case !r.connected[m]:
			return errNoConnection
		case m.path == pathBroken:
			return errNotYet
		default:
			m.path = pathWorks
		}
	}
	return nil
}

func (r *run) pullImage(m *machine, ref string) error {
	if !m.runs(component.Containerd) {
		return errNoRuntime
	}
	if err := r.mayFail(16, "the registry does not answer"); err != nil {
		return err
	}
	m.disk.Images[ref] = "pulled"
	return nil
}

func (m *machine) hasServiceImage() bool {
	return m.disk.Images[serviceRepository+m.files[definitions[ownService]].after(serviceRepository)] != ""
}

// serviceLacks holds a machine's service to the file.
func (w *world) serviceLacks(m *machine) string {
	switch {
	case w.file.service == 0 && m.processes[ownService] != nil:
		return "it still has the service"
	case w.file.service > 0 && (!m.runs(ownService) || !strings.Contains(m.processes[ownService].definition.text, serviceImage(w.file.service))):
		return "it does not run the file's service"
	}
	return ""
}
