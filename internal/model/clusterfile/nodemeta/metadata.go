package nodemeta

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// maxAnnotations is the API server's limit on the annotations of one object.
const maxAnnotations = 256 << 10

// Removal returns the key of a label, annotation or taint without its trailing dash, and whether it had
// one. The dash means that the key must not be on the Node.
func Removal(key string) (bare string, remove bool) { return strings.CutSuffix(key, "-") }

// oppositeKey returns "key-" for "key", and "key" for "key-".
func oppositeKey(key string) string {
	if bare, remove := Removal(key); remove {
		return bare
	}
	return key + "-"
}

// Merge merges labels or annotations. A key in over cancels its opposite in base.
func Merge(base, over map[string]string) map[string]string {
	if len(base)+len(over) == 0 {
		return nil
	}
	merged := make(map[string]string, len(base)+len(over))
	maps.Copy(merged, base)
	maps.Copy(merged, over)
	for key := range over {
		delete(merged, oppositeKey(key))
	}
	return merged
}

// CheckLabels checks a mapping of labels.
func CheckLabels(labels *yamltree.Element) {
	checkRemovals(labels)
	for _, label := range labels.Keys() {
		validate.LabelValue(label)
		checkKey(label, label.Name(), "label")
	}
}

// CheckAnnotations checks a mapping of annotations.
func CheckAnnotations(annotations *yamltree.Element) {
	checkRemovals(annotations)
	size := 0
	for _, annotation := range annotations.Keys() {
		size += len(annotation.Name()) + len(annotation.Text())
		checkKey(annotation, strings.ToLower(annotation.Name()), "annotation")
	}
	if size > maxAnnotations {
		annotations.Fail("a Node's annotations may take %d KiB at most", maxAnnotations>>10)
	}
}

// checkKey checks the key of a label or an annotation. what says which of the two it is.
func checkKey(e *yamltree.Element, key, what string) {
	bare, _ := Removal(key)
	if len(validation.IsQualifiedName(bare)) > 0 {
		e.FailKey("not a valid %s key: use "+validate.LabelKeyRule, what)
	} else if owner := metadataOwner(bare); owner != "" {
		e.FailKey("%s manages this %s; it cannot be set or removed", owner, what)
	}
}

const removalValueAdvice = "a key that ends in - is removed from the Node, and takes no value"

// checkRemovals checks the removals among labels or annotations.
func checkRemovals(metadata *yamltree.Element) {
	seen := yamltree.FirstSeen[string]{}
	for _, entry := range metadata.Keys() {
		bare, remove := Removal(entry.Name())
		if remove && entry.Text() != "" {
			entry.Fail(removalValueAdvice)
		}
		if first := seen.Again(bare, entry); first != nil {
			entry.FailKey("%s is both set and removed; see %s", yamltree.Quote(bare), first.Where())
		}
	}
}

// metadataOwner returns who manages a key of a label, annotation or taint, or "" if the user may.
func metadataOwner(key string) string {
	switch {
	case strings.HasPrefix(key, "slipway/"):
		return "Slipway"
	case slices.Contains([]string{corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable}, key):
		return "Kubernetes"
	}
	return ""
}
