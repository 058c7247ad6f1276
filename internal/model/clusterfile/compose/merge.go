package compose

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/owned"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/upstream"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Files are merged as trees, before they are decoded, so that each value keeps its file and line, and only the result
// must be complete. The Go types say which rule holds where.

// freeForm is the type of a mapping that no struct describes.
var freeForm = reflect.TypeFor[map[string]any]()

// writtenAs has the types whose mappings have other keys than their fields.
var writtenAs = map[reflect.Type]reflect.Type{
	reflect.TypeFor[clusterfile.Value]():    reflect.TypeFor[clusterfile.Secret](),
	reflect.TypeFor[clusterfile.Values]():   freeForm,
	reflect.TypeFor[clusterfile.Manifest](): freeForm,
	freeForm.Elem():                         freeForm,
}

// alternatives are sets of keys that exclude each other. A file that gives one drops the others that it inherits.
var alternatives = map[reflect.Type][][]string{
	reflect.TypeFor[clusterfile.Secret]():     {{"env"}, {"file"}},
	reflect.TypeFor[clusterfile.File]():       {{"content"}, {"source"}},
	reflect.TypeFor[clusterfile.OwnFile]():    {{"content"}, {"source"}},
	reflect.TypeFor[clusterfile.Addon]():      {{"manifests"}, {"kustomize"}, {"chart", "values", "secretValues", "skipCRDs"}},
	reflect.TypeFor[clusterfile.Chart]():      {{"path"}, {"repository", "name", "version"}},
	reflect.TypeFor[clusterfile.Authority]():  {{"cert", "key"}, {"vault"}},
	reflect.TypeFor[clusterfile.Vault]():      {{"token"}, {"appRole"}},
	reflect.TypeFor[clusterfile.NodeSource](): {{"terraform"}, {"tofu"}, {"ansible"}, {"command"}},
	reflect.TypeFor[clusterfile.Health]():     {{"url"}, {"command"}},
}

// extend lays a value of type t over the one that it inherits, and returns the result. It uses up both.
func extend(base, over *yamltree.Element, t reflect.Type) *yamltree.Element {
	t = yamltree.Indirect(t)
	t = cmp.Or(writtenAs[t], t)
	both := func(kind yaml.Kind) bool { return base.Is(kind) && over.Is(kind) }
	switch {
	case both(yaml.MappingNode) && (t.Kind() == reflect.Struct || t.Kind() == reflect.Map):
		over.SetChildren(extendKeys(base, over, t))
	case !both(yaml.SequenceNode) || len(over.Children) == 0 || t.Kind() != reflect.Slice:
	case t.Elem() == reflect.TypeFor[nodemeta.Taint]():
		over.SetChildren(append(keptTaints(base, over), over.Children...))
	case hasNames(t.Elem()):
		over.SetChildren(extendItems(base.Children, over.Children, t.Elem()))
	}
	return over
}

func extendKeys(base, over *yamltree.Element, t reflect.Type) []*yamltree.Element {
	merged := slices.DeleteFunc(base.Children, func(e *yamltree.Element) bool { return isExcluded(e.Name(), over, t) })
	inherited := map[string]int{}
	for i, e := range merged {
		inherited[settingOf(e, t)] = i
	}
	// A key with no value is absent from a struct, and a group with none adds nothing. In other maps it is a value.
	nullCounts := t.Kind() == reflect.Map && t.Elem() != reflect.TypeFor[clusterfile.Settings]()
	for _, e := range over.Children {
		i, ok := inherited[settingOf(e, t)]
		delete(inherited, settingOf(e, t)) // A file that gives a setting twice keeps both, and is told so.
		switch {
		case !ok:
			merged = append(merged, e)
		case e.Given() || nullCounts:
			merged[i] = extend(merged[i], e, typeOfKey(t, e.Name()))
		}
	}
	return merged
}

// isExcluded reports whether a mapping has chosen an alternative to the key.
func isExcluded(key string, mapping *yamltree.Element, t reflect.Type) bool {
	isGiven := func(key string) bool { return mapping.Get(key).Given() }
	own := slices.IndexFunc(alternatives[t], func(keys []string) bool { return slices.Contains(keys, key) })
	chosen := slices.IndexFunc(alternatives[t], func(keys []string) bool { return slices.ContainsFunc(keys, isGiven) })
	return own >= 0 && chosen >= 0 && own != chosen
}

// settingOf is the same for keys that set the same thing: a flag with or without dashes, or a label and its removal.
func settingOf(key *yamltree.Element, mapping reflect.Type) string {
	switch {
	case mapping == reflect.TypeFor[clusterfile.Args]():
		return owned.FlagName(key)
	case mapping == reflect.TypeFor[map[string]string]():
		bare, _ := nodemeta.Removal(key.Name())
		return bare
	}
	return key.Name()
}

func typeOfKey(mapping reflect.Type, key string) reflect.Type {
	if mapping.Kind() == reflect.Map {
		return mapping.Elem()
	}
	for _, f := range yamltree.FieldsOf(mapping) {
		if f.Key == key {
			return cmp.Or(upstream.EmbeddedType(f), f.Type)
		}
	}
	return freeForm
}

// hasNames reports whether the items of a list are told apart by name. Lists of upstream's types are replaced, as in groups.
func hasNames(item reflect.Type) bool {
	isOwn := item.Kind() == reflect.Struct && strings.HasPrefix(item.PkgPath(), reflect.TypeFor[clusterfile.Cluster]().PkgPath())
	return isOwn && typeOfKey(item, "name").Kind() == reflect.String
}

// extendItems merges the items that have the same name, and appends the others. A node that has no name on one side is
// known by its address.
func extendItems(base, over []*yamltree.Element, t reflect.Type) []*yamltree.Element {
	name := func(item *yamltree.Element) string { return item.Get("name").Text() }
	address := func(item *yamltree.Element) string {
		return strings.Join(lists.Map(item.Get("address").OneOrMany(), (*yamltree.Element).Text), ",")
	}
	byName, byAddress, used := map[string]int{}, map[string]int{}, map[int]bool{}
	for i, item := range base {
		byName[name(item)], byAddress[address(item)] = i, i
	}
	delete(byName, "")
	delete(byAddress, "")
	for _, item := range over {
		i, found := byName[name(item)]
		if !found {
			i, found = byAddress[address(item)]
			found = found && (name(item) == "" || name(base[i]) == "")
		}
		if found && !used[i] {
			base[i], used[i] = extend(base[i], item, t), true
		} else {
			base = append(base, item)
		}
	}
	return base
}

// keptTaints returns the inherited taints that stay, which some do if the new list only removes.
func keptTaints(base, over *yamltree.Element) (kept []*yamltree.Element) {
	inherited, own := nodemeta.ReadTaints(base), nodemeta.ReadTaints(over)
	merged := nodemeta.MergeTaints(inherited, own)
	for i, taint := range inherited {
		if slices.Contains(merged, taint) && !slices.Contains(own, taint) {
			kept = append(kept, base.Children[i])
		}
	}
	return kept
}
