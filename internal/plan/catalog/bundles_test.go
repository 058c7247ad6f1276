package catalog_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// addBundle takes a Kubernetes version and ARTIFACT=VERSION pairs.
func (w *world) addBundle(kubernetes string, pairs []string) {
	w.bundles[kubernetes] = map[string]string{}
	for _, pair := range pairs {
		name, version, _ := strings.Cut(pair, "=")
		w.bundles[kubernetes][name] = version
	}
}

func (w *world) catalog() release.Catalog {
	catalog := release.Catalog{}
	for kubernetes, given := range w.bundles {
		var set release.Set
		for _, name := range append(release.Binaries(), release.Images()...) {
			version := kubernetes
			switch name {
			case release.Etcd:
				version = "3.6.11"
			case release.Containerd, release.ContainerdShim, release.Ctr:
				version = cmp.Or(given[release.Containerd], "2.2.0")
			case release.Runc, release.CoreDNS, release.Pause, "bridge", "host-local", "loopback", "portmap":
				version = "1.1.0"
			}
			a := release.Artifact{Kind: release.Image, Name: name, Version: cmp.Or(given[name], version), Arch: "amd64", Blob: release.Blob{Size: 20 << 20}}
			if a.Digest = state.Digest([]byte(name + a.Version)); slices.Contains(release.Binaries(), name) {
				a.Kind, a.Size = release.Binary, 50<<20
			}
			set = append(set, a)
		}
		catalog[must(release.ParseVersion(kubernetes))] = set
	}
	return catalog
}

// inquire stands for programs that reject --gone-in-1.NN from that minor on, and miss the file of --later.
func (w *world) inquire(inquiry plan.Inquiry) plan.Answers {
	var found plan.Answers
	if len(inquiry.Drains) > 0 {
		found.Budgets, found.BarePods, found.EmptyDirPods = w.answers.Budgets, w.answers.BarePods, w.answers.EmptyDirPods
	}
	if inquiry.APIs {
		found.APIs = w.answers.APIs
	}
	for _, trial := range inquiry.Trials {
		objection := ""
		for _, word := range trial.Command {
			flag, _, _ := strings.Cut(word, "=")
			if minor, gone := strings.CutPrefix(flag, "--gone-in-"); gone && release.MinorOf(trial.Artifact.Version) >= release.MinorOf(minor) {
				objection = "unknown flag: " + flag
			} else if flag == "--later" {
				objection = "lstat /etc/later: no such file or directory"
			}
		}
		found.Objections = append(found.Objections, objection)
	}
	return found
}

// versions shows what each host runs and keeps.
func (w *world) versions() []string {
	var lines []string
	for _, name := range w.listed {
		h, words := w.host(name), []string{name}
		for _, process := range append([]string{release.Containerd, release.Kubelet}, snapshot.AllPods...) {
			if p, has := h.Processes[process]; has {
				words = append(words, strings.TrimPrefix(process, "kube-")+"="+p.Artifact.Version)
			}
		}
		for text := range strings.Lines(string(w.contents[h.Files["/etc/kubernetes/manifests/kube-apiserver.yaml"].Digest])) {
			if _, flag, found := strings.Cut(text, "--emulated-"); found {
				words = append(words, "emulated-"+strings.TrimSpace(flag))
			}
		}
		lines = append(lines, strings.Join(append(words, fmt.Sprintf("(%d binaries, %d images, %d snapshots)", len(h.Binaries), len(h.Images), len(h.Snapshots))), " "))
	}
	return lines
}
