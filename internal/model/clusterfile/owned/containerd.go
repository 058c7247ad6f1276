package owned

import (
	"fmt"
	"strings"
)

// containerdKeys are the keys of containerd's configuration that other parts of a host rely on, each
// with what to do instead.
var containerdKeys = []struct {
	keys   []string
	advice string
}{
	{[]string{"version"}, "write the patch for version 3, and leave this out"},
	{[]string{"root"}, "set paths.containerd instead"},
	{[]string{"state"}, adviceRemove},
	{[]string{"grpc", "address"}, adviceRemove},
	{[]string{"plugins", "io.containerd.grpc.v1.cri", "containerd"}, `version 3 has this under plugins."io.containerd.cri.v1.runtime"`},
	{[]string{"plugins", "io.containerd.grpc.v1.cri", "registry"}, "set runtime.registries instead"},
	{[]string{"plugins", "io.containerd.cri.v1.images", "registry", "config_path"}, "set runtime.registries instead"},
	{[]string{"plugins", "io.containerd.cri.v1.images", "registry", "configs"}, "set runtime.registries instead"},
	{
		[]string{"plugins", "io.containerd.cri.v1.runtime", "containerd", "runtimes", "runc", "options", "SystemdCgroup"},
		"it must match the kubelet's, so remove it",
	},
}

// ContainerdKeyProblem returns the problem with the first key of a decoded containerd patch that Slipway manages, or "".
func ContainerdKeyProblem(document any) string {
	for _, owned := range containerdKeys {
		if hasKey(document, owned.keys) {
			return fmt.Sprintf("Slipway manages %s; %s", strings.Join(owned.keys, "."), owned.advice)
		}
	}
	return ""
}

// hasKey reports whether a decoded TOML document has a value at a path of keys.
func hasKey(document any, keys []string) bool {
	for _, key := range keys {
		table, _ := document.(map[string]any)
		document = table[key]
	}
	return document != nil
}
