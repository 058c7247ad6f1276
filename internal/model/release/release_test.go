package release

import (
	"slices"
	"testing"
)

func TestParseVersion(t *testing.T) {
	for _, text := range []string{"v1.34.3", "1.34.3", "V1.34.3"} {
		if v, err := ParseVersion(text); err != nil || v.String() != "v1.34.3" {
			t.Errorf("%q gave %v, %v", text, v, err)
		}
	}
	for _, text := range []string{"", "1.34", "v1.34.3-rc.1", "1.34.3\n", "1.34.99999999999999999999", "latest"} {
		if v, err := ParseVersion(text); err == nil {
			t.Errorf("%q was read as %v", text, v)
		}
	}
}

func TestSupportedVersions(t *testing.T) {
	for v, want := range map[Version]bool{
		{1, OldestMinor(), 0}: true, {1, NewestMinor(), 99}: true, {1, OldestMinor() - 1, 99}: false, {1, NewestMinor() + 1, 0}: false, {2, OldestMinor(), 0}: false,
	} {
		if err := v.CheckSupported(); (err == nil) != want {
			t.Errorf("%v: %v", v, err)
		}
	}
}

func TestImagesHaveUpstreamsNames(t *testing.T) {
	for want, a := range map[string]Artifact{
		"registry.k8s.io/kube-apiserver:v1.34.3":  {Name: APIServer, Version: "1.34.3"},
		"registry.k8s.io/etcd:3.6.5-0":            {Name: Etcd, Version: "3.6.5"},
		"registry.k8s.io/pause:3.10.1":            {Name: Pause, Version: "3.10.1"},
		"registry.k8s.io/coredns/coredns:v1.12.1": {Name: CoreDNS, Version: "1.12.1"},
	} {
		if got := a.Ref(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMissingGoesByArchitecture(t *testing.T) {
	var set Set
	for _, name := range append(Binaries(), Images()...) {
		set = append(set, Artifact{Name: name, Arch: "amd64"})
	}
	set[0].Arch = "arm64"
	if got := set.Missing("amd64"); !slices.Equal(got, []string{set[0].Name}) {
		t.Errorf("got %q, want only %s", got, set[0].Name)
	}
}
