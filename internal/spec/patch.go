package spec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Patch is a TOML document for containerd's configuration: text given in place, or a secret.
type Patch Value

// Reveal returns the document.
func (p Patch) Reveal() string { return Value(p).Reveal() }

// MarshalJSON writes text as a bare string, which is how older applied specs have it.
func (p Patch) MarshalJSON() ([]byte, error) {
	if p.Secret == nil {
		return json.Marshal(p.Text)
	}
	return json.Marshal(Value(p))
}

// UnmarshalJSON reads what MarshalJSON writes.
func (p *Patch) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &p.Text) == nil {
		return nil
	}
	return json.Unmarshal(data, (*Value)(p))
}

// ownedContainerdKeys are those that other parts of a host rely on, each with what to do instead.
var ownedContainerdKeys = []struct {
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
	{[]string{"plugins", "io.containerd.cri.v1.runtime", "containerd", "runtimes", "runc", "options", "SystemdCgroup"}, "it must match the kubelet's, so remove it"},
}

// checkPatch takes all the patches of the list that p is in.
func checkPatch(e *element, p Patch, all []Patch) {
	var document any // a patch may hold any of containerd's keys
	if err := toml.Unmarshal([]byte(p.Text), &document); err != nil {
		e.fail("is not TOML: %s", strings.TrimPrefix(err.Error(), "toml: "))
	}
	if objection := cmp.Or(ownedKeyIn(document), ignoredKeyIn(p, all)); objection != "" {
		e.fail("%s", objection)
	}
}

// ownedKeyIn objects to the first key of a patch that Slipway manages, or returns "".
func ownedKeyIn(document any) string {
	for _, owned := range ownedContainerdKeys {
		at := document
		if !slices.ContainsFunc(owned.keys, func(key string) bool {
			table, _ := at.(map[string]any)
			at = table[key]
			return at == nil
		}) {
			return fmt.Sprintf("Slipway manages %s; %s", strings.Join(owned.keys, "."), owned.advice)
		}
	}
	return ""
}

// readPatch holds a secret patch to the same rules. It leaves out the parser's message, which may quote the text.
func (r *resolver) readPatch(ref reference, all []Patch) (string, error) {
	text, err := r.readText(ref)
	if err != nil {
		return "", err
	}
	var document any
	if err := toml.Unmarshal([]byte(text), &document); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return "", fmt.Errorf("the secret is not TOML, at its line %d", line)
		}
		return "", errors.New("the secret is not TOML")
	}
	if objection := cmp.Or(ownedKeyIn(document), ignoredKeyIn(Patch{Text: text}, all)); objection != "" {
		return "", errors.New(objection)
	}
	return text, nil
}

// texts returns the strings that the patch sets, which a log may quote one by one.
func (p Patch) texts() []string {
	var document any
	_ = toml.Unmarshal([]byte(p.Reveal()), &document) // It was checked when it was read.
	var texts []string
	var walk func(any)
	walk = func(value any) {
		switch value := value.(type) {
		case string:
			texts = append(texts, value)
		case []any:
			for _, item := range value {
				walk(item)
			}
		case map[string]any:
			for _, item := range value {
				walk(item)
			}
		}
	}
	walk(document)
	return texts
}
