package upstream

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/owned"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// CheckPatch reports what is wrong with a TOML patch for containerd's configuration. all holds every
// patch of the same list.
func CheckPatch(e *yamltree.Element, patch string, all []string) {
	var document any // A patch may hold any of containerd's keys.
	if err := toml.Unmarshal([]byte(patch), &document); err != nil {
		e.Fail("is not TOML: %s", strings.TrimPrefix(err.Error(), "toml: "))
	}
	if problem := cmp.Or(owned.ContainerdKeyProblem(document), ignoredKeyProblem(patch, all)); problem != "" {
		e.Fail("%s", problem)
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
	if problem := cmp.Or(owned.ContainerdKeyProblem(document), ignoredKeyProblem(patch, all)); problem != "" {
		return errors.New(problem)
	}
	return nil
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
