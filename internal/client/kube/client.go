// Package kube reads and writes the Kubernetes API.
//
// It drains nodes with a small loop of its own over the eviction API, so that each round
// can go to another API server, and can say which pod and budget it waits for.
package kube

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

const (
	fieldManager   = "slipway"
	requestTimeout = 15 * time.Second
)

// client-go writes some failures to the process's standard error as well as returning them,
// in the middle of the progress display and of --output json.
func init() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) }

// Client talks to one API server.
type Client struct {
	rest      *rest.RESTClient
	transport *http.Transport
	address   string
}

// New returns a client that connects on first use.
func New(address string, config *tls.Config, dial func(ctx context.Context, network, address string) (net.Conn, error)) (*Client, error) {
	// One connection: requests that start together would otherwise dial one each.
	transport := &http.Transport{DialContext: dial, TLSClientConfig: config, ForceAttemptHTTP2: true, MaxConnsPerHost: 1}
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	scheme.AddUnversionedTypes(schema.GroupVersion{Version: "v1"}, &metav1.Status{})
	client, err := rest.UnversionedRESTClientForConfigAndClient(&rest.Config{
		Host: "https://" + address, QPS: -1, WarningHandler: rest.NoWarnings{},
		ContentConfig: rest.ContentConfig{NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion()},
	}, &http.Client{Transport: transport, Timeout: requestTimeout})
	return &Client{client, transport, address}, err
}

// Config lets other clients share the connection.
func (c *Client) Config() *rest.Config {
	return &rest.Config{Host: "https://" + c.address, Transport: c.transport, QPS: -1, WarningHandler: rest.NoWarnings{}}
}

// Close ends the connection.
func (c *Client) Close() error {
	c.transport.CloseIdleConnections()
	return nil
}

// resource is where the API serves a kind.
type resource struct{ prefix, plural string }

const (
	rbac       = "/apis/rbac.authorization.k8s.io/v1"
	systemPods = "/api/v1/namespaces/kube-system/pods"
)

// managed has every kind of object that Slipway applies.
var managed = map[string]resource{
	"ConfigMap":          {"/api/v1", "configmaps"},
	"Service":            {"/api/v1", "services"},
	"ServiceAccount":     {"/api/v1", "serviceaccounts"},
	"DaemonSet":          {"/apis/apps/v1", "daemonsets"},
	"Deployment":         {"/apis/apps/v1", "deployments"},
	"ClusterRole":        {rbac, "clusterroles"},
	"ClusterRoleBinding": {rbac, "clusterrolebindings"},
	"FlowSchema":         {"/apis/flowcontrol.apiserver.k8s.io/v1", "flowschemas"},
	"Role":               {rbac, "roles"},
	"RoleBinding":        {rbac, "rolebindings"},
}

func (r resource) path(namespace, name string) string {
	if namespace != "" {
		namespace = "namespaces/" + namespace
	}
	return path.Join(r.prefix, namespace, r.plural, name)
}

// Apply sets an object's fields server-side, taking them over from other managers.
func (c *Client) Apply(ctx context.Context, ref state.ObjectRef, object json.RawMessage) error {
	r, known := managed[ref.Kind]
	if !known {
		return fmt.Errorf("cannot apply %s: the kind is unknown", ref)
	}
	apply := func() error {
		return c.rest.Patch(types.ApplyPatchType).AbsPath(r.path(ref.Namespace, ref.Name)).
			Param("fieldManager", fieldManager).Param("force", "true").Body([]byte(object)).Do(ctx).Error()
	}
	err := apply()
	if ref.Kind == "Service" && addressTaken(err) {
		err = c.freeLeakedAddress(ctx, ref, object, err, apply)
	}
	if err != nil {
		return fmt.Errorf("apply %s: %w", ref, err)
	}
	return nil
}

// Get returns nil for an object that does not exist.
func (c *Client) Get(ctx context.Context, ref state.ObjectRef) (json.RawMessage, error) {
	object, err := get[json.RawMessage](ctx, c, managed[ref.Kind].path(ref.Namespace, ref.Name))
	return object, ignoreNotFound(err)
}

// Delete deletes one of Slipway's objects, if it exists. A workload's pods end afterwards.
func (c *Client) Delete(ctx context.Context, ref state.ObjectRef) error {
	if err := c.delete(ctx, managed[ref.Kind].path(ref.Namespace, ref.Name)); err != nil {
		return fmt.Errorf("delete %s: %w", ref, err)
	}
	return nil
}

// DeleteSystemConfigMaps deletes those of kube-system that exist.
func (c *Client) DeleteSystemConfigMaps(ctx context.Context, names []string) (err error) {
	for _, name := range names {
		err = errors.Join(err, c.delete(ctx, managed["ConfigMap"].path(metav1.NamespaceSystem, name)))
	}
	return err
}

// Merge applies what merge makes of the live object, which may be nil. It begins anew
// if someone else writes in between.
func (c *Client) Merge(ctx context.Context, ref state.ObjectRef, merge func(live json.RawMessage) json.RawMessage) error {
	for {
		live, err := c.Get(ctx, ref)
		if err != nil {
			return err
		}
		object := merge(live)
		if meta := (metav1.PartialObjectMetadata{}); json.Unmarshal(live, &meta) == nil {
			sameVersion := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q}}`, meta.ResourceVersion)
			if object, err = jsonpatch.MergePatch(object, sameVersion); err != nil {
				return err
			}
		}
		if err := c.Apply(ctx, ref, object); !apierrors.IsConflict(err) {
			return err
		}
	}
}

// get reads the object or the list at a path.
func get[T any](ctx context.Context, c *Client, path ...string) (T, error) {
	return fetch[T](ctx, c.rest.Get().AbsPath(path...))
}

// post returns a request that sends an object as JSON.
func (c *Client) post(object any, path ...string) *rest.Request {
	return c.rest.Post().AbsPath(path...).SetHeader("Content-Type", runtime.ContentTypeJSON).Body([]byte(yamltree.ToJSON(object)))
}

// delete takes an object that does not exist for deleted.
func (c *Client) delete(ctx context.Context, path ...string) error {
	return ignoreNotFound(c.rest.Delete().AbsPath(path...).Do(ctx).Error())
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func fetch[T any](ctx context.Context, req *rest.Request) (T, error) {
	var into T
	result := req.Do(ctx)
	if err := result.Error(); err != nil {
		return into, err
	}
	body, _ := result.Raw() // its error is the one above
	return into, json.Unmarshal(body, &into)
}

// Permanent says that asking again would get the same refusal. Not found is not
// among those: namespaces and Nodes appear by themselves.
func Permanent(err error) bool {
	if allocatorFailed(err) {
		return false
	}
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsMethodNotSupported(err) ||
		apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// Answered says that err is the API's answer, which any server would give, and
// not a failure of the one that was asked.
func Answered(err error) bool {
	return Permanent(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err)
}
