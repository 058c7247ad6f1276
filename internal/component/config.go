package component

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/lib/memo"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/pki"
)

// Encoding is most of the cost of rendering, and few inputs differ between hosts.
var yamls, configs, stamped, kubeconfigs, erasers memo.Table[string]

// encoded returns a copy of what encode makes of the input.
func encoded(table *memo.Table[string], input []byte, encode func(input []byte) []byte) []byte {
	return []byte(table.Get(input, func() string { return string(encode(input)) }))
}

func kubeconfigText(k pki.Kubeconfig) []byte {
	return encoded(&kubeconfigs, toJSON(k), func([]byte) []byte { return must(k.Marshal()) })
}

// layered merges JSON configurations, later ones over earlier ones, into YAML.
func layered(layers ...json.RawMessage) []byte {
	var all []byte
	for _, layer := range layers {
		all = append(append(all, layer...), 0) // JSON has no zero byte
	}
	return encoded(&configs, all, func([]byte) []byte {
		merged := []byte("{}")
		for _, layer := range layers {
			if len(layer) > 0 {
				merged = must(jsonpatch.MergePatch(merged, layer))
			}
		}
		return must(yaml.JSONToYAML(merged))
	})
}

// tidy drops what Kubernetes' Go types add to an object that nobody asked for:
// its status, and empty resources.
func tidy(object []byte) []byte {
	object = bytes.ReplaceAll(object, []byte(`,"resources":{}`), nil)
	return must(jsonpatch.MergePatch(object, []byte(`{"status":null}`)))
}

// flags maps a flag's name to its value.
type flags map[string]string

// with lays the user's args over the defaults. They add to the safety lists, and replace any other flag.
func (f flags) with(user clusterfile.Args) clusterfile.Args {
	args := make(clusterfile.Args, len(f)+len(user))
	for name, value := range f {
		args[name] = []string{value}
	}
	maps.Copy(args, user)
	for name, list := range safetyLists {
		if len(user[name]) > 0 {
			args[name] = list.complete(name, f[name], user)
		}
	}
	return args
}

func commandLine(program string, args clusterfile.Args) []string {
	line := []string{program}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		for _, value := range args[name] {
			line = append(line, "--"+name+"="+value)
		}
	}
	return line
}

// last returns the value of a flag that counts, or "".
func last(args clusterfile.Args, name string) string {
	if values := args[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}
