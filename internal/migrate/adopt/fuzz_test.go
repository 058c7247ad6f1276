package adopt

import (
	"strings"
	"testing"
)

func FuzzClusterConfiguration(f *testing.F) {
	f.Add("apiVersion: kubeadm.k8s.io/v1beta4\napiServer: {extraArgs: [{name: a, value: b}]}\netcd: {local: {extraArgs: {c: d}}}")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parseClusterConfiguration(text)
		if err == nil && (!strings.HasPrefix(c.APIVersion, "kubeadm.") || len(c.unused("etcd", c.Etcd.Local.ExtraArgs)) > 0) {
			t.Errorf("got %+v", c)
		}
	})
}
