package component

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// OwnFiles names the files that the user puts on hosts.
const OwnFiles = "own-files"

var ownFilesDefinition = Definition{Name: OwnFiles, wanted: Host.hasOwnFiles, render: ownFiles}

var (
	ownServicesDefinition = Definition{Optional: true, renderEach: ownServices}
	ownPodsDefinition     = Definition{Optional: true, renderEach: ownPods}
)

// IsOwn says whether a process is a service or static pod of the user's.
func IsOwn(process string) bool {
	return strings.HasPrefix(process, layout.OwnServicePrefix) || strings.HasPrefix(process, layout.OwnPodPrefix)
}

func (h Host) hasOwnFiles() bool {
	return slices.ContainsFunc(h.Cluster.Files, func(f clusterfile.OwnFile) bool { return f.Takes(h.Node) })
}

func ownFiles(h Host) Component {
	var files []clusterfile.File
	for _, f := range h.Cluster.Files {
		if f.Takes(h.Node) {
			files = append(files, f.File)
		}
	}
	return Component{Name: OwnFiles, Needs: h.afterPaths(), Files: userFiles(files)}
}

// afterFiles adds the user's files, if the host has any, to what a component needs.
func (h Host) afterFiles(needs ...string) []string {
	if h.hasOwnFiles() {
		needs = append(needs, OwnFiles)
	}
	return h.afterPaths(needs...)
}

func probeOf(health clusterfile.Health) state.Probe {
	return state.Probe{URL: health.URL, SelfSigned: health.URL != "", Command: health.Command}
}

func ownServices(h Host) []Component {
	var all []Component
	for _, user := range h.Cluster.Services {
		if !user.Takes(h.Node) {
			continue
		}
		c := Component{Name: layout.OwnServicePrefix + user.Name, Needs: h.afterFiles(Binaries), Files: userFiles(user.Files)}
		s := service{
			description: "The service " + user.Name + " of Slipway's cluster file", follows: []string{recovery},
			waitFor: user.WaitFor, command: user.Command, env: user.Env, once: user.Run == clusterfile.Once, health: probeOf(user.Health),
		}
		if len(user.Folders) > 0 {
			s.prepare = [][]string{append([]string{agentLink, "mkdir"}, user.Folders...)}
		}
		if len(user.AfterStop) > 0 {
			s.afterStop = [][]string{user.AfterStop}
		}
		if box := user.Container; box.Image != "" {
			box.Mounts = append(fileBinds(user.Files), box.Mounts...)
			c.contain(h, &s, box)
		}
		for _, folder := range user.Folders {
			if c.Labels != nil { // they are labelled before the first start
				c.Dirs = append(c.Dirs, agentapi.Dir{Path: path.Clean(folder), Mode: 0o755})
			}
		}
		// The host keeps the check with the process, so a new one comes with a restart.
		s.inputs = append(s.inputs, encode.JSON(s.health)...)
		c.runService(s)
		all = append(all, c)
	}
	return all
}

func ownPods(h Host) []Component {
	var all []Component
	for _, user := range h.Cluster.StaticPods {
		if !user.Takes(h.Node) {
			continue
		}
		c := Component{Name: layout.OwnPodPrefix + user.Name, Needs: h.afterFiles(Kubelet)}
		pod := user.Manifest.Decode()
		pod.TypeMeta, pod.Name = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, cmp.Or(pod.Name, user.Name)
		containers := lists.Map(pod.Spec.Containers, func(container corev1.Container) string { return container.Name })
		c.Runner = &state.Runner{Name: c.Name, Pod: true, Probe: probeOf(user.Health)}
		c.Goal.Fingerprint = c.fingerprint(encode.JSON(pod), encode.JSON(c.Runner.Probe))
		metav1.SetMetaDataLabel(&pod.ObjectMeta, state.OwnPodMark, "true")
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, state.OwnPodMark, user.Name)
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, state.ContainersAnnotation, strings.Join(containers, ","))
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, state.FingerprintAnnotation, c.Goal.Fingerprint)
		c.Files = []File{file(layout.Manifest(c.Name), 0o600, encode.YAML(pod))}
		all = append(all, c)
	}
	return all
}
