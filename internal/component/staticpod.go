package component

import (
	"cmp"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/distro"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// staticPod is a control-plane process that the kubelet keeps running. It asks
// of its image only what upstream's provide: the program on the PATH.
type staticPod struct {
	user clusterfile.StaticPod
	args clusterfile.Args
	// undiffed are flags that are no reason for a restart when they differ.
	undiffed    flags
	annotations map[string]string
	mounts      []mount
	cpu, memory string
	// server is the scheme, host and port of its health checks.
	server string
	// onlyHealthz says that it answers at /healthz in place of /livez and /readyz, and so gets no readiness probe.
	onlyHealthz bool
}

func (p staticPod) healthURLs() (live, ready string) {
	if p.onlyHealthz {
		return p.server + "/healthz", p.server + "/healthz"
	}
	return p.server + "/livez", p.server + "/readyz"
}

type mount struct {
	clusterfile.Mount
	kind corev1.HostPathType
}

func dirMount(name, path string, readOnly bool) mount {
	return mount{clusterfile.Mount{Name: name, HostPath: path, MountPath: path, ReadOnly: readOnly}, corev1.HostPathDirectoryOrCreate}
}

func fileMount(name, path string) mount {
	return mount{clusterfile.Mount{Name: name, HostPath: path, MountPath: path, ReadOnly: true}, corev1.HostPathFile}
}

// userMounts are a user's files and mounts. Their volumes get a prefix, so that
// no name can clash with Slipway's.
func userMounts(user clusterfile.StaticPod) []mount {
	var mounts []mount
	for _, f := range user.Files {
		mounts = append(mounts, fileMount(volumeName("file-", f.Name), f.Path))
	}
	for _, m := range user.Mounts {
		m.Name = volumeName("extra-", m.Name)
		mounts = append(mounts, mount{m, corev1.HostPathUnset})
	}
	return mounts
}

func volumeName(prefix, name string) string {
	const limit = 63
	if len(prefix+name) > limit || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return prefix + encode.ShortDigest(name)
	}
	return prefix + name
}

// probeHost is where a server that binds to the given address can be reached
// under a name that its certificate has.
func probeHost(bind string) netip.Addr {
	if addr, err := netip.ParseAddr(bind); err == nil && !addr.IsUnspecified() {
		return addr
	}
	return loopback
}

// emulating adds the flag that makes a new binary behave as an older minor.
func (h Host) emulating(f flags) flags {
	if h.Emulate != 0 {
		f["emulated-version"] = "1." + strconv.Itoa(h.Emulate)
	}
	return f
}

// runPod makes p the component's process. Call it last: the fingerprint covers
// the files and certificates that the component has by then.
func (c *Component) runPod(h Host, p staticPod) {
	c.Needs = append(c.Needs, Kubelet)
	c.Files = append(c.Files, userFiles(p.user.Files)...)
	c.label(p.user.Mounts)
	pod, image := p.pod(h, c.Name), h.artifact(c.Name)
	c.Goal.Fingerprint = c.fingerprint(encode.JSON(pod), []byte(image.Digest))
	pod.Annotations[state.FingerprintAnnotation] = c.Goal.Fingerprint
	if p.undiffed != nil {
		pod.Spec.Containers[0].Command = lists.Map(commandLine(c.Name, p.undiffed.with(p.args)), literal)
	}
	_, ready := p.healthURLs()
	c.Runner = &state.Runner{Name: c.Name, Pod: true, Probe: state.Probe{URL: ready}, Artifact: image}
	c.Trial, c.Args, c.mounts = p.trial(c.Name, image), p.args, p.allMounts()
	c.FlagFiles = flagFiles(p.user.Args, readFlag, c.mounts, p.user.Image != "")
	manifest := file(layout.Manifest(c.Name), 0o600, encode.YAML(pod))
	manifest.Secret = hasSecret(p.user.Env)
	c.Files = append(c.Files, manifest)
}

func (c *Component) label(mounts []clusterfile.Mount) {
	for _, m := range mounts {
		if context := m.SELinuxLabel; context != "" {
			if context == "shared" {
				context = distro.SharedLabel
			}
			c.Labels = append(c.Labels, agentapi.Label{Path: m.HostPath, Context: context})
		}
	}
}

// allMounts has the user's in place of Slipway's at the same path.
func (p staticPod) allMounts() []mount {
	extra := userMounts(p.user)
	own := slices.DeleteFunc(slices.Clone(p.mounts), func(m mount) bool {
		return slices.ContainsFunc(extra, func(e mount) bool { return e.MountPath == m.MountPath })
	})
	return append(own, extra...)
}

// pod is what the fingerprint covers: it has an empty one, and no undiffed flags.
func (p staticPod) pod(h Host, name string) corev1.Pod {
	live, ready := p.healthURLs()
	container := corev1.Container{
		Name:            name,
		Image:           cmp.Or(p.user.Image, h.artifact(name).Ref()),
		ImagePullPolicy: corev1.PullIfNotPresent,
		Command:         lists.Map(commandLine(name, p.args), literal),
		Resources:       requests(p.cpu, p.memory),
		StartupProbe:    httpProbe(live, 1, 240),
		LivenessProbe:   httpProbe(live, 10, 8),
	}
	if !p.onlyHealthz {
		container.ReadinessProbe = httpProbe(ready, 1, 3)
	}
	for _, key := range slices.Sorted(maps.Keys(p.user.Env)) {
		container.Env = append(container.Env, corev1.EnvVar{Name: key, Value: literal(p.user.Env[key].Reveal())})
	}
	var volumes []corev1.Volume
	for _, m := range p.allMounts() {
		volumeMount := corev1.VolumeMount{Name: m.Name, MountPath: m.MountPath, ReadOnly: m.ReadOnly}
		if m.Propagation != "" {
			volumeMount.MountPropagation = new(corev1.MountPropagationMode(m.Propagation))
		}
		if m.Propagation == string(corev1.MountPropagationBidirectional) {
			container.SecurityContext = &corev1.SecurityContext{Privileged: new(true)} // the kubelet insists
		}
		container.VolumeMounts = append(container.VolumeMounts, volumeMount)
		if h.Node.Components.Kubelet.Image != "" {
			m.kind = corev1.HostPathUnset // a kubelet in a container cannot check what is at the path
		}
		volumes = append(volumes, hostVolume(m.Name, m.HostPath, m.kind))
	}
	annotations := map[string]string{state.FingerprintAnnotation: ""}
	maps.Copy(annotations, p.annotations)
	if reloads := h.Keys.Reloads[name]; reloads > 0 {
		annotations[reloadsAnnotation] = strconv.Itoa(reloads)
	}
	return corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: metav1.NamespaceSystem, Annotations: annotations,
			Labels: map[string]string{"component": name, "tier": "control-plane"},
		},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{container}, Volumes: volumes, HostNetwork: true,
			PriorityClassName: "system-node-critical", Priority: new(int32(2000001000)),
			SecurityContext: &corev1.PodSecurityContext{
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		},
	}
}

// literal keeps the kubelet from expanding $(NAME) in a word.
func literal(word string) string { return strings.ReplaceAll(word, "$", "$$") }

func requests(cpu, memory string) corev1.ResourceRequirements {
	list := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	if memory != "" {
		list[corev1.ResourceMemory] = resource.MustParse(memory)
	}
	return corev1.ResourceRequirements{Requests: list}
}

func hostVolume(name, path string, kind corev1.HostPathType) corev1.Volume {
	source := &corev1.HostPathVolumeSource{Path: path}
	if kind != corev1.HostPathUnset {
		source.Type = &kind
	}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: source}}
}

// httpProbe takes a URL that this package built; without a host it probes the pod.
func httpProbe(target string, period, failures int32) *corev1.Probe {
	u := must(url.Parse(target))
	return &corev1.Probe{
		ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{
			Scheme: corev1.URIScheme(strings.ToUpper(u.Scheme)), Host: u.Hostname(),
			Port: intstr.FromInt(must(strconv.Atoi(u.Port()))), Path: u.Path,
		}},
		PeriodSeconds: period, FailureThreshold: failures, TimeoutSeconds: 15,
	}
}
