package component

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/component/mask"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

func TestAMirrorsPathIsUsed(t *testing.T) {
	for path, want := range map[string][]string{
		"/": {""}, "/v2": {"/v2"}, "/v2/hub/": {"/v2/hub"}, "/hub": {"/v2/hub", "/hub/v2"},
	} {
		var got []string
		for _, root := range apiRoots(url.URL{Path: path}) {
			got = append(got, root.Path)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestALoginGoesOnlyToItsOwnHost(t *testing.T) {
	s := defaultSite(t, `runtime: {registries: [{name: a.test, mirrors: ["https://b.test", "https://c.test"]},
  {name: b.test, username: robot, password: {env: B}}]}`)
	for _, version := range []string{"2.3.7", "2.0.7"} {
		for i := range s.artifacts {
			if s.artifacts[i].Name == release.Containerd {
				s.artifacts[i].Version = version
			}
		}
		hosts, config := fileAt(t, s.host("w1"), layout.Registries+"/a.test/hosts.toml"), fileAt(t, s.host("w1"), layout.ContainerdConfig)
		login, old := s.cluster.Runtime.Registries[1].BasicLogin(), version == "2.0.7"
		if strings.Contains(string(config.Content), "registry.configs") != old || config.Secret != old || hosts.Secret == old {
			t.Errorf("containerd %s has:\n%s\n%s", version, config.Content, hosts.Content)
		}
		text := string(hosts.Content)
		if !old && (strings.Count(text, login) != 1 || !strings.Contains(text, `[host."https://b.test".header]`) || hosts.Mode != 0o600) {
			t.Errorf("hosts.toml has the mode %04o and:\n%s", hosts.Mode, text)
		}
		if shown, _ := mask.File(hosts.Path, hosts.Content, hosts.Secret); strings.Contains(shown, login) || !strings.Contains(shown, "c.test") {
			t.Errorf("hosts.toml is shown as:\n%s", shown)
		}
	}
}
