package component

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/spec"
)

// registryConfig is the table registry of containerd's configuration.
type registryConfig struct {
	Path    string                   `toml:"config_path"`
	Configs map[string]registryLogin `toml:"configs,omitempty"`
}

type registryLogin struct {
	Auth struct {
		Username string `toml:"username"`
		Password string `toml:"password"`
	} `toml:"auth"`
}

func registrySettings(registries []spec.Registry) *registryConfig {
	if len(registries) == 0 {
		return nil
	}
	config := &registryConfig{Path: layout.Registries, Configs: map[string]registryLogin{}}
	for _, r := range registries {
		if r.Password == nil {
			continue
		}
		var login registryLogin
		login.Auth.Username, login.Auth.Password = r.Username, r.Password.Reveal()
		// containerd goes by the host that it connects to.
		if config.Configs[r.Name] = login; r.Name == "docker.io" {
			config.Configs["registry-1.docker.io"] = login
		}
	}
	return config
}

// registryFiles are read anew for each pull. They still restart containerd, so that a
// change reaches the hosts through the gate and not all at once.
func registryFiles(registries []spec.Registry) []File {
	var files []File
	trusted := func(names ...string) string {
		var paths []string
		for _, r := range registries {
			if r.CACert != "" && slices.Contains(names, r.Name) {
				paths = append(paths, r.Folder()+"/ca.crt")
			}
		}
		if paths == nil {
			return ""
		}
		return fmt.Sprintf("ca = %s\n", toJSON(paths))
	}
	for _, r := range registries {
		if r.CACert != "" {
			files = append(files, file(r.Folder()+"/ca.crt", 0o644, []byte(r.CACert)))
		}
		// Written out, since the order of its tables is the order of the mirrors.
		hosts := []byte("# " + managedNotice + "\n" + trusted(r.Name))
		for i, mirror := range r.Mirrors {
			if slices.Index(r.Mirrors, mirror) == i {
				hosts = fmt.Appendf(hosts, "\n[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\n%s", mirror, trusted(r.Name, must(url.Parse(mirror)).Host))
			}
		}
		files = append(files, file(r.Folder()+"/hosts.toml", 0o644, hosts))
	}
	return files
}
