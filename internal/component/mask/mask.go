// Package mask hides the secrets in a host's files, so that a diff or a support bundle can show the rest. It
// goes by a file's form, and so also hides values that the cluster file does not know. Package redact hides those that it does.
package mask

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// Hidden stands where a secret would be shown.
const Hidden = "(secret)"

// credentialLine finds credentials that a hand edit may have put in any file.
var credentialLine = regexp.MustCompile(
	`(?i)^(.*?(?:(?:key-data|token|password|secret|access_key|api_key)"?[ \t]*[:=]|authorization"?[ \t]*=)[ \t]*)(\S.*)$`)

// hideCredentials also hides the lines of a value that YAML writes as a block.
func hideCredentials(text string) string {
	lines, block := strings.Split(text, "\n"), -1
	for i, line := range lines {
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		switch m := credentialLine.FindStringSubmatch(line); {
		case indent == len(line):
		case block >= 0 && indent > block:
			lines[i] = line[:indent] + Hidden
		case m == nil:
			block = -1
		default:
			lines[i], block = m[1]+Hidden, -1
			if m[2][0] == '|' || m[2][0] == '>' {
				block = indent
			}
		}
	}
	return strings.Join(lines, "\n")
}

// File returns a file as it may be shown, and false if none of it may be. secret
// says that this or the other version of it holds a secret.
func File(file string, content []byte, secret bool) (string, bool) {
	if !secret || IsRenderedHosts(file, content) {
		return hideCredentials(string(content)), true
	}
	if file == layout.ContainerdConfig {
		shown, _, ok := hideInContainerd(content)
		return shown, ok
	}
	// A manifest's secrets are in its environment, and the rest is worth seeing.
	var pod corev1.Pod
	if path.Dir(file) != layout.Manifests || yaml.Unmarshal(content, &pod) != nil {
		return "", false
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for i := range container.Env {
			container.Env[i].Value = Hidden
		}
	}
	return File(file, encode.YAML(pod), false)
}

// renderedHosts matches a registry's hosts.toml that has only the lines that Slipway writes, or is absent.
var renderedHosts = regexp.MustCompile(`^(?:# Written by Slipway\..*\n(?:(?:` +
	`\[header\]|\[host\."[^"\n]*"(?:\.header)?\]|(?:ca|capabilities) = \[.*\]|override_path = true|Authorization = ".*"` +
	`)?\n)*)?$`)

// IsRenderedHosts says that a file is a registry's hosts.toml as Slipway renders it, whose only secrets are its
// Authorization headers. One that the user wrote or edited may have a secret anywhere.
func IsRenderedHosts(file string, content []byte) bool {
	return path.Dir(path.Dir(file)) == layout.Registries && path.Base(file) == "hosts.toml" && renderedHosts.Match(content)
}

// Environment returns the values that File hides in a manifest.
func Environment(manifest []byte) []string {
	var pod corev1.Pod
	_ = yaml.Unmarshal(manifest, &pod) // what was read of a damaged one still counts
	var values []string
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, variable := range container.Env {
			values = append(values, variable.Value)
		}
	}
	return values
}

// plainContainerdKeys are those whose values Slipway itself sets.
var plainContainerdKeys = []string{"version", "root", "disabled_plugins", "sandbox", "config_path", "runtime_type"}

// hideInContainerd hides all else in containerd's configuration but switches, since a patch may
// put a secret under any name. It also returns the strings that it has hidden.
func hideInContainerd(content []byte) (shown string, hidden []string, ok bool) {
	var config map[string]any // A patch may hold any of containerd's keys.
	if toml.Unmarshal(content, &config) != nil {
		return "", nil, false
	}
	var mask func(any) any
	mask = func(value any) any {
		switch value := value.(type) {
		case bool:
			return value
		case []any:
			for i, item := range value {
				value[i] = mask(item)
			}
			return value
		case map[string]any:
			for key, item := range value {
				if _, isTable := item.(map[string]any); isTable || !slices.Contains(plainContainerdKeys, key) {
					value[key] = mask(item)
				}
			}
			return value
		case string:
			hidden = append(hidden, value)
		}
		return Hidden
	}
	text, err := toml.Marshal(mask(config))
	return string(text), hidden, err == nil
}

// ContainerdValues returns the strings that File hides in a configuration of containerd's that is secret.
func ContainerdValues(config []byte) []string {
	_, hidden, _ := hideInContainerd(config)
	return hidden
}
