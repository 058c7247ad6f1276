package upstream

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/owned"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// kubeletSetting is a field of the kubelet's configuration, and the flag that replaces it.
// A setting may have only one of the two.
type kubeletSetting struct {
	field, flag string
	// list is set if the flag takes items joined by commas, and may be repeated.
	list bool
	// assign stands between the key and the value of an item, if the setting is a mapping.
	assign string
}

// kubeletValue is the value of a setting, an item of a list, or an entry of a mapping. Only an entry
// has a key.
type kubeletValue struct {
	key, text string
	at        *yamltree.Element
}

// kubeletSettings are the merged configuration and flags that one node's kubelet starts with.
type kubeletSettings struct {
	config  map[string]json.RawMessage
	args    map[string][]string
	sources yamltree.Layers
}

// values returns what the kubelet gets for a setting: the flag wins over the field. It returns nothing
// if neither is given.
func (k kubeletSettings) values(s kubeletSetting) []kubeletValue {
	if len(k.args[s.flag]) > 0 {
		return k.flagValues(s)
	}
	if _, ok := k.config[s.field]; ok {
		return k.fieldValues(s)
	}
	return nil
}

// single is values for a setting that holds one. The text is empty if it is not given.
func (k kubeletSettings) single(s kubeletSetting) kubeletValue {
	if values := k.values(s); len(values) > 0 {
		return values[0]
	}
	return kubeletValue{}
}

func (k kubeletSettings) flagValues(s kubeletSetting) []kubeletValue {
	uses, at := k.args[s.flag], k.flagPlace(s.flag)
	if !s.list {
		return []kubeletValue{{text: uses[len(uses)-1], at: at}}
	}
	var values []kubeletValue
	for item := range strings.SplitSeq(strings.Join(uses, ","), ",") {
		switch {
		case item == "":
		case s.assign == "":
			values = append(values, kubeletValue{text: item, at: at})
		default:
			key, text, _ := strings.Cut(item, s.assign)
			values = append(values, kubeletValue{strings.TrimSpace(key), strings.TrimSpace(text), at})
		}
	}
	return values
}

// flagPlace finds a flag in the strongest layer that has it, with or without dashes.
func (k kubeletSettings) flagPlace(name string) *yamltree.Element {
	for _, layer := range slices.Backward(k.sources) {
		for _, flag := range layer.Get("components", "kubelet", "args").Keys() {
			if owned.FlagName(flag) == name {
				return flag
			}
		}
	}
	return k.sources.Last("components", "kubelet", "args")
}

func (k kubeletSettings) fieldValues(s kubeletSetting) []kubeletValue {
	path := []string{"components", "kubelet", "config", s.field}
	var values []kubeletValue
	switch at := k.sources.Last(path...); {
	case s.assign != "":
		// A mapping is merged from all layers, so each entry has a place of its own.
		var entries map[string]string
		_ = json.Unmarshal(k.config[s.field], &entries) // A wrong type has been reported.
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			values = append(values, kubeletValue{key, entries[key], k.sources.Last(append(path, key)...)})
		}
	case s.list:
		for _, item := range at.Items() {
			values = append(values, kubeletValue{text: item.Text(), at: item})
		}
	default:
		if text := strings.Trim(string(k.config[s.field]), `"`); text != "" {
			values = append(values, kubeletValue{text: text, at: at})
		}
	}
	return values
}
