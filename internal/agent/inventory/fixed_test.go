package inventory

import (
	"fmt"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

func TestFixedSettingsAreReadFromTheFiles(t *testing.T) {
	manifest := func(name, flags string) string {
		return fmt.Sprintf("{metadata: {annotations: {%s: f}}, spec: {containers: [{name: %s, command: [%[2]s, %s]}]}}",
			state.FingerprintAnnotation, name, flags)
	}
	controllers := manifest("kube-controller-manager", "'--cluster-cidr=10.244.0.0/16,fd00::/48'")
	for name, c := range map[string]struct {
		apiServer string
		want      state.FixedSettings
	}{
		"defaults": {
			manifest("kube-apiserver", "--service-cluster-ip-range=10.96.0.0/12"),
			state.FixedSettings{ServiceCIDRs: "10.96.0.0/12", EtcdPrefix: "/registry"},
		},
		"a prefix":           {manifest("kube-apiserver", "--etcd-prefix=own/"), state.FixedSettings{EtcdPrefix: "/own"}},
		"a damaged manifest": {"{" + state.FingerprintAnnotation, state.FixedSettings{}},
		"none":               {"", state.FixedSettings{}},
	} {
		c.want.PodCIDRs, c.want.DNSDomain = "10.244.0.0/16,fd00::/48", "cluster.test"
		if got := fixedSettings(c.apiServer, controllers, "clusterDomain: cluster.test"); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
