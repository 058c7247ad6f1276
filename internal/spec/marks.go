package spec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// maxAnnotations is the API server's limit on the annotations of one object.
const maxAnnotations = 256 << 10

// Removal returns the key of a label, annotation or taint without its trailing
// dash, and whether it had one: then the mark must not be on the Node.
func Removal(key string) (bare string, remove bool) { return strings.CutSuffix(key, "-") }

// twin is the key that says the opposite.
func twin(key string) string {
	if bare, remove := Removal(key); remove {
		return bare
	}
	return key + "-"
}

// mergeMarks merges labels or annotations. A key in over cancels its twin in base.
func mergeMarks(base, over map[string]string) map[string]string {
	merged := mergeMaps(base, over)
	for key := range over {
		delete(merged, twin(key))
	}
	return merged
}

func checkLabels(labels *element) {
	checkTwins(labels)
	for _, label := range labels.keys() {
		checkLabelValue(label)
		bare, _ := Removal(label.name())
		if len(validation.IsQualifiedName(bare)) > 0 {
			label.failKey("not a valid label key: use " + labelKeyRule)
		} else if owner := markOwner(bare); owner != "" {
			label.failKey("%s manages this label; it cannot be set or removed", owner)
		}
	}
}

func checkAnnotations(annotations *element) {
	checkTwins(annotations)
	size := 0
	for _, annotation := range annotations.keys() {
		size += len(annotation.name()) + len(annotation.text())
		bare, _ := Removal(strings.ToLower(annotation.name()))
		if len(validation.IsQualifiedName(bare)) > 0 {
			annotation.failKey("not a valid annotation key: use " + labelKeyRule)
		} else if owner := markOwner(bare); owner != "" {
			annotation.failKey("%s manages this annotation; it cannot be set or removed", owner)
		}
	}
	if size > maxAnnotations {
		annotations.fail("a Node's annotations may take %d KiB at most", maxAnnotations>>10)
	}
}

const removalValueAdvice = "a key that ends in - is removed from the Node, and takes no value"

// checkTwins checks the removals among labels or annotations.
func checkTwins(marks *element) {
	seen := firstSeen[string]{}
	for _, mark := range marks.keys() {
		bare, remove := Removal(mark.name())
		if remove && mark.text() != "" {
			mark.fail(removalValueAdvice)
		}
		if first := seen.again(bare, mark); first != nil {
			mark.failKey("%s is both set and removed; see line %d", quote(bare), first.line())
		}
	}
}

// markOwner names who must own the key, if anyone.
func markOwner(key string) string {
	switch {
	case strings.HasPrefix(key, "slipway/"):
		return "Slipway"
	case slices.Contains([]string{corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable}, key):
		return "Kubernetes"
	}
	return ""
}
