package spec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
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

// CheckPatch reports what is wrong with a TOML patch for containerd's configuration. all holds every
// patch of the same list.
func CheckPatch(e *element, patch string, all []string) {
	var document any // A patch may hold any of containerd's keys.
	if err := toml.Unmarshal([]byte(patch), &document); err != nil {
		e.fail("is not TOML: %s", strings.TrimPrefix(err.Error(), "toml: "))
	}
	if problem := cmp.Or(ownedKeyIn(document), ignoredKeyIn(patch, all)); problem != "" {
		e.fail("%s", problem)
	}
}

// CheckSecretPatch is CheckPatch for a secret. It leaves out the parser's message, which may quote the text.
func CheckSecretPatch(patch string, all []string) error {
	var document any
	if err := toml.Unmarshal([]byte(patch), &document); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return fmt.Errorf("the secret is not TOML, at its line %d", line)
		}
		return errors.New("the secret is not TOML")
	}
	if problem := cmp.Or(ownedKeyIn(document), ignoredKeyIn(patch, all)); problem != "" {
		return errors.New(problem)
	}
	return nil
}

// ownedKeyIn returns the problem with the first key of a decoded containerd patch that Slipway manages, or "".
func ownedKeyIn(document any) string {
	for _, owned := range ownedContainerdKeys {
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

// readPatch reads a secret patch, and checks it like one that is given in place.
func (r *resolver) readPatch(ref reference, all []Patch) (string, error) {
	text, err := r.readText(ref)
	if err != nil {
		return "", err
	}
	if err := CheckSecretPatch(text, revealPatches(all)); err != nil {
		return "", err
	}
	return text, nil
}

func revealPatches(patches []Patch) []string {
	texts := make([]string, len(patches))
	for i, p := range patches {
		texts[i] = p.Reveal()
	}
	return texts
}

// PatchStrings returns the strings that a patch sets, which a log may quote one by one.
func PatchStrings(patch string) []string {
	var document any
	_ = toml.Unmarshal([]byte(patch), &document) // It was checked when it was read.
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
