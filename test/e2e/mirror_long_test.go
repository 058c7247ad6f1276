//go:build e2e && long

package e2e

import (
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongMirrorPaths pulls images of registries that do not exist, so only a mirror can have served them.
func TestLongMirrorPaths(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1})
	h := r.Host("cp1")
	r.WriteFile("registry.pem", r.StartRegistry("reader", registryPassword, h))
	r.WriteFile("password", registryPassword)
	images := []string{rig.RegistryHost + "/workload:1"}
	r.Edit(func(f *rig.File) {
		f.Runtime.Registries = []rig.Registry{
			{Name: rig.RegistryHost, Username: "reader", Password: rig.Value{File: "password"}, CACert: "registry.pem"},
		}
		for name, path := range map[string]string{"api.test": "/v2/project", "project.test": "/project", "prefix.test": "/prefix"} {
			f.Runtime.Registries = append(f.Runtime.Registries, rig.Registry{Name: name, Mirrors: []string{"https://" + rig.RegistryHost + path}})
			images = append(images, name+"/workload:1")
		}
		for i, image := range images {
			f.Services = append(f.Services, rig.Service{
				Name: "pull-" + string(rune('a'+i)), Image: image, Run: "once", Command: []string{"/workload", "cat", "/etc/passwd"},
			})
		}
	})
	r.Apply().OK()
	r.Contains("the images", h.Images(), images...)
	r.Lacks("containerd's configuration", h.Read("/etc/containerd/config.toml"), "configs")
}
