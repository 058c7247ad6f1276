package component

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/component/mask"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/golden"
)

func TestGolden(t *testing.T) {
	for name, s := range map[string]site{"default": defaultSite(t), "custom": customSite(t)} {
		golden.Check(t, "testdata/"+name+"-control-plane.txt", showHost(s.host("cp1")))
		golden.Check(t, "testdata/"+name+"-worker.txt", showHost(s.host("w1")))
		golden.Check(t, "testdata/"+name+"-api.txt", showAPI(s.api()))
	}
}

func TestGoldenOwnThings(t *testing.T) {
	s := defaultSite(t, string(must(os.ReadFile("testdata/own.yaml"))))
	golden.Check(t, "testdata/own-control-plane.txt", showHost(s.host("cp1")))
	golden.Check(t, "testdata/own-api.txt", showAPI(s.api()))
	s.system.Runtime = state.Runtime{Endpoint: "unix:///run/crio/crio.sock", Name: "cri-o", Cgroupfs: true}
	golden.Check(t, "testdata/own-worker.txt", showHost(s.host("w1")))
	config := fileAt(t, defaultSite(t, string(must(os.ReadFile("testdata/own.yaml")))).host("cp1"), layout.Registries+"/docker.io/hosts.toml")
	shown, ok := mask.File(config.Path, config.Content, config.Secret)
	if !ok || strings.Contains(shown, "Basic") || !strings.Contains(shown, "z.example.com") {
		t.Errorf("containerd's configuration is shown as:\n%s", shown)
	}
}

func TestRenderingIsTheSameEveryTimeAndInAnyNodeOrder(t *testing.T) {
	eachSite(t, func(t *testing.T, s site) {
		show := func() string { return showHost(s.host("cp1")) + showHost(s.host("w1")) + showAPI(s.api()) }
		first := show()
		for range 5 {
			slices.Reverse(s.cluster.Nodes)
			if diff := cmp.Diff(first, show()); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

func showHost(h Host) string {
	var out strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&out, format+"\n", args...) }
	for _, c := range ForHost(h) {
		line("==== %s%s%s", c.Name, when(c.Staging, ", staging"), when(len(c.Needs) > 0, ", needs "+strings.Join(c.Needs, " and ")))
		if c.Agent != "" {
			line("helper %s", c.Agent)
		}
		for _, b := range c.Binaries {
			line("binary %s", b.Path)
		}
		for _, image := range c.Images {
			line("image %s", image.Ref())
		}
		if c.Kernel != nil {
			line("kernel %s", encode.JSON(c.Kernel))
		}
		for _, dir := range c.Dirs {
			line("dir %s %04o%s%s", dir.Path, dir.Mode, when(dir.Data, " data"), when(dir.Owner != "", " of "+dir.Owner))
		}
		for _, label := range c.Labels {
			line("label %s %s", label.Path, label.Context)
		}
		for _, cert := range c.Certificates {
			line("certificate %s %s%s\n    %s", cert.Path, cert.Form, when(cert.URL != "", " for "+cert.URL), encode.JSON(cert.Subject))
		}
		for _, f := range c.Files {
			traits := when(f.Secret, " secret") + when(f.Live, " live") + when(f.Equivalent != "", " or an equivalent")
			if f.Link != "" {
				line("link %s -> %s%s", f.Path, f.Link, traits)
				continue
			}
			line("file %s %04o%s", f.Path, f.Mode, traits)
			for text := range strings.Lines(string(f.Content)) {
				line("%s", strings.TrimRight("    | "+text, " \n"))
			}
		}
		if c.Runner != nil {
			runner := *c.Runner
			runner.Artifact = release.Artifact{}
			line("process %s\n    until %s%s", encode.JSON(runner), encode.JSON(c.Goal), when(c.Runner.Artifact.Name != "", "\n    version "+c.Runner.Artifact.Version))
		}
		if c.Trial != nil {
			line("trial %s", strings.Join(c.Trial.Command, " "))
		}
		line("")
	}
	line("==== Node\n%s", strings.TrimSpace(string(encode.YAML(NodeMetadata(h.Cluster, h.Node, h.System)))))
	return out.String()
}

func showAPI(a API) string {
	var out strings.Builder
	for _, addon := range ForAPI(a) {
		fmt.Fprintf(&out, "==== %s\n", addon.Name)
		if addon.Workload != nil {
			fmt.Fprintf(&out, "workload %s\n", encode.JSON(addon.Workload))
		}
		for _, object := range addon.Objects {
			fmt.Fprintf(&out, "--- # %s\n%s", object.Ref, must(yaml.JSONToYAML(object.JSON)))
		}
	}
	return out.String()
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// TestGoldenReleases has the command lines and kubelet settings of every minor,
// plain and held, with the etcd that comes with it.
func TestGoldenReleases(t *testing.T) {
	for minor := release.OldestMinor(); minor <= release.NewestMinor(); minor++ {
		s := defaultSite(t)
		s.cluster.Kubernetes, s.system.CgroupV2 = release.Version{Major: 1, Minor: minor}, false
		etcd := "3.6.11"
		if minor < 34 {
			etcd = "3.5.32"
		} else if minor >= 37 {
			etcd = "3.7.0"
		}
		s.artifacts = artifacts(s.cluster, etcd)
		h := s.host("cp1")
		var out strings.Builder
		fmt.Fprintf(&out, "%+v\n\n%s\n", s.cluster.Kubernetes.Needs(), fileAt(t, h, layout.KubeletConfig).Content)
		for _, name := range []string{Etcd, APIServer, ControllerManager, Scheduler} {
			container := func(h Host) corev1.Container {
				var pod corev1.Pod
				must(0, yaml.Unmarshal(fileAt(t, h, layout.Manifest(name)).Content, &pod))
				return pod.Spec.Containers[0]
			}
			plain, held := container(h), h
			held.Emulate = minor - 1
			added := slices.DeleteFunc(container(held).Command, func(word string) bool { return slices.Contains(plain.Command, word) })
			fmt.Fprintf(&out, "%s\n  %s\n  held: %v\n", plain.Image, strings.Join(plain.Command, "\n  "), added)
		}
		golden.Check(t, fmt.Sprintf("testdata/release-1.%d.txt", minor), out.String())
	}
}
