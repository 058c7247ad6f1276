package process

import (
	"context"
	"errors"
	"testing"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/instance"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/systemd"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

func TestOnlyRunsSinceTheStartCountAsCrashes(t *testing.T) {
	began := time.Unix(1000, 0)
	run := func(attempt uint32, seconds time.Duration, s cri.ContainerState) *cri.Container {
		return &cri.Container{PodSandboxId: "pod", Metadata: &cri.ContainerMetadata{Name: "etcd", Attempt: attempt}, CreatedAt: began.Add(seconds * time.Second).UnixNano(), State: s}
	}
	const exited, created = cri.ContainerState_CONTAINER_EXITED, cri.ContainerState_CONTAINER_CREATED
	for want, containers := range [][]*cri.Container{
		{run(1, -60, exited), run(2, 1, created)},
		{run(1, -60, exited), run(2, 1, exited)},
		{run(2, 1, exited), run(3, 2, exited)},
	} {
		found := containerd.PodList{Containers: containers, Sandboxes: []*cri.PodSandbox{{
			Id: "pod", Metadata: &cri.PodSandboxMetadata{Name: "etcd-cp1", Namespace: "kube-system"},
			Labels: map[string]string{"component": "etcd"}, Annotations: map[string]string{"kubernetes.io/config.source": "file", state.FingerprintAnnotation: "f"},
		}}}.Static("etcd")
		if got := found.Ended - found.EndedBefore(began); got != want || found.Fingerprint != "f" {
			t.Errorf("%d crashes of %+v, want %d", got, found, want)
		}
	}
}

// steadyUnits have all run for an hour.
type steadyUnits struct{ systemd.Manager }

func (steadyUnits) Inspect(context.Context, string) instance.Run {
	return instance.Run{Process: state.Process{Running: true}, ID: "1"}
}

func (steadyUnits) Age(context.Context, string) time.Duration { return time.Hour }

func TestARuntimeThatIsDownMakesNoOtherUnitUnhealthy(t *testing.T) {
	s, down := &Supervisor{units: steadyUnits{}}, containerd.PodList{Err: errors.New("connection refused")}
	for _, r := range []state.Runner{{Name: "containerd", Probe: state.Probe{CRI: true}}, {Name: "slipway-upkeep"}} {
		if found, err := s.inspect(t.Context(), inventory.ProcessEntry{Runner: r}, down); found.Healthy == r.Probe.CRI {
			t.Errorf("%s is healthy: %v (%v)", r.Name, found.Healthy, err)
		}
	}
}
