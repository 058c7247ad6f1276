package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/agent/balancer"
	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/instance"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/systemd"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

// The machine has one unit, and these static pods.
var machinePods = []string{release.Etcd, release.APIServer}

// brokenConfig makes the process that reads it fail its health check.
const brokenConfig = "broken"

func configOf(process string) string { return layout.Config + "/" + process + ".conf" }

func definitionOf(process string) string {
	if process == release.Kubelet {
		return layout.Units + "/" + process + ".service"
	}
	return layout.Manifest(process)
}

// A unit or a manifest has its fingerprint between these two.
const definitionStart, definitionEnd = "metadata: {annotations: {" + state.FingerprintAnnotation + ": ", "}}"

// liveRun is a running process, with what it read when it started.
type liveRun struct{ ID, Fingerprint, Config string }

// machine stands in for systemd, the kubelet, the runtime and the health checks of a host
// whose files are below a temporary root. It must be used in a synctest bubble.
type machine struct {
	// The methods of systemd.Manager that no restart uses are left nil.
	systemd.Manager
	t       *testing.T
	root    string
	runtime *grpc.ClientConn
	// apiDown has the balancer report that no API server is ready.
	apiDown bool
	// onStep, unless nil, is told of each change of a file or a process once it is made, and may fail it.
	// synced is nil for a process.
	onStep func(what string, synced *os.File) error
	// onReload, unless nil, is called when systemd is reloaded.
	onReload func()
	// restartUnit counts the transient unit while it runs. Like the agents, it ends with power.
	restartUnit sync.WaitGroup
	power       context.Context
	shutDown    context.CancelFunc

	mu         sync.Mutex // covers the rest, and onStep
	running    map[string]liveRun
	starts     int
	restarting bool
	// loaded is the fingerprint of the kubelet's unit as systemd last read it.
	loaded string
}

// memoryDir is a temporary folder in memory if there is such a place, since the tests write thousands of files.
func memoryDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "slipway-test-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func newMachine(t *testing.T) *machine {
	m := &machine{t: t, root: memoryDir(t), running: map[string]liveRun{}}
	m.power, m.shutDown = context.WithCancel(t.Context())
	// The interceptor answers every call, so nothing is ever dialled.
	m.runtime = hosttest.Must(grpc.NewClient("passthrough:///runtime", grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(m.answerCRI)))
	m.ok(os.Mkdir(m.root+"/run", 0o755))
	original := hostfs.Fsync
	hostfs.Fsync = func(file *os.File) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.step("sync "+strings.TrimPrefix(file.Name(), m.root), file)
	}
	t.Cleanup(func() {
		m.restartUnit.Wait()
		hostfs.Fsync = original
		m.ok(m.runtime.Close())
	})
	return m
}

func (m *machine) ok(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// newRestarter is a new process of slipway-node, which knows only what is on the disk.
func (m *machine) newRestarter() *Restarter {
	store := &inventory.Store{Root: m.root, Records: m.root + layout.Records, Spare: m.root + layout.Opt}
	processes := NewSupervisor(store, m, containerd.NewOver(m.runtime), nil)
	processes.http.via = m
	return &Restarter{processes, inventory.NewKeyring(store)}
}

// boot starts the machine as systemd would: it reads the units, runs the recovery, and starts the kubelet.
func (m *machine) boot() (recovery error) {
	m.restartUnit.Wait()
	m.power, m.shutDown = context.WithCancel(m.t.Context())
	clear(m.running)
	m.loaded = m.fingerprintOf(release.Kubelet)
	if m.hasJournal() {
		recovery = m.newRestarter().Recover(m.power)
	}
	m.launch(release.Kubelet, m.loaded)
	m.runKubelet()
	return recovery
}

func (m *machine) hasJournal() bool { return hostfs.Exists(m.root + layout.RestartJournal) }

// fingerprintOf is empty for a process without a unit or manifest.
func (m *machine) fingerprintOf(process string) string {
	return strings.TrimSuffix(strings.TrimPrefix(hostfs.ReadLine(m.root+definitionOf(process)), definitionStart), definitionEnd)
}

func (m *machine) launch(process, fingerprint string) {
	m.starts++
	m.running[process] = liveRun{fmt.Sprint(process, "/", m.starts), fingerprint, hostfs.ReadLine(m.root + configOf(process))}
}

// runKubelet makes the pods match their manifests. It does so at once, which is the worst time for a restart.
func (m *machine) runKubelet() {
	if _, up := m.running[release.Kubelet]; !up {
		return
	}
	for _, pod := range machinePods {
		if wanted := m.fingerprintOf(pod); wanted == "" {
			delete(m.running, pod)
		} else if m.running[pod].Fingerprint != wanted {
			m.launch(pod, wanted)
		}
	}
}

func (m *machine) step(what string, synced *os.File) error {
	if m.runKubelet(); m.onStep == nil {
		return nil
	}
	return m.onStep(what, synced)
}

func (m *machine) Inspect(_ context.Context, name string) instance.Run {
	m.mu.Lock()
	defer m.mu.Unlock()
	live, up := m.running[name]
	return instance.Run{Process: state.Process{Running: up || name == layout.RestartUnit && m.restarting, Fingerprint: live.Fingerprint}, ID: live.ID}
}

func (*machine) Log(_ context.Context, name string) ([]string, error) {
	return []string{"the last words of " + name}, nil
}

func (m *machine) Restart(_ context.Context, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.loaded = m.fingerprintOf(name)
	m.launch(name, m.loaded)
	return m.step("restart "+name, nil)
}

func (m *machine) Stop(_ context.Context, unit string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.running, strings.TrimSuffix(unit, ".service"))
	return m.step("stop "+unit, nil)
}

func (m *machine) Reload(context.Context) error {
	if m.onReload != nil {
		m.onReload()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.loaded = m.fingerprintOf(release.Kubelet)
	return m.step("reload systemd", nil)
}

// RunOnce runs the restart, and again after a failure until systemd's limit of starts.
func (m *machine) RunOnce(context.Context, string, ...string) error {
	const startLimit = 5
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.restarting {
		return nil
	}
	m.restarting = true
	m.restartUnit.Go(func() {
		for range startLimit {
			if m.newRestarter().Run(m.power) == nil || m.power.Err() != nil {
				break
			}
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.restarting = false
	})
	return nil
}

// RoundTrip answers the balancer's list of API servers, and each process's health check at its name.
func (m *machine) RoundTrip(req *http.Request) (*http.Response, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name, answer := path.Base(req.URL.Path), httptest.NewRecorder()
	switch live, up := m.running[name]; {
	case name == "backends" && !m.apiDown:
		hosttest.Must(fmt.Fprintf(answer, `[{"address": "127.0.0.1:6443", "state": %q}]`, balancer.Ready))
	case !up:
		return nil, errors.New("connection refused")
	case live.Config == brokenConfig:
		http.Error(answer, "its configuration is broken", http.StatusInternalServerError)
	default:
		hosttest.Must(io.WriteString(answer, "ok"))
	}
	return answer.Result(), nil
}

// answerCRI gives each pod one sandbox and one container, both with the ID of its run.
func (m *machine) answerCRI(_ context.Context, method string, request, reply any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.runKubelet()
	switch request := request.(type) {
	case *cri.ListPodSandboxRequest:
		if request.GetFilter().GetLabelSelector()[containerd.NamespaceLabel] != "" {
			reply.(*cri.ListPodSandboxResponse).Items = m.pods().Sandboxes
		}
	case *cri.ListContainersRequest:
		reply.(*cri.ListContainersResponse).Containers = m.pods().Containers
	case *cri.ContainerStatusRequest:
		reply.(*cri.ContainerStatusResponse).Status = &cri.ContainerStatus{Message: "the last words of " + path.Dir(request.GetContainerId())}
	case *cri.StopContainerRequest:
		delete(m.running, path.Dir(request.GetContainerId()))
		return m.step("stop "+path.Dir(request.GetContainerId()), nil)
	case *cri.StopPodSandboxRequest: // It has ended with its container.
	default:
		m.t.Errorf("the runtime was asked for %s", method)
	}
	return nil
}

func (m *machine) pods() (list containerd.PodList) {
	for _, pod := range machinePods {
		live, up := m.running[pod]
		if !up {
			continue
		}
		list.Sandboxes = append(list.Sandboxes, &cri.PodSandbox{
			Id: live.ID, Metadata: &cri.PodSandboxMetadata{Uid: "made-up-" + pod}, State: cri.PodSandboxState_SANDBOX_READY, Labels: map[string]string{"component": pod},
			Annotations: map[string]string{"kubernetes.io/config.source": "file", state.FingerprintAnnotation: live.Fingerprint},
		})
		list.Containers = append(list.Containers, &cri.Container{
			Id: live.ID, PodSandboxId: live.ID, Metadata: &cri.ContainerMetadata{Name: pod}, State: cri.ContainerState_CONTAINER_RUNNING, CreatedAt: time.Now().UnixNano(),
		})
	}
	return list
}
