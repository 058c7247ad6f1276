package mask

import (
	"slices"

	"github.com/pelletier/go-toml/v2"
)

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
