package upstream

import (
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	logsv1 "k8s.io/component-base/logs/api/v1"
	proxyv1alpha1 "k8s.io/kube-proxy/config/v1alpha1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/owned"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// configTypes are the upstream configurations that the file embeds, by kind.
var configTypes = map[string]reflect.Type{
	"KubeletConfiguration":       reflect.TypeFor[kubeletv1beta1.KubeletConfiguration](),
	"KubeSchedulerConfiguration": reflect.TypeFor[schedulerv1.KubeSchedulerConfiguration](),
	"KubeProxyConfiguration":     reflect.TypeFor[proxyv1alpha1.KubeProxyConfiguration](),
}

// PluginArgs are the arguments of upstream's scheduler plugins, by plugin.
var PluginArgs = map[string]reflect.Type{
	"DefaultPreemption":               reflect.TypeFor[schedulerv1.DefaultPreemptionArgs](),
	"DynamicResources":                reflect.TypeFor[schedulerv1.DynamicResourcesArgs](),
	"InterPodAffinity":                reflect.TypeFor[schedulerv1.InterPodAffinityArgs](),
	"NodeAffinity":                    reflect.TypeFor[schedulerv1.NodeAffinityArgs](),
	"NodeResourcesBalancedAllocation": reflect.TypeFor[schedulerv1.NodeResourcesBalancedAllocationArgs](),
	"NodeResourcesFit":                reflect.TypeFor[schedulerv1.NodeResourcesFitArgs](),
	"PodTopologySpread":               reflect.TypeFor[schedulerv1.PodTopologySpreadArgs](),
	"VolumeBinding":                   reflect.TypeFor[schedulerv1.VolumeBindingArgs](),
}

var (
	rawType = reflect.TypeFor[runtime.RawExtension]()
	// flushType is a duration that may also be a number of nanoseconds.
	flushType = reflect.TypeFor[logsv1.TimeOrMetaDuration]()
)

// TextTypes are upstream's types that are written as text, with what that text must be.
var TextTypes = map[reflect.Type]string{
	reflect.TypeFor[metav1.Duration]():        "a duration with a unit, such as 30s or 5m",
	flushType:                                 "a duration with a unit, such as 30s or 5m",
	reflect.TypeFor[metav1.Time]():            "a time such as 2030-01-02T15:04:05Z",
	reflect.TypeFor[resource.Quantity]():      "a quantity such as 100Mi",
	reflect.TypeFor[resource.QuantityValue](): "a quantity such as 100Mi",
	reflect.TypeFor[[]byte]():                 "base64",
}

// hugeExponent finds quantities that upstream's parser would take minutes over.
var hugeExponent = regexp.MustCompile(`[eE][-+]?\d{3}|\d{100}`)

// ReadConfig checks an embedded configuration against upstream's type, and
// returns it as JSON without apiVersion and kind, or nil if it sets nothing.
func ReadConfig(e *yamltree.Element, t reflect.Type) json.RawMessage {
	object := configObject(e, t)
	delete(object, "apiVersion")
	delete(object, "kind")
	if len(object) == 0 {
		return nil
	}
	return yamltree.ToJSON(object)
}

// configObject reads a struct or a map. A key whose value is null is left out.
func configObject(e *yamltree.Element, t reflect.Type) map[string]json.RawMessage {
	object := map[string]json.RawMessage{}
	if !e.Expect(yaml.MappingNode, "a mapping") {
		return object
	}
	add := func(child *yamltree.Element, t reflect.Type) {
		if child.Given() {
			child.JSON = configValue(child, t)
			object[child.Name()] = child.JSON
		}
	}
	if t.Kind() == reflect.Struct {
		e.EachField(t, func(f yamltree.Field, child *yamltree.Element) { add(child, f.Type) })
		return object
	}
	for _, child := range e.Children {
		add(child, t.Elem())
	}
	return object
}

func configValue(e *yamltree.Element, t reflect.Type) json.RawMessage {
	t = yamltree.Indirect(t)
	if t == rawType {
		if args, ok := PluginArgs[e.Parent.Get("name").Text()]; ok {
			return configValue(e, args)
		}
		return e.ReadJSON()
	}
	if t == flushType && e.IsInt() {
		return yamltree.ToJSON(e.ReadInt(0, math.MaxInt64))
	}
	if t == reflect.TypeFor[intstr.IntOrString]() {
		if e.IsInt() {
			return yamltree.ToJSON(e.ReadInt(0, math.MaxInt32))
		}
		return yamltree.ToJSON(e.ReadText())
	}
	if want, ok := TextTypes[t]; ok {
		text := yamltree.ToJSON(e.Text())
		if e.Expect(yaml.ScalarNode, want) && !parsesAs(text, t) {
			e.Fail("must be %s", want)
		}
		return text
	}

	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return yamltree.ToJSON(configObject(e, t))
	case t.Kind() == reflect.Slice:
		e.Expect(yaml.SequenceNode, "a list")
		items := make([]json.RawMessage, len(e.Items()))
		for i, item := range e.Items() {
			if !item.Given() {
				item.Fail("the item is empty")
			}
			items[i] = configValue(item, t.Elem())
		}
		return yamltree.ToJSON(items)
	case t.Kind() == reflect.Bool:
		return yamltree.ToJSON(e.ReadBool())
	case zero.CanInt():
		highest := int64(math.MaxInt64) >> (64 - t.Bits())
		return yamltree.ToJSON(e.ReadInt(-highest-1, highest))
	case zero.CanUint():
		return yamltree.ToJSON(e.ReadInt(0, math.MaxInt64>>max(0, 63-t.Bits())))
	case zero.CanFloat():
		return yamltree.ToJSON(e.ReadFloat())
	}
	return yamltree.ToJSON(e.ReadText())
}

// parsesAs reports whether upstream would accept a JSON string for one of the TextTypes.
func parsesAs(text json.RawMessage, t reflect.Type) bool {
	if t.Kind() == reflect.Struct && hugeExponent.Match(text) {
		return false
	}
	return json.Unmarshal(text, reflect.New(t).Interface()) == nil
}

// EmbeddedType returns the upstream configuration that a field's config tag names, or nil.
func EmbeddedType(f yamltree.Field) reflect.Type { return configTypes[f.Tag.Get("config")] }

// CheckGates reports the feature gates in a component's flags and configuration that Kubernetes has removed.
// An image of the user's may have any gate.
func CheckGates(component *yamltree.Element) {
	const problem = "Kubernetes no longer has the gate %s, and would not start with it, so remove it"
	if component.Get("image").Given() {
		return
	}
	for _, gate := range component.Get("config", "featureGates").Keys() {
		if release.IsRemovedGate(gate.Name()) {
			gate.FailKey(problem, gate.Name())
		}
	}
	flag := lists.Find(component.Get("args").Keys(), func(e *yamltree.Element) bool { return owned.FlagName(e) == "feature-gates" })
	if flag == nil {
		return
	}
	for _, list := range flag.OneOrMany() {
		for gate := range strings.SplitSeq(list.Text(), ",") {
			if name, _, _ := strings.Cut(strings.TrimSpace(gate), "="); release.IsRemovedGate(name) {
				list.Fail(problem, name)
			}
		}
	}
}
