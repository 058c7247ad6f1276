package component

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-k8s/slipway/internal/component/kubeletconf"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// fullImageName is the name under which containerd keeps an image.
func fullImageName(image string) (string, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return "", err
	}
	registry := strings.Replace(ref.Context().RegistryStr(), name.DefaultRegistry, "docker.io", 1)
	separator := ":"
	if _, byDigest := ref.(name.Digest); byDigest {
		separator = "@"
	}
	return registry + "/" + ref.Context().RepositoryStr() + separator + ref.Identifier(), nil
}

var bindPropagation = map[string]string{"HostToContainer": "rslave", "Bidirectional": "rshared"}

// contain has a service's command run in a container. systemd then watches ctr, which
// passes on its signals and its output, and ends with it. The container lives in a shim
// that outlasts containerd, so one that is left over is removed before each start.
func (c *Component) contain(h Host, s *service, box clusterfile.Container, more ...string) {
	c.Needs, c.Pulls = append(c.Needs, Containerd), must(fullImageName(box.Image))
	c.label(box.Mounts)
	socket := h.System.Runtime.Socket()
	run := []string{agentLink, "create-container", socket, c.Name}
	// The values come from the unit's environment, and so appear in no argument list.
	for _, variable := range slices.Sorted(maps.Keys(s.env)) {
		run = append(run, "--env="+variable)
	}
	switches := map[string]bool{"--net-host": box.HostNetwork, "--with-ns=pid:/proc/1/ns/pid": box.HostPID, "--privileged": box.Privileged}
	for flag, set := range switches {
		if set {
			more = append(more, flag)
		}
	}
	if !box.Privileged {
		more = append(more, "--seccomp")
	}
	for _, m := range box.Mounts {
		access := "rw"
		if m.ReadOnly {
			access = "ro"
		}
		options := []string{"rbind", cmp.Or(bindPropagation[m.Propagation], "rprivate"), access}
		run = append(run, "--mount=type=bind,src="+m.HostPath+",dst="+m.MountPath+",options="+strings.Join(options, ":"))
	}
	for _, dir := range box.Tmpfs {
		run = append(run, "--mount=type=tmpfs,src=tmpfs,dst="+dir+",options=nosuid:nodev")
	}
	slices.Sort(more)
	s.container = slices.Concat(run, more, []string{"--", c.Pulls, c.Name}, s.command)
	const ctr = layout.Bin + "/" + release.Ctr
	s.command = []string{ctr, "--address=" + socket, "--namespace=" + layout.ImageNamespace, "tasks", "start", c.Name}
	s.afterStop = slices.Insert(s.afterStop, 0, []string{agentLink, "remove-container", socket, c.Name})
	if !slices.Contains(s.waitFor, socket) {
		s.waitFor = append(slices.Clip(s.waitFor), socket)
	}
	if !h.System.Runtime.Foreign() {
		// ctr ends with containerd, so the two restart in one transaction, which sees both healthy.
		s.inputs = []byte(containerd(h).Goal.Fingerprint)
		if !slices.Contains(s.after, Containerd) {
			s.after = append(s.after, Containerd)
		}
	}
}

func bind(path string, readOnly bool, propagation string) clusterfile.Mount {
	return clusterfile.Mount{HostPath: path, MountPath: path, ReadOnly: readOnly, Propagation: propagation}
}

func fileBinds(files []clusterfile.File) []clusterfile.Mount {
	return lists.Map(files, func(f clusterfile.File) clusterfile.Mount { return bind(f.Path, true, "") })
}

// containKubelet shows a kubelet in an image what it would see of the host. The volumes
// that it mounts must reach the host, for the runtime to put them in pods. It returns the container's mounts.
func (c *Component) containKubelet(h Host, s *service, user clusterfile.Kubelet) []clusterfile.Mount {
	const both, inward = "Bidirectional", "HostToContainer"
	mounts := []clusterfile.Mount{
		bind("/dev", false, inward), bind("/sys", false, inward), bind("/run", false, inward), bind("/var/log", false, inward),
		{HostPath: "/run", MountPath: "/var/run", Propagation: inward},
		bind(layout.Kubernetes, false, ""), bind("/etc/machine-id", true, ""), bind("/etc/os-release", true, ""),
	}
	for _, dir := range h.disks(layout.ContainerdData, layout.KubeletData) {
		mounts = append(mounts, bind(dir, false, both))
	}
	for _, dir := range h.System.TrustDirs {
		mounts = append(mounts, bind(dir, true, ""))
	}
	if resolver := kubeletconf.ResolvConf(h.Node, h.System); strings.HasPrefix(resolver, "/etc/") && resolver != "/etc/resolv.conf" {
		mounts = append(mounts, bind(resolver, true, ""))
	}
	s.command[0] = Kubelet
	// What is mounted below a folder that is shared both ways would reach the host, and stay there.
	const state = "/var/lib"
	belowState := func(m clusterfile.Mount) bool { return strings.HasPrefix(m.MountPath, state+"/") }
	mounts = slices.DeleteFunc(append(mounts, fileBinds(user.Files)...), belowState)
	mounts = slices.Concat(mounts, []clusterfile.Mount{bind(state, false, both)}, user.Mounts)
	box := clusterfile.Container{Image: user.Image, Mounts: mounts, HostNetwork: true, HostPID: true, Privileged: true}
	// The kubelet makes a subPath in its own view of the host. In a folder that it cannot see, the pod's data would go with its container.
	c.contain(h, s, box, "--host-folders", "--with-ns=uts:/proc/1/ns/uts", "--with-ns=cgroup:/proc/1/ns/cgroup")
	return box.Mounts
}
