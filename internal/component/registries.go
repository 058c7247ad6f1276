package component

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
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

// loginsInConfig says that containerd is too old to send a header of hosts.toml to a registry's
// token service. Only then are logins in registry.configs, which containerd 2.4 removes.
func (h Host) loginsInConfig() bool {
	return strings.HasPrefix(h.artifact(release.Containerd).Version, "2.0.")
}

func registrySettings(h Host) *registryConfig {
	if len(h.Node.Runtime.Registries) == 0 {
		return nil
	}
	config := &registryConfig{Path: layout.Registries, Configs: map[string]registryLogin{}}
	for _, r := range h.Node.Runtime.Registries {
		if r.Password != nil && h.loginsInConfig() {
			var login registryLogin
			login.Auth.Username, login.Auth.Password = r.Username, r.Password.Reveal()
			config.Configs[serverOf(r.Name)] = login
		}
	}
	return config
}

// serverOf is the host that containerd connects to for a registry.
func serverOf(name string) string {
	if name == "docker.io" {
		return "registry-1.docker.io"
	}
	return name
}

// registryFiles are read anew for each pull. They still restart containerd, so that a
// change reaches the hosts through the gate and not all at once.
func registryFiles(h Host) []File {
	var files []File
	for _, r := range h.Node.Runtime.Registries {
		if r.CACert != "" {
			files = append(files, file(r.Folder()+"/ca.crt", 0o644, []byte(r.CACert)))
		}
		files = append(files, hostsFile(h, r))
	}
	return files
}

// hostsFile is written out, since the order of its tables is the order of the mirrors.
func hostsFile(h Host, r clusterfile.Registry) File {
	f := file(r.Folder()+"/hosts.toml", 0o644, []byte("# "+managedNotice+"\n"))
	describe := func(server, headerTable string) {
		var cas []string
		var login string
		for _, entry := range h.Node.Runtime.Registries {
			if entry.CACert != "" && (entry.Name == r.Name || entry.Name == server) {
				cas = append(cas, entry.Folder()+"/ca.crt")
			}
			if entry.Password != nil && serverOf(entry.Name) == serverOf(server) && !h.loginsInConfig() {
				login = entry.BasicLogin()
			}
		}
		if cas != nil {
			f.Content = fmt.Appendf(f.Content, "ca = %s\n", encode.JSON(cas))
		}
		if login != "" {
			f.Content = fmt.Appendf(f.Content, "[%s]\nAuthorization = \"Basic %s\"\n", headerTable, login)
			f.Mode, f.Secret = 0o600, true
		}
	}
	describe(r.Name, "header")
	listed := map[string]bool{}
	for _, mirror := range r.Mirrors {
		for _, root := range apiRoots(*must(url.Parse(mirror))) {
			if listed[root.String()] {
				continue
			}
			listed[root.String()] = true
			table := fmt.Sprintf("host.%q", root.String())
			f.Content = fmt.Appendf(f.Content, "\n[%s]\ncapabilities = [\"pull\", \"resolve\"]\n", table)
			if root.Path != "" {
				f.Content = append(f.Content, "override_path = true\n"...)
			}
			describe(root.Host, table+".header")
		}
	}
	return f
}

// apiRoots lists where a mirror's API may be. A path without v2 is either a project, which comes
// after /v2, or a prefix, which comes before. The project is tried first, since a registry
// that has projects may answer any other path with a web page, which would end the pull.
func apiRoots(mirror url.URL) []url.URL {
	at := func(path string) url.URL { return url.URL{Scheme: mirror.Scheme, Host: mirror.Host, Path: path} }
	path := strings.TrimRight(mirror.Path, "/")
	if path == "" || slices.Contains(strings.Split(path, "/"), "v2") {
		return []url.URL{at(path)}
	}
	return []url.URL{at("/v2" + path), at(path + "/v2")}
}
