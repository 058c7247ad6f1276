package kube

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-k8s/slipway/internal/lib/userfile"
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
