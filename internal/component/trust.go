package component

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// trustMounts show the host's CA certificates to a component that calls out.
func (h Host) trustMounts() []mount {
	var mounts []mount
	for _, dir := range h.System.TrustDirs {
		mounts = append(mounts, dirMount(strings.ReplaceAll(dir[1:], "/", "-"), dir, true))
	}
	return mounts
}

// trusting adds trust.caBundle to a component's settings. A Go program reads the
// system's folders of certificates as well as SSL_CERT_FILE, so the file holds
// only the extra ones, and an update of the system's restarts nothing.
func (h Host) trusting(user clusterfile.StaticPod) clusterfile.StaticPod {
	bundle := h.Cluster.Trust.CABundle
	if bundle == "" {
		return user
	}
	env := map[string]clusterfile.Value{"SSL_CERT_FILE": {Text: layout.ExtraCAs}}
	maps.Copy(env, user.Env)
	user.Env = env
	user.Files = append(slices.Clone(user.Files), clusterfile.File{
		Name: "slipway-extra-ca", Path: layout.ExtraCAs, Mode: 0o644, Content: clusterfile.Value{Text: bundle},
	})
	return user
}
