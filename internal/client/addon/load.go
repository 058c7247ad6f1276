// Package addon reads the user's add-ons, compares them with a cluster, and applies
// them: objects by server-side apply, and charts as ordinary Helm releases.
package addon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

type object = *unstructured.Unstructured

// Charts returns the archive of a chart from a repository.
type Charts func(context.Context, clusterfile.Chart) ([]byte, error)

// Addon is an item of the cluster file, with all that it refers to.
type Addon struct {
	clusterfile.Addon
	// Digest covers all of it but its secrets.
	Digest string
	// Network says that it has a pod which writes a CNI configuration.
	Network bool

	// objects are applied by Slipway itself. Of a chart, they are those in crds/.
	objects []object
	// rendered are what a chart's templates make without a cluster.
	rendered []object
	// chart is nil for manifests and a kustomization.
	chart *chart
	// images are those that its pods name.
	images []string
}

// Load reads every add-on of a resolved cluster file, and reports all that is wrong with them.
func Load(ctx context.Context, c *clusterfile.Cluster, charts Charts) ([]Addon, error) {
	addons, owners := make([]Addon, len(c.Addons)), map[state.AddonObject]claim{}
	var errs []error
	for i, item := range c.Addons {
		a := &addons[i]
		a.Addon = item
		err := a.load(ctx, c, charts)
		if err == nil {
			err = a.claim(owners)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("add-on %s: %w", item.Name, err))
		}
	}
	return addons, errors.Join(errs...)
}

func (a *Addon) load(ctx context.Context, c *clusterfile.Cluster, charts Charts) (err error) {
	var public string
	switch {
	case a.Manifests != "":
		a.objects, err = readManifests(a.Local())
	case a.Kustomize != "":
		a.objects, err = kustomize(a.Local())
	default:
		if a.chart, err = loadChart(ctx, a.Addon, charts); err != nil {
			return err
		}
		public = a.chart.public
		if a.objects, a.rendered, err = a.chart.renderAlone(ctx, a.Addon, c.Kubernetes); a.SkipCRDs {
			a.objects = nil
		}
	}
	if err == nil && a.chart == nil && len(a.objects) == 0 {
		// An add-on that renders nothing is refused, since applying it would prune all of its objects.
		return fmt.Errorf("%s holds no object; to remove the add-on, take it out of the file", a.Local())
	}
	for _, o := range a.objects {
		foldStringData(o)
		public += toYAML(withoutSecretData(o, nil).Object)
	}
	a.Digest = state.Digest([]byte(a.Home() + public))[:16]
	for _, o := range slices.Concat(a.objects, a.rendered) {
		a.inspectPods(o.Object)
	}
	return err
}

type claim struct {
	addon  string
	object object
}

// claim drops an object that an earlier add-on has too. Two that differ would undo each other.
func (a *Addon) claim(owners map[state.AddonObject]claim) (err error) {
	a.objects = slices.DeleteFunc(a.objects, func(o object) bool {
		ref := refOf(o)
		if ref.Namespace == "" && !isFoundation(o) && !strings.HasPrefix(ref.Kind, "Cluster") {
			ref.Namespace = a.Home()
		}
		first, taken := owners[ref]
		if !taken {
			owners[ref] = claim{a.Name, o}
		} else if !reflect.DeepEqual(first.object, o) {
			err = errors.Join(err, fmt.Errorf("%s is in the add-on %s already, and differs; skipCRDs leaves out a chart's CRDs",
				refOf(o), first.addon))
		}
		return taken
	})
	return err
}

// inspectPods finds pod templates wherever they are, in a kind of any API.
func (a *Addon) inspectPods(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			a.inspectPods(item)
		}
	case map[string]any:
		if _, isPod := value["containers"].([]any); !isPod {
			for _, field := range value {
				a.inspectPods(field)
			}
			return
		}
		var pod struct {
			Containers, InitContainers []struct{ Image string }
			Volumes                    []struct{ HostPath struct{ Path string } }
		}
		text, _ := json.Marshal(value) // it was decoded from JSON
		_ = json.Unmarshal(text, &pod) // what does not fit is the API's to refuse
		for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
			a.images = append(a.images, container.Image)
		}
		for _, volume := range pod.Volumes {
			cniDirs := []string{layout.CNIConfigDir, path.Dir(layout.CNIConfigDir)}
			a.Network = a.Network || slices.Contains(cniDirs, path.Clean(volume.HostPath.Path))
		}
	}
}

// Admits says that the add-on has objects, such as webhooks, that decide which other objects the API admits.
func (a *Addon) Admits() bool {
	return slices.ContainsFunc(slices.Concat(a.objects, a.rendered), func(o object) bool { return refOf(o).Admits() })
}

// HasJobs says that there is a Job among its objects or its chart's hooks.
func (a *Addon) HasJobs() bool {
	return slices.ContainsFunc(slices.Concat(a.objects, a.rendered), func(o object) bool { return o.GetKind() == "Job" })
}

// Doubt says why a chart cannot be rendered without a cluster, which may be no fault. Its images are then unknown.
func (a *Addon) Doubt() error {
	if a.chart == nil || a.chart.doubt == nil {
		return nil
	}
	return fmt.Errorf("add-on %s cannot be rendered without a cluster: %w", a.Name, a.chart.doubt)
}

// Images lists those that the add-ons' pods and hooks name, and those that the file adds to them.
// It fails for a chart whose images cannot be told, unless the file lists some.
func Images(addons []Addon) ([]string, error) {
	var images []string
	for _, a := range addons {
		if err := a.Doubt(); err != nil && len(a.Images) == 0 {
			return nil, fmt.Errorf("%w\n  Correct it, or list its images under images", err)
		}
		images = slices.Concat(images, a.images, a.Images)
	}
	slices.Sort(images)
	return slices.DeleteFunc(slices.Compact(images), func(image string) bool { return image == "" }), nil
}
