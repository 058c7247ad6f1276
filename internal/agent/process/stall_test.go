package process

import (
	"errors"
	"testing"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/instance"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// etcdRun is a sandbox of etcd, with a container unless that is nil.
type etcdRun struct {
	fingerprint string
	ready       bool
	container   *cri.ContainerState
}

func etcdPods(runs ...etcdRun) containerd.PodList {
	var l containerd.PodList
	for i, run := range runs {
		id, created := string(rune('1'+i)), int64(i+1)
		sandbox := &cri.PodSandbox{
			Id: "s" + id, CreatedAt: created, State: cri.PodSandboxState_SANDBOX_NOTREADY, Labels: map[string]string{"component": "etcd"},
			Annotations: map[string]string{"kubernetes.io/config.source": "file", state.FingerprintAnnotation: run.fingerprint},
		}
		if run.ready {
			sandbox.State = cri.PodSandboxState_SANDBOX_READY
		}
		l.Sandboxes = append(l.Sandboxes, sandbox)
		if run.container != nil {
			l.Containers = append(l.Containers, &cri.Container{
				Id: "c" + id, PodSandboxId: sandbox.GetId(), CreatedAt: created, State: *run.container, Metadata: &cri.ContainerMetadata{Name: "etcd"},
			})
		}
	}
	return l
}

func TestDueStep(t *testing.T) {
	running, exited := new(cri.ContainerState_CONTAINER_RUNNING), new(cri.ContainerState_CONTAINER_EXITED)
	for name, tc := range map[string]struct {
		pods     containerd.PodList
		optional bool
		want     dueStep
	}{
		"the old pod has not run since the boot": {pods: etcdPods(etcdRun{"old", false, exited}), want: dueStep{"c1", startLimit}},
		"the old pod never ran":                  {want: dueStep{"", startLimit}},
		"the old sandbox is left":                {pods: etcdPods(etcdRun{"old", true, exited}), want: dueStep{"s1", sandboxLimit}},
		"the old sandbox is empty":               {pods: etcdPods(etcdRun{"old", true, nil}), want: dueStep{"s1", sandboxLimit}},
		"the old pod still runs":                 {pods: etcdPods(etcdRun{"old", true, running}), want: dueStep{"c1", stopTimeout}},
		"it runs beside the new one": {
			pods: etcdPods(etcdRun{"old", true, running}, etcdRun{"new", true, exited}), want: dueStep{"c1", stopTimeout},
		},
		"a back-off, or a hand edit that was undone": {pods: etcdPods(etcdRun{"new", true, exited}), want: dueStep{"c1", startLimit}},
		"the new pod runs":                           {pods: etcdPods(etcdRun{"old", false, exited}, etcdRun{"new", true, running})},
		"its image is being pulled":                  {pods: etcdPods(etcdRun{"old", false, exited}, etcdRun{"new", true, nil})},
		"the runtime is down":                        {pods: containerd.PodList{Err: errors.New("no socket")}},
		"an optional pod has crashed":                {pods: etcdPods(etcdRun{"new", true, exited}), optional: true},
		"an optional pod is not replaced":            {pods: etcdPods(etcdRun{"old", true, exited}), optional: true, want: dueStep{"s1", sandboxLimit}},
	} {
		if got := dueStepOf(tc.pods, wantedPod{name: "etcd", fingerprint: "new", optional: tc.optional}); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestStall(t *testing.T) {
	type look struct {
		second  int64
		step    dueStep
		kubelet instance.Run
		want    bool
	}
	start, other := dueStep{"c1", 30 * time.Second}, dueStep{"c2", 30 * time.Second}
	up := state.Process{Running: true}
	first, second, down := instance.Run{Process: up, ID: "1"}, instance.Run{Process: up, ID: "2"}, instance.Run{ID: "1"}
	for name, looks := range map[string][]look{
		"once, at the limit":          {{0, start, first, false}, {29, start, first, false}, {30, start, first, true}, {99, start, first, false}},
		"progress begins the wait":    {{0, start, first, false}, {30, other, first, false}, {60, other, first, true}},
		"so does a new kubelet":       {{0, start, first, false}, {30, start, second, false}, {60, start, second, true}},
		"a stopped one is left alone": {{0, start, down, false}, {99, start, down, false}},
		"and one that owes nothing":   {{0, dueStep{}, first, false}, {99, dueStep{}, first, false}},
	} {
		var s stall
		for _, l := range looks {
			if got := s.seen(time.Unix(l.second, 0), 1, l.step, l.kubelet); got != l.want {
				t.Errorf("%s: got %v after %d seconds", name, got, l.second)
			}
		}
	}
}

func TestAStarvedKubeletIsGivenLonger(t *testing.T) {
	step, kubelet := dueStep{"c1", 30 * time.Second}, instance.Run{Process: state.Process{Running: true}, ID: "1"}
	var s stall
	for _, l := range []struct {
		second   int64
		slowdown float64
		want     bool
	}{{0, 10, false}, {200, 10, false}, {209, 1, false}, {210, 1, true}} {
		if got := s.seen(time.Unix(l.second, 0), l.slowdown, step, kubelet); got != l.want {
			t.Errorf("got %v after %d seconds", got, l.second)
		}
	}
}
