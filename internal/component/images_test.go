package component

import (
	"path"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// officialImage is what upstream's image gives in every supported release. None
// is sure to have a shell.
type officialImage struct {
	program string
	// startsIt says that the entrypoint is the program, and not a wrapper or nothing.
	startsIt bool
	// bindsLowPorts says that the file has cap_net_bind_service=+ep, and so cannot be
	// run where that capability is dropped.
	bindsLowPorts bool
}

var officialImages = map[string]officialImage{
	Etcd:              {program: "/usr/local/bin/etcd"},
	APIServer:         {program: "/usr/local/bin/kube-apiserver", bindsLowPorts: true},
	ControllerManager: {program: "/usr/local/bin/kube-controller-manager"},
	Scheduler:         {program: "/usr/local/bin/kube-scheduler"},
	KubeProxy:         {program: "/usr/local/bin/kube-proxy"},
	CoreDNS:           {program: "/coredns", startsIt: true, bindsLowPorts: true},
}

func renderedPods(t *testing.T, s site) []corev1.PodSpec {
	var pods []corev1.PodSpec
	for _, name := range staticPods {
		pods = append(pods, decode[*corev1.Pod](t, fileAt(t, s.host("cp1"), layout.Manifest(name)).Content).Spec)
	}
	for _, addon := range ForAPI(s.api()) {
		for _, object := range addon.Objects {
			switch workload := decode[runtime.Object](t, object.JSON).(type) {
			case *appsv1.DaemonSet:
				pods = append(pods, workload.Spec.Template.Spec)
			case *appsv1.Deployment:
				pods = append(pods, workload.Spec.Template.Spec)
			}
		}
	}
	return pods
}

func TestPodsAskOnlyWhatOfficialImagesGive(t *testing.T) {
	eachSite(t, func(t *testing.T, s site) {
		pods := renderedPods(t, s)
		if len(pods) != len(officialImages) {
			t.Errorf("%d pods are rendered for %d images", len(pods), len(officialImages))
		}
		for _, pod := range pods {
			for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
				checkAgainstImage(t, pod, c, officialImages[c.Name])
			}
		}
	})
}

func checkAgainstImage(t *testing.T, pod corev1.PodSpec, c corev1.Container, image officialImage) {
	const onPath = "/usr/local/bin"
	starts := image.startsIt
	if len(c.Command) > 0 {
		starts = c.Command[0] == image.program || path.Join(onPath, c.Command[0]) == image.program
	}
	if !starts {
		t.Errorf("%s: the command %q does not start %q", c.Name, c.Command, image.program)
	}
	probes := []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe}
	if c.Lifecycle != nil || slices.ContainsFunc(probes, func(p *corev1.Probe) bool { return p != nil && p.Exec != nil }) {
		t.Errorf("%s runs a second program", c.Name)
	}
	security := c.SecurityContext
	// The images' users are root, or a name, which the kubelet cannot tell from root.
	if pod.SecurityContext != nil && pod.SecurityContext.RunAsNonRoot != nil || security != nil && security.RunAsNonRoot != nil {
		t.Errorf("%s sets runAsNonRoot", c.Name)
	}
	if image.bindsLowPorts && security != nil && security.Capabilities != nil && !slices.Contains(security.Capabilities.Add, "NET_BIND_SERVICE") {
		t.Errorf("%s changes its capabilities, and does not keep NET_BIND_SERVICE", c.Name)
	}
}
