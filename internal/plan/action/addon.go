package action

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Addon is what the plan needs to know about one of the user's add-ons.
type Addon struct {
	Name string
	// Digest covers all of it but its secrets.
	Digest string
	// Network says that it brings a pod network.
	Network bool
	// Admits says that it rules on which objects the API admits.
	Admits bool
	// HasJobs says that there is a Job among its objects or its chart's hooks.
	HasJobs bool
}

// ApplyAddon brings one of the user's add-ons up to date, or removes one that has left the file.
type ApplyAddon struct {
	Addon
	// Prunes are all that it may delete.
	Prunes []state.AddonObject
	// Changes are the objects that were seen to differ.
	Changes []state.AddonObject
}

func (a ApplyAddon) Predict(c *state.Cluster, _ *state.Host) { AddonReady{a.Name}.Predict(c, nil) }

// DeleteRecords deletes ConfigMaps of kube-system.
type DeleteRecords struct{ Names []string }

func (a DeleteRecords) Predict(c *state.Cluster, _ *state.Host) {
	maps.DeleteFunc(c.API.Get().Objects, func(ref state.ObjectRef, _ json.RawMessage) bool {
		return ref.Kind == "ConfigMap" && slices.Contains(a.Names, ref.Name)
	})
}

// AddonReady holds once all of an add-on's objects are ready.
type AddonReady struct{ Name string }

func (u AddonReady) Predict(c *state.Cluster, _ *state.Host) {
	if c.Addons == nil {
		c.Addons = map[string]state.Addon{}
	}
	c.Addons[u.Name] = state.Addon{}
}
