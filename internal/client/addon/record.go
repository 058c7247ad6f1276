package addon

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

const (
	recordFormat = 1
	recordKey    = "record"
)

// record is what an add-on may have put in the cluster. An entry is saved before the thing is made.
type record struct {
	Format  int                 `json:"format"`
	Order   int                 `json:"order"`
	Objects []state.AddonObject `json:"objects,omitempty"`
	// Digest is the add-on's when it was last applied whole.
	Digest string `json:"digest,omitempty"`
	// Release is the namespace of its Helm release, if it has one.
	Release string `json:"release,omitempty"`
	// Failure is set while the add-on cannot be applied.
	Failure *failure `json:"failure,omitempty"`
}

func recordRef(addon string) state.AddonObject {
	ref := state.ObjectRef{Kind: "ConfigMap", Namespace: metav1.NamespaceSystem, Name: state.AddonRecordPrefix + addon}
	return state.AddonObject{ObjectRef: ref}
}

// records returns them by the add-on's name.
func (c *Cluster) records(ctx context.Context) (map[string]*record, error) {
	list, err := c.core("configmaps").Namespace(metav1.NamespaceSystem).
		List(ctx, metav1.ListOptions{LabelSelector: state.ManagedByLabel + "=" + state.ManagedBy})
	if err != nil {
		return nil, err
	}
	records := map[string]*record{}
	for _, item := range list.Items {
		name, isRecord := strings.CutPrefix(item.GetName(), state.AddonRecordPrefix)
		if !isRecord {
			continue
		}
		text, _, _ := unstructured.NestedString(item.Object, "data", recordKey)
		records[name] = &record{}
		if err := json.Unmarshal([]byte(text), records[name]); err != nil {
			return nil, fmt.Errorf("%s is damaged, so delete it: %w", recordRef(name), err)
		} else if format := records[name].Format; format > recordFormat {
			return nil, fmt.Errorf("%s has format %d and this Slipway reads up to %d: use a newer Slipway",
				recordRef(name), format, recordFormat)
		}
	}
	return records, nil
}

func (c *Cluster) save(ctx context.Context, addon string, r record) error {
	r.Format = recordFormat
	o := newObject(recordRef(addon))
	withLabel(o, state.ManagedByLabel, state.ManagedBy)
	o.Object["data"] = map[string]any{recordKey: string(yamltree.ToJSON(r))}
	_, err := c.put(ctx, o, fieldManager)
	return err
}

// newObject is for a kind of the core API.
func newObject(ref state.AddonObject) object {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(schema.GroupVersionKind{Version: "v1", Kind: ref.Kind})
	o.SetNamespace(ref.Namespace)
	o.SetName(ref.Name)
	return o
}

// failure is how the file's add-ons were when one of them first failed in its present form. An edit that is made
// after that may be the operator's answer to it, whereas one that was there already may depend on the failed add-on.
type failure struct {
	// Digests has every add-on's, by its name.
	Digests map[string]string `json:"digests"`
}

func (c *Cluster) digests() map[string]string {
	digests := map[string]string{}
	for _, a := range c.addons {
		digests[a.Name] = a.Digest
	}
	return digests
}

// hasFailed says that an add-on has failed in the form that it has in the file.
func (c *Cluster) hasFailed(name string, r *record) bool {
	return r != nil && r.Failure != nil && r.Failure.Digests[name] == c.digests()[name]
}

// recordFailure keeps the first failure of each form of an add-on. The record loses it once the add-on is applied whole.
func (c *Cluster) recordFailure(ctx context.Context, name string) error {
	records, err := c.records(ctx)
	r := records[name]
	if err != nil || r == nil || c.hasFailed(name, r) {
		return err
	}
	r.Failure = &failure{Digests: c.digests()}
	return c.save(ctx, name, *r)
}

// editedSinceFailure names the other add-ons that have been changed, added or dropped since one has failed.
func (c *Cluster) editedSinceFailure(name string, r *record) []string {
	if !c.hasFailed(name, r) {
		return nil
	}
	then, now := r.Failure.Digests, c.digests()
	all := maps.Clone(then)
	maps.Copy(all, now)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(other string) bool { return then[other] == now[other] })
}
