package sim

import (
	"errors"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// machine is a host, with its line in the cluster file.
type machine struct {
	name string
	// addresses only grows. The file has the last.
	addresses []netip.Addr
	entry     entry
	// removal is how far the operator has come with slipway remove.
	removal removal

	// cut has no SSH and runs on; blocked takes no connection on etcd's peer port.
	off, cut, blocked bool

	// disk has the records and what is installed, but for files and processes.
	disk      *state.Host
	files     map[string]*content
	processes map[string]*process
	// data is the member whose log is in etcd's folder.
	data        *member
	transaction *transaction
	// podFiles is nil until the kubelet has fetched them.
	podFiles *podFiles
	// restartFailed is the result of the last restart.
	restartFailed bool

	// boots counts its boots, and rebooting says that it is off because the queue has told it to reboot.
	boots     int
	rebooting bool
	// interrupted says that its last reboot took a Node down that was Ready.
	interrupted bool
	// heard is when its kubelet last reported to the API.
	heard time.Time
	path  pathState
	// lingers says that the kubernetes Service still leads to it, although it has been removed.
	lingers bool
	// staged is restored data that waits to become etcd's.
	staged *stagedData
	// lostInventory hides the identity, and all else that only the inventory knows, from the agent.
	lostInventory bool
	// released says that it belongs to kubeadm.
	released bool
}

type removal int

const (
	notRemoved removal = iota
	removalBegun
	removalDone
)

// content is a file. It is never changed.
type content struct {
	state.File
	text, fingerprint string
	// poisonous has a flag that its process does not know.
	poisonous bool
	edited    bool
	// found says that the inventory has it as it was found, and unlisted that the inventory does not have it.
	found, unlisted bool
}

var fingerprintPattern = regexp.MustCompile(`^(?:=|: "?)([0-9a-f]+)`)

func newContent(f state.File, text string) *content {
	c := &content{File: f, text: text, poisonous: strings.Contains(text, "--"+poisonFlag)}
	for _, key := range []string{state.FingerprintVariable, state.FingerprintAnnotation} {
		if _, rest, found := strings.Cut(text, key); found {
			c.fingerprint = fingerprintPattern.FindStringSubmatch(rest)[1]
		}
	}
	return c
}

// after returns the word that follows a prefix, or "".
func (c *content) after(prefix string) string {
	_, rest, _ := strings.Cut(c.text, prefix)
	if end := strings.IndexAny(rest, " \n"); end >= 0 {
		return rest[:end]
	}
	return rest
}

// process is a unit or static pod that has been declared.
type process struct {
	runner  state.Runner
	request state.Request
	// enabled says that systemd keeps the unit running.
	enabled bool

	running, outdated, wedged bool
	// definition and config are the files as its latest run read them.
	definition, config *content
	// token is the API server's secret file, likewise.
	token          *content
	began, expires time.Time
	// keys and leaves are the key set and its own certificates, as its latest run read them.
	keys   map[string]string
	leaves []state.Credential
	// version is what it last ran, and behaves the minor that it acted as.
	version string
	behaves int
	// registered says that this run of a kubelet has had a Node, and makes no other.
	registered bool
	// doomed says that someone has deleted the pod's manifest, which the kubelet has yet to act on.
	doomed bool
	// routes are the nodes that the pod network has heard of.
	routes []string
	// direct says that this run reaches the API at the file's endpoint, and needs no balancer.
	direct bool
	// generation is the one that a kubelet's certificate shows to other hosts.
	generation int
}

var (
	units     = []string{component.Containerd, component.Balancer, component.Kubelet, component.PodNetwork}
	pods      = []string{component.Etcd, component.APIServer, component.ControllerManager, component.Scheduler}
	processes = slices.Concat(units, pods)
	// allUnits and supervised add the services that the file may have.
	allUnits   = append(slices.Clone(units), ownService, component.Listener, component.Upkeep)
	supervised = slices.Concat(allUnits, pods)

	definitions = definitionPaths()
	// certificates has the one without which a process cannot do its job.
	certificates = map[string]string{
		component.Etcd: layout.PKI + "/etcd/peer.crt", component.APIServer: layout.PKI + "/apiserver.crt", component.Kubelet: layout.KubeletClientPEM,
	}
)

const balancerConfig = layout.Config + "/balancer.json"

func definitionPaths() map[string]string {
	paths := map[string]string{}
	for _, name := range allUnits {
		paths[name] = layout.Units + "/" + name + ".service"
	}
	for _, name := range pods {
		paths[name] = layout.Manifests + "/" + name + ".yaml"
	}
	return paths
}

func (m *machine) String() string { return m.name }

func (m *machine) address() netip.Addr { return m.addresses[len(m.addresses)-1] }

func (m *machine) reachable() bool { return !m.off && !m.cut }

func (m *machine) runs(name string) bool { p := m.processes[name]; return p != nil && p.running }

func (m *machine) wipe() {
	m.disk, m.files, m.processes = state.NewHost(time.Time{}, state.System{}), map[string]*content{}, map[string]*process{}
	m.disk.Disks[layout.Records] = state.Disk{Size: 100 << 30, Free: 80 << 30}
	m.data, m.transaction, m.staged, m.lostInventory, m.released = nil, nil, nil, false, false
}

func (m *machine) stop(name string) {
	if p := m.processes[name]; p != nil {
		p.running, p.enabled, p.outdated, p.wedged = false, false, false, false
	}
}

func (m *machine) declare(r state.Runner) *process {
	p := m.processes[r.Name]
	if p == nil {
		p = &process{}
		m.processes[r.Name] = p
	}
	p.runner, p.request.Open = r, false
	return p
}

func (m *machine) powerOff() {
	m.off = true
	for _, name := range supervised {
		m.stop(name)
	}
}

func (m *machine) boot() {
	m.off, m.rebooting, m.boots = false, false, m.boots+1
	m.recoverRestart()
	for _, name := range allUnits {
		if p := m.processes[name]; p != nil {
			p.enabled = m.files[definitions[name]] != nil
		}
	}
}

// supervise is systemd and the kubelet.
func (w *world) supervise(m *machine) {
	if m.off {
		return
	}
	w.fence(m)
	for _, name := range supervised {
		p, definition := m.processes[name], m.files[definitions[name]]
		if p == nil {
			continue
		}
		wanted := p.enabled
		if p.runner.Pod {
			wanted = m.runs(component.Kubelet) && m.runs(component.Containerd)
			replaced := wanted && p.running && (definition == nil || definition.text != p.definition.text)
			if wanted && p.doomed {
				if p.doomed = false; replaced && definition == nil {
					w.faults++ // it strikes only now
				}
			}
			if replaced || name == component.Etcd && p.running && m.data.removed {
				m.stop(name)
			}
		}
		if wanted && !p.running && definition != nil {
			w.start(m, p, definition)
		}
	}
}

func (w *world) start(m *machine, p *process, definition *content) {
	name := p.runner.Name
	if definition.poisonous || !m.hasProgram(name) || name == component.Etcd && !w.startMember(m, definition) {
		return
	}
	if name == component.Kubelet {
		config := m.files[layout.KubeletConfig]
		if config == nil {
			return
		}
		w.checkDrained(m, p.config, config)
		p.config, p.registered = config, false
		_, p.generation = state.GenerationIn(m.disk.Credentials[layout.KubeletCert].Groups)
	}
	w.starts++
	w.checkSkew(m, p)
	w.loadKeys(m, p)
	p.running, p.definition, p.expires = true, definition, m.disk.Credentials[certificates[name]].NotAfter
	p.token, p.direct, p.began = m.files[tokenPath], m.goesDirect(name), w.now
}

// inspect is a process as the agent reports it.
func (w *world) inspect(m *machine, name string) state.Process {
	p := m.processes[name]
	if p == nil {
		return state.Process{}
	}
	found := state.Process{Pinned: p.runner.Pinned, Artifact: p.runner.Artifact, Inherited: p.runner.Inherited, Request: p.request}
	// Pods outlive containerd, but cannot be seen without it.
	if !p.running || p.runner.Pod && !m.runs(component.Containerd) {
		return found
	}
	found.Running, found.Healthy, found.Outdated = true, w.healthy(m, name), p.outdated
	if found.Age = w.now.Sub(p.began); p.wedged {
		found.Age += time.Hour
	}
	found.Fingerprint, found.Report = p.definition.fingerprint, p.routes
	if config := m.files[balancerConfig]; name == component.Balancer && config != nil {
		found.Report = []string{config.Digest}
	}
	return found
}

func (m *machine) makeDirs(dirs []agentapi.Dir) {
	for _, dir := range dirs {
		m.disk.Dirs[dir.Path] = true
		if dir.Owner != "" {
			m.disk.Owners[dir.Path] = dir.Owner
		}
	}
}

func (m *machine) removeFiles(paths []string) {
	for _, path := range paths {
		delete(m.files, path)
	}
}

func (m *machine) putImage(image release.Artifact) error {
	if !m.runs(component.Containerd) {
		return errNoRuntime
	}
	m.disk.Images[image.Ref()], m.disk.Imported[image.Ref()] = image.Digest, true
	return nil
}

var errNoRuntime = errors.New("containerd does not answer")

func (m *machine) requestRestart(a action.RequestRestart) error {
	if m.processes[a.Process] == nil {
		return errors.New(a.Process + " is not installed")
	}
	m.processes[a.Process].request = a.Request
	return nil
}

func (m *machine) stopUnit(name string) error {
	if m.processes[name] == nil {
		return errors.New(name + " is not installed")
	}
	m.stop(name)
	return nil
}

// retire stops processes for good.
func (m *machine) retire(names ...string) {
	for _, name := range names {
		if m.processes[name] != nil {
			delete(m.processes, name)
			m.removeFiles(layout.Definitions(name))
		}
	}
}

// facts is the agent's answer. It shares no map with the machine.
func (w *world) facts(m *machine) *state.Host {
	switch {
	case m.released:
		return w.kubeadmFacts(m)
	case m.lostInventory:
		return w.remainingFacts(m)
	}
	return w.inventoryFacts(m)
}

// inventoryFacts is the answer of an agent that has its inventory.
func (w *world) inventoryFacts(m *machine) *state.Host {
	h := *m.disk
	h.Now, h.EtcdData, h.BootID = w.now, m.data != nil, m.bootID()
	if m.staged != nil {
		h.Staged = m.staged.source
	}
	h.System = state.System{Hostname: m.name, MachineID: m.name, Arch: arch, OS: "debian", Addresses: m.addresses, Systemd: true, CgroupV2: true, ResolvConf: "/etc/resolv.conf"}
	h.Dirs, h.Credentials, h.Binaries = maps.Clone(h.Dirs), maps.Clone(h.Credentials), maps.Clone(h.Binaries)
	h.Keys, h.Images, h.Sysctls = maps.Clone(h.Keys), maps.Clone(h.Images), maps.Clone(h.Sysctls)
	h.Snapshots, h.Imported, h.Owners = maps.Clone(h.Snapshots), maps.Clone(h.Imported), maps.Clone(h.Owners)
	h.Files, h.Edited, h.Processes = make(map[string]state.File, len(m.files)), map[string]bool{}, make(map[string]state.Process, len(m.processes))
	for path, c := range m.files {
		if c.unlisted {
			continue
		}
		if h.Files[path] = c.File; c.edited && !c.found {
			h.Edited[path] = true
		}
	}
	for name := range m.processes {
		h.Processes[name] = w.inspect(m, name)
	}
	if !m.runs(component.Containerd) {
		clear(h.Images)
	}
	if h.Keys[layout.CACert] != "" {
		h.CA = "the CA's certificate"
	}
	if m.transaction != nil {
		for _, target := range m.transaction.next.targets {
			h.Restarting = append(h.Restarting, target.Runner.Name)
		}
	}
	return &h
}
