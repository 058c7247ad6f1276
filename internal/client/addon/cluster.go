package addon

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// The managers of the fields that Slipway sets. Helm's own name lets helm take a release over.
const (
	fieldManager = "slipway-addons"
	helmManager  = "helm"
)

// Set is a file's add-ons, in order. Each of its methods opens the cluster anew. away names the nodes whose pods do not count.
type Set []Addon

// Names lists them.
func (s Set) Names() []string { return lists.Map(s, func(a Addon) string { return a.Name }) }

// Observe is Cluster.Observe.
func (s Set) Observe(ctx context.Context, config *rest.Config, away []string) (map[string]state.Addon, error) {
	c, err := Open(config, s, away)
	if err != nil {
		return nil, err
	}
	return c.Observe(ctx)
}

// Apply is Cluster.Apply.
func (s Set) Apply(
	ctx context.Context, config *rest.Config, away []string, name string, prunes []state.AddonObject, report func(string),
) error {
	c, err := Open(config, s, away)
	if err != nil {
		return err
	}
	return c.Apply(ctx, name, prunes, report)
}

// Await is Cluster.Await.
func (s Set) Await(ctx context.Context, config *rest.Config, away []string, name string, report func(string)) error {
	c, err := Open(config, s, away)
	if err != nil {
		return err
	}
	return c.Await(ctx, name, report)
}

// Cluster is one API server, and the add-ons that it should have.
type Cluster struct {
	addons []Addon
	// away are the nodes whose pods are not waited for.
	away []string

	config    *rest.Config
	dynamic   dynamic.Interface
	discovery discovery.CachedDiscoveryInterface
	mapper    *restmapper.DeferredDiscoveryRESTMapper
}

// Open connects on first use. It remembers which kinds there are, so open one for each piece of work.
func Open(config *rest.Config, addons []Addon, away []string) (*Cluster, error) {
	c := &Cluster{addons: addons, away: away, config: config}
	direct, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	c.discovery = memory.NewMemCacheClient(direct)
	c.mapper = restmapper.NewDeferredDiscoveryRESTMapper(c.discovery)
	c.dynamic, err = dynamic.NewForConfig(config)
	return c, err
}

// orderOf returns an add-on's position in the file, or -1 if it has left the file.
func (c *Cluster) orderOf(name string) int {
	return slices.IndexFunc(c.addons, func(a Addon) bool { return a.Name == name })
}

// resource takes an empty version for the one that the API prefers. It also returns the
// object's namespace, which is home for one that names none, and none for a kind without.
func (c *Cluster) resource(ref state.AddonObject, version, home string) (dynamic.ResourceInterface, string, error) {
	mapping, err := c.mapper.RESTMapping(schema.GroupKind{Group: ref.Group, Kind: ref.Kind}, version)
	switch {
	case err != nil:
		return nil, ref.Namespace, err
	case mapping.Scope.Name() != meta.RESTScopeNameNamespace:
		return c.dynamic.Resource(mapping.Resource), "", nil
	case ref.Namespace != "":
		home = ref.Namespace
	}
	return c.dynamic.Resource(mapping.Resource).Namespace(home), home, nil
}

// core returns a resource of the core API.
func (c *Cluster) core(resource string) dynamic.NamespaceableResourceInterface {
	return c.dynamic.Resource(schema.GroupVersionResource{Version: "v1", Resource: resource})
}

// placeAll returns copies of objects in their namespaces, as far as their kinds are known.
func (c *Cluster) placeAll(objects []object, home string) []object {
	placed := make([]object, len(objects))
	for i, o := range objects {
		_, namespace, _ := c.resource(refOf(o), o.GroupVersionKind().Version, home)
		placed[i] = o.DeepCopy()
		placed[i].SetNamespace(namespace)
		if o.GetKind() == "ClusterRole" && o.Object["aggregationRule"] != nil {
			delete(placed[i].Object, "rules") // A controller fills them in.
		}
	}
	return placed
}

// get returns nil for an object that does not exist, or whose kind does not.
func (c *Cluster) get(ctx context.Context, ref state.AddonObject, version string) (object, error) {
	resource, _, err := c.resource(ref, version, "")
	var live object
	if err == nil {
		live, err = resource.Get(ctx, ref.Name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	}
	return live, err
}

// put applies an object that has been placed, and returns the result.
func (c *Cluster) put(ctx context.Context, o object, manager string, dryRun ...string) (object, error) {
	resource, _, err := c.resource(refOf(o), o.GroupVersionKind().Version, "")
	var result object
	if err == nil {
		result, err = resource.Apply(ctx, o.GetName(), o, metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: dryRun})
	}
	if err != nil {
		return nil, fmt.Errorf("apply %s: %w", refOf(o), withoutValues(o, err))
	}
	return result, nil
}

// withoutValues keeps the API, or a webhook, from quoting a Secret that it refuses.
func withoutValues(o object, err error) error {
	status, fromAPI := errors.AsType[*apierrors.StatusError](err)
	if !fromAPI || o.GetKind() != "Secret" || apierrors.IsInvalid(err) || apierrors.IsNotFound(err) {
		return err
	}
	hint := "are all values text, and those under data base64?"
	if apierrors.IsForbidden(err) {
		hint = "does a quota or an admission rule forbid it, or is its namespace being deleted?"
	}
	quiet := *status
	quiet.ErrStatus.Message = fmt.Sprintf("the API answers %d; %s", status.ErrStatus.Code, hint)
	return &quiet
}

// helmAccess is how Helm reaches the cluster, with a namespace for objects that name none.
type helmAccess struct {
	*Cluster
	namespace string
}

func (h helmAccess) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(h.config), nil }

func (h helmAccess) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return h.discovery, nil
}

func (h helmAccess) ToRESTMapper() (meta.RESTMapper, error) { return h.mapper, nil }

func (h helmAccess) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	overrides := &clientcmd.ConfigOverrides{Context: clientapi.Context{Namespace: h.namespace}}
	return clientcmd.NewDefaultClientConfig(clientapi.Config{}, overrides)
}
