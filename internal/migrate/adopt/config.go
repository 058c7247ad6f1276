package adopt

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component"
)

// clusterConfiguration is what kubeadm-config says that no manifest does.
type clusterConfiguration struct {
	APIVersion           string
	ClusterName          string
	ControlPlaneEndpoint string
	Etcd                 struct {
		Local    configuredPart
		External json.RawMessage
	}
	APIServer, ControllerManager, Scheduler configuredPart
}

type configuredPart struct {
	ExtraArgs extraArgs
	CertSANs  []string
}

// extraArgs are a mapping in v1beta3, and a list in v1beta4.
type extraArgs map[string][]string

func (a *extraArgs) UnmarshalJSON(text []byte) error {
	var mapping map[string]string
	var list []struct{ Name, Value string }
	if json.Unmarshal(text, &mapping) != nil && json.Unmarshal(text, &list) != nil {
		return errors.New("extraArgs is neither a mapping nor a list of names and values")
	}
	*a = extraArgs{}
	for name, value := range mapping {
		(*a)[name] = []string{value}
	}
	for _, arg := range list {
		(*a)[arg.Name] = append((*a)[arg.Name], arg.Value)
	}
	return nil
}

func parseClusterConfiguration(text string) (c clusterConfiguration, err error) {
	if text == "" {
		return c, errors.New("the cluster has no ConfigMap kubeadm-config with a ClusterConfiguration")
	}
	if err := yaml.Unmarshal([]byte(text), &c); err != nil {
		return c, fmt.Errorf("kubeadm-config cannot be read: %w", err)
	}
	if c.APIVersion != "kubeadm.k8s.io/v1beta3" && c.APIVersion != "kubeadm.k8s.io/v1beta4" {
		return c, fmt.Errorf("kubeadm-config has the version %q, and Slipway reads v1beta3 and v1beta4", c.APIVersion)
	}
	return c, nil
}

// unused lists the extra flags that a component does not run with.
func (c clusterConfiguration) unused(name string, live map[string][]string) []string {
	args := map[string]configuredPart{
		component.Etcd:              c.Etcd.Local,
		component.APIServer:         c.APIServer,
		component.ControllerManager: c.ControllerManager,
		component.Scheduler:         c.Scheduler,
	}[name].ExtraArgs
	return slices.DeleteFunc(slices.Sorted(maps.Keys(args)), func(flag string) bool { return slices.Equal(args[flag], live[flag]) })
}
