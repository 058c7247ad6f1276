package state

import (
	"slices"
	"strings"
)

// Addon is how one of the user's add-ons differs from the cluster file. The zero value is one that is up to date.
type Addon struct {
	// New says that the cluster has no record of it, and Gone that the file no longer has it.
	New, Gone bool
	// Order is its place in the list when it was last applied.
	Order int
	// Task is what has to be done besides the objects, such as to install a chart.
	Task    string
	Changes []ObjectChange
	Prunes  []AddonObject
	// Clashes are those of its objects that Slipway keeps for itself.
	Clashes []AddonObject
	// Lacks says why it is not ready.
	Lacks string
	// EditedSinceFailure names the other add-ons that have been edited since this one, as it is now, could not be applied.
	EditedSinceFailure []string
}

// Differs says that applying it would change something.
func (a Addon) Differs() bool {
	return a.New || a.Gone || a.Task != "" || len(a.Changes)+len(a.Prunes) > 0
}

// Changed lists the objects that differ.
func (a Addon) Changed() []AddonObject {
	var changed []AddonObject
	for _, change := range a.Changes {
		changed = append(changed, change.AddonObject)
	}
	return changed
}

// AddonObject names an object of any kind.
type AddonObject struct {
	// Group is empty for the core API.
	Group string `json:"group,omitempty"`
	ObjectRef
}

func (o AddonObject) String() string {
	return o.Kind + "/" + strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
}

// HoldsData says that deleting the object deletes more than it.
func (o AddonObject) HoldsData() bool {
	switch o.Group + "/" + o.Kind {
	case "apiextensions.k8s.io/CustomResourceDefinition", "/Namespace", "/PersistentVolumeClaim", "/PersistentVolume":
		return true
	}
	return false
}

// Admits says that the object rules on which others the API admits: it is a CRD, one of Kubernetes' own
// means of admission, or a policy of Kyverno or Gatekeeper.
func (o AddonObject) Admits() bool {
	switch o.Group {
	case "":
		return o.Kind == "ResourceQuota" || o.Kind == "LimitRange"
	case "admissionregistration.k8s.io", "apiextensions.k8s.io":
		return true
	}
	return strings.HasSuffix("."+o.Group, ".kyverno.io") || strings.HasSuffix(o.Group, ".gatekeeper.sh")
}

// MayRunPods says that the object is a workload, or a custom resource, which may stand for one.
func (o AddonObject) MayRunPods() bool {
	switch o.Kind {
	case "Pod", "ReplicationController", "ReplicaSet", "Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob":
		return true
	}
	return strings.Contains(o.Group, ".") && !strings.HasSuffix(o.Group, ".k8s.io")
}

// ObjectChange has an object as YAML, with a Secret's values masked. Before is empty for a new one.
type ObjectChange struct {
	AddonObject
	Before, After string
}

// ChangesImages says that the object's fields named image differ.
func (c ObjectChange) ChangesImages() bool {
	images := func(yaml string) []string {
		var found []string
		for line := range strings.Lines(yaml) {
			if image, is := strings.CutPrefix(strings.TrimLeft(line, " -"), "image:"); is {
				found = append(found, image)
			}
		}
		return found
	}
	return !slices.Equal(images(c.Before), images(c.After))
}

// AddonRecordPrefix begins the name of the ConfigMap in kube-system that lists what an add-on has put in the cluster.
const AddonRecordPrefix = "slipway-addon-"

// KeepAnnotation with the value keep spares an object that has left its add-on. Helm's is taken for all.
const KeepAnnotation = "helm.sh/resource-policy"
