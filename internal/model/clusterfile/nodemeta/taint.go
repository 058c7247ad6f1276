// Package nodemeta is the labels, annotations and taints that a cluster file gives a Node: how they are
// written, checked and inherited. A key that ends in a dash is one that the Node must not have.
package nodemeta

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Taint is a taint of the Node.
type Taint struct {
	// The taint's key. One that ends in - is removed from the Node.
	Key string `json:"key" required:"true"`
	// The taint's value.
	Value string `json:"value,omitempty"`
	// What happens to pods that do not tolerate the taint. A removal without one covers every effect.
	Effect string `json:"effect,omitempty" enum:"NoSchedule,PreferNoSchedule,NoExecute"`
}

var taintEffects = []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}

func (t Taint) removes() bool {
	_, remove := Removal(t.Key)
	return remove
}

// MergeTaints replaces base, unless over is nil, or only removes: then the rest of base stays.
func MergeTaints(base, over []Taint) []Taint {
	if over == nil {
		return slices.Clone(base)
	}
	if len(over) == 0 || !lists.All(over, Taint.removes) {
		return slices.Clone(over)
	}
	removed := make(map[Taint]bool, len(over))
	for _, t := range over {
		removed[t] = true
	}
	kept := lists.Without(base, func(t Taint) bool {
		bare, _ := Removal(t.Key)
		return removed[Taint{Key: bare + "-"}] || removed[Taint{Key: bare + "-", Effect: t.Effect}]
	})
	return append(kept, over...)
}

// ReadTaints reads and checks a list of taints.
func ReadTaints(e *yamltree.Element) []Taint {
	if !e.Expect(yaml.SequenceNode, "a list") {
		return nil
	}
	taints := make([]Taint, len(e.Children))
	seen := yamltree.FirstSeen[Taint]{}
	for i, item := range e.Children {
		t := readTaint(item)
		taints[i] = t
		if t.Key == "" {
			continue
		}
		key := taintPart(item, "key")
		if first := seen.Again(Taint{Key: t.Key, Effect: t.Effect}, item); first != nil {
			key.Fail("duplicate taint; %s has the same key and effect", first.Where())
		}
		opposed := []string{t.Effect, ""}
		if t.Effect == "" {
			opposed = taintEffects
		}
		for _, effect := range opposed {
			if first := seen[Taint{Key: oppositeKey(t.Key), Effect: effect}]; first != nil {
				key.Fail("the taint is both set and removed; see %s", first.Where())
			}
		}
	}
	return taints
}

func readTaint(e *yamltree.Element) Taint {
	var t Taint
	switch {
	case e.Is(yaml.MappingNode):
		e.DecodeStruct(&t)
	case !e.Expect(yaml.ScalarNode, "KEY[=VALUE]:EFFECT or a mapping"):
		return t
	default:
		if t = SplitTaint(e.ReadText()); t.Key == "" {
			e.Fail("has no key; write KEY[=VALUE]:EFFECT")
		}
		e.CheckChoiceText(t.Effect, taintEffects)
	}
	t.check(e)
	return t
}

// SplitTaint reads kubectl's forms: KEY[=VALUE]:EFFECT, and KEY[:EFFECT]- for a
// removal, in which kubectl ignores a value.
func SplitTaint(text string) Taint {
	var t Taint
	text, remove := Removal(text)
	text, t.Effect, _ = strings.Cut(text, ":")
	t.Key, t.Value, _ = strings.Cut(text, "=")
	if remove {
		t.Key += "-"
		if t.Effect != "" {
			t.Value = ""
		}
	}
	return t
}

func (t Taint) check(e *yamltree.Element) {
	bare, remove := Removal(t.Key)
	if key := taintPart(e, "key"); t.Key != "" && len(validation.IsQualifiedName(bare)) > 0 {
		key.Fail("%s is not a valid key: use "+validate.LabelKeyRule, yamltree.Quote(t.Key))
	} else if owner := metadataOwner(bare); owner != "" {
		key.Fail("%s manages this key; it cannot be set or removed", owner)
	}
	if value := taintPart(e, "value"); remove && t.Value != "" {
		value.Fail(removalValueAdvice)
	} else {
		validate.LabelText(value, t.Value)
	}
	switch {
	case remove || t.Effect != "":
	case e.Is(yaml.MappingNode):
		e.Get("effect").Fail("is required; use %s", yamltree.OrList(taintEffects))
	default:
		e.Fail("has no effect; write KEY[=VALUE]:EFFECT with %s, or KEY- to remove the taint", yamltree.OrList(taintEffects))
	}
}

// taintPart is where a problem with one part of a taint belongs.
func taintPart(taint *yamltree.Element, key string) *yamltree.Element {
	if taint.Is(yaml.MappingNode) {
		return taint.Get(key)
	}
	return taint
}
