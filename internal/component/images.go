package component

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Images names the images that a host is given.
const Images = "images"

var imagesDefinition = Definition{Name: Images, render: images}

func images(h Host) Component {
	c := Component{Name: Images, Needs: []string{Containerd}, Staging: true}
	// A host pulls an image that the file names by itself, unless a bundle carries it.
	add := func(name, replacement string) {
		if replacement == "" && h.System.Runtime.TakesImages() {
			c.Images = append(c.Images, h.needed(name)...)
		}
	}
	if parts := h.Node.Components; h.Node.Role == clusterfile.ControlPlane {
		add(release.APIServer, parts.APIServer.Image)
		add(release.ControllerManager, parts.ControllerManager.Image)
		add(release.Scheduler, parts.Scheduler.Image)
		add(release.Etcd, parts.Etcd.Image)
	}
	if h.Cluster.Network.KubeProxy != networking.None {
		add(release.KubeProxy, h.Cluster.Components.KubeProxy.Image)
	}
	if h.Cluster.DNS.Runs() {
		add(release.CoreDNS, "")
	}
	if !h.System.Runtime.Foreign() || h.Node.Runtime.Endpoint != "" {
		add(release.Pause, "")
	}
	for _, a := range h.carried() {
		if !slices.ContainsFunc(c.Images, func(own release.Artifact) bool { return own.Ref() == a.Ref() }) {
			c.Images = append(c.Images, a)
		}
	}
	return c
}

// ExtraImages is the images that are no part of a release.
type ExtraImages struct {
	// Addons are the names of the add-ons' images, which any node may come to run.
	Addons []string
	// Carried are those that the bundles have, of these and of the file's other images.
	Carried release.Set
	// Whole says that a bundle was made to hold them all.
	Whole bool
	// Unsure says that the add-ons may have more images than are listed.
	Unsure bool
}

// NamedImages lists, by their full names, the images that the file gives a node besides the add-ons' that are passed in.
func NamedImages(c *clusterfile.Cluster, n clusterfile.Node, addons []string) []string {
	images := slices.Clone(addons)
	if c.Network.KubeProxy != networking.None {
		images = append(images, c.Components.KubeProxy.Image)
	}
	for _, d := range definitions {
		if d.FitsRole(n.Role) {
			images = append(images, d.OwnImage(n.Components))
		}
	}
	for _, s := range c.Services {
		if s.Takes(n) {
			images = append(images, s.Image)
		}
	}
	for _, p := range c.StaticPods {
		if p.Takes(n) {
			pod := p.Manifest.Decode().Spec
			for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
				images = append(images, container.Image)
			}
		}
	}
	var names []string
	for _, image := range images {
		if full, err := fullImageName(image); err == nil {
			names = append(names, full)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// carried lists the named images that the host gets from a bundle.
func (h Host) carried() release.Set {
	if h.ExtraImages == nil || len(h.ExtraImages.Carried) == 0 || !h.System.Runtime.TakesImages() {
		return nil
	}
	names := NamedImages(h.Cluster, h.Node, h.ExtraImages.Addons)
	return slices.DeleteFunc(slices.Clone(h.ExtraImages.Carried), func(a release.Artifact) bool {
		return a.Arch != h.System.Arch || !slices.Contains(names, a.Ref())
	})
}

// awaitExtraImages has a process that may run a carried image wait for it.
func (h Host) awaitExtraImages(all []Component) {
	if len(h.carried()) == 0 {
		return
	}
	for i, c := range all {
		if c.Pulls != "" || c.Runner != nil && c.Runner.Pod {
			all[i].Needs = append(slices.Clip(c.Needs), Images)
		}
	}
}
