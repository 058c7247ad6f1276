package kube

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/lib/userfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Viewer reads a cluster with a person's kubeconfig, and no login to its hosts.
type Viewer struct {
	// Context is the kubeconfig's context that it uses.
	Context string
	client  *Client
	served  servedChain
}

// NewViewer uses a kubeconfig's context, or the current one for "". It contacts nothing, and never falls back on
// $KUBECONFIG, a pod's service account or a default server.
func NewViewer(path, contextName string) (*Viewer, error) {
	data, err := userfile.ReadText(path, userfile.Config)
	if err != nil {
		return nil, err
	}
	v := new(Viewer)
	config, err := v.configure(data, path, contextName)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	scheme := runtime.NewScheme()
	scheme.AddUnversionedTypes(schema.GroupVersion{Version: "v1"}, &metav1.Status{})
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS, config.Timeout, config.WarningHandler = -1, requestTimeout, rest.NoWarnings{}
	config.Wrap(v.served.watch)
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	v.client = &Client{rest: client}
	return v, nil
}

var faultyLine = regexp.MustCompile(`\bline \d+`)

func (v *Viewer) configure(data []byte, path, contextName string) (*rest.Config, error) {
	file, err := clientcmd.Load(data)
	if err != nil {
		// The rest of the parser's error may quote a key or a token.
		if line := faultyLine.FindString(err.Error()); line != "" {
			return nil, errors.New("it is no valid YAML near " + line)
		}
		return nil, errors.New("it is no kubeconfig of apiVersion v1 and kind Config, or a value has the wrong type")
	}
	v.Context = cmp.Or(contextName, file.CurrentContext)
	chosen, known := file.Contexts[v.Context], strings.Join(slices.Sorted(maps.Keys(file.Contexts)), ", ")
	switch {
	case len(file.Contexts) == 0:
		return nil, errors.New("it has no context")
	case v.Context == "":
		return nil, fmt.Errorf("it has no current context; choose one with --context: %s", known)
	case chosen == nil:
		return nil, fmt.Errorf("it has no context %q, only: %s", v.Context, known)
	case file.Clusters[chosen.Cluster] == nil:
		return nil, fmt.Errorf("its context %q names the cluster %q, which it lacks", v.Context, chosen.Cluster)
	}
	for _, cluster := range file.Clusters {
		cluster.LocationOfOrigin = path
	}
	for _, user := range file.AuthInfos {
		user.LocationOfOrigin = path
	}
	if err := clientcmd.ResolveLocalPaths(file); err != nil {
		return nil, err
	}
	return clientcmd.NewNonInteractiveClientConfig(*file, v.Context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
}

// ErrNoAccess marks a failure that lies with the user's credentials or role, and says nothing about the cluster's health.
var ErrNoAccess = errors.New("the kubeconfig's user needs valid credentials, and the view role in kube-system")

// Observe reads what the view role may, and the Nodes if the user may list those too.
func (v *Viewer) Observe(ctx context.Context) (*state.OutsideView, error) {
	var view state.OutsideView
	var group errgroup.Group
	for _, read := range []func(context.Context, *state.OutsideView) error{
		v.readVersion, v.readChecks, v.readNodes, v.readPods, v.readWorkloads, v.readSettings,
	} {
		group.Go(func() error { return read(ctx, &view) })
	}
	err := group.Wait()
	switch {
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err), err != nil && pluginFailed.MatchString(err.Error()):
		return nil, fmt.Errorf("%w: %w", ErrNoAccess, err)
	case err != nil:
		return nil, err
	}
	view.Expires = ptr.Deref(v.served.firstEnd.Load(), time.Time{})
	return &view, nil
}

// pluginFailed matches client-go's error for an exec plugin, which has no type.
var pluginFailed = regexp.MustCompile(`\bgetting credentials: `)

func (v *Viewer) readVersion(ctx context.Context, view *state.OutsideView) error {
	info, err := get[version.Info](ctx, v.client, "/version")
	view.Version = info.GitVersion
	return err
}

var failedCheck = regexp.MustCompile(`(?m)^\[-\](\S+) failed`)

func (v *Viewer) readChecks(ctx context.Context, view *state.OutsideView) error {
	body, err := v.client.rest.Get().AbsPath("/readyz").DoRaw(ctx)
	for _, match := range failedCheck.FindAllSubmatch(body, -1) {
		view.FailedChecks, err = append(view.FailedChecks, string(match[1])), nil
	}
	return err
}

func (v *Viewer) readNodes(ctx context.Context, view *state.OutsideView) error {
	list, err := get[struct{ Items []*corev1.Node }](ctx, v.client, "/api/v1/nodes")
	if apierrors.IsForbidden(err) {
		return nil
	}
	view.Nodes = map[string]state.Node{}
	for _, node := range list.Items {
		view.Nodes[node.Name] = describeNode(node)
	}
	return err
}

func (v *Viewer) readPods(ctx context.Context, view *state.OutsideView) error {
	list, err := get[struct{ Items []*corev1.Pod }](ctx, v.client, systemPods)
	for _, found := range list.Items {
		pod, owner := describePod(found), metav1.GetControllerOf(found)
		// When a Node stops reporting, only its pods' Ready condition is changed.
		if !pod.Ready && len(found.Status.ContainerStatuses) > 0 && pod.Problem == notStarted {
			pod.Problem = "its node may be down"
		}
		switch {
		case found.Labels["tier"] == "control-plane" && metav1.HasAnnotation(found.ObjectMeta, corev1.MirrorPodAnnotationKey):
			pod.App = found.Labels["component"]
			view.ControlPlane = append(view.ControlPlane, pod)
		case owner != nil && owner.Kind == "DaemonSet" && pod.Node != "":
			pod.App = owner.Name
			view.Daemons = append(view.Daemons, pod)
		}
	}
	return err
}

func (v *Viewer) readWorkloads(ctx context.Context, view *state.OutsideView) error {
	daemonSets, err := get[appsv1.DaemonSetList](ctx, v.client, managed["DaemonSet"].path(metav1.NamespaceSystem, ""))
	if err != nil {
		return err
	}
	add := func(name string, ready, wanted int32) {
		view.Workloads = append(view.Workloads, state.WorkloadCount{Name: name, Ready: int(ready), Wanted: int(wanted)})
	}
	for _, d := range daemonSets.Items {
		add(d.Name, d.Status.NumberReady, d.Status.DesiredNumberScheduled)
	}
	deployments, err := get[appsv1.DeploymentList](ctx, v.client, managed["Deployment"].path(metav1.NamespaceSystem, ""))
	for _, d := range deployments.Items {
		add(d.Name, d.Status.ReadyReplicas, ptr.Deref(d.Spec.Replicas, 1))
	}
	return err
}

func (v *Viewer) readSettings(ctx context.Context, view *state.OutsideView) error {
	found, err := get[corev1.ConfigMap](ctx, v.client, managed["ConfigMap"].path(metav1.NamespaceSystem, "kubeadm-config"))
	if err != nil {
		return ignoreNotFound(err)
	}
	var settings struct {
		ClusterName string
		DNS         struct{ ImageTag string }
		Proxy       struct{ Disabled bool }
	}
	if err := yaml.Unmarshal([]byte(found.Data["ClusterConfiguration"]), &settings); err != nil {
		return fmt.Errorf("the ConfigMap kubeadm-config: %w", err)
	}
	view.Name = settings.ClusterName
	if !settings.Proxy.Disabled {
		view.Expected = append(view.Expected, release.KubeProxy)
	}
	if settings.DNS.ImageTag != "" {
		view.Expected = append(view.Expected, release.CoreDNS)
	}
	return nil
}

// servedChain notes when the certificates behind the latest answer end.
type servedChain struct {
	next     http.RoundTripper
	firstEnd atomic.Pointer[time.Time]
}

func (s *servedChain) watch(next http.RoundTripper) http.RoundTripper {
	s.next = next
	return s
}

func (s *servedChain) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.next.RoundTrip(request)
	if err == nil && response.TLS != nil {
		chain := slices.Concat(response.TLS.PeerCertificates, slices.Concat(response.TLS.VerifiedChains...))
		s.firstEnd.Store(&slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter)
	}
	return response, err
}
