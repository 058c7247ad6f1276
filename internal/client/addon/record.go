package addon

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-k8s/slipway/internal/model/state"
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
	list, err := c.dynamic.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).Namespace(metav1.NamespaceSystem).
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
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	o := newObject(recordRef(addon))
	withLabel(o, state.ManagedByLabel, state.ManagedBy)
	if err := unstructured.SetNestedField(o.Object, string(text), "data", recordKey); err != nil {
		return err
	}
	_, err = c.put(ctx, o, fieldManager)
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
