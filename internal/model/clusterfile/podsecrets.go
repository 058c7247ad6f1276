package clusterfile

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// A static pod cannot refer to a Secret, so the value of a variable stands in its manifest, which the
// kubelet copies to the API. The cluster file may have no secret there, but an older applied spec may.

// AdvicePodSecret says why a static pod's variable cannot be a secret, and what is safe.
const AdvicePodSecret = "anyone who may view pods can read a static pod's variables; " +
	"give the secret as the content of an entry under files, and name that file in a flag or variable"

func refuseSecrets(values []*yamltree.Element, why string) {
	for _, value := range values {
		if len(value.Keys()) > 0 || certs.HoldsPrivateKey(value.Text()) {
			value.Fail("cannot be a secret: %s", why)
		}
	}
}

// checkContainerEnv comes before a Pod is read, which would say only that a secret is not text.
func checkContainerEnv(pod *yamltree.Element) {
	for _, container := range slices.Concat(pod.Get("spec", "initContainers").Items(), pod.Get("spec", "containers").Items()) {
		for _, variable := range container.Get("env").Items() {
			if value := variable.Get("value"); len(value.Keys()) > 0 {
				value.Fail("cannot be a secret: %s", AdvicePodSecret)
			}
		}
	}
}

// DropPodSecrets takes the secrets out of the control plane's variables, and returns the keys that had one.
func (c *Cluster) DropPodSecrets() []string {
	dropped := map[string]bool{}
	c.eachPart(func(part hostPart) {
		if isStaticPod := part.key != "" && part.key != keyKubelet; !isStaticPod {
			return
		}
		for name, value := range part.env {
			if value.IsSecret() {
				delete(part.env, name)
				dropped["components."+part.key+".env."+name] = true
			}
		}
	})
	return slices.Sorted(maps.Keys(dropped))
}

// DetachFiles moves binary content and private keys out of the cluster and into local files, since a
// cluster file cannot hold the first and should not hold the second. It returns the content of those
// files by name.
func (c *Cluster) DetachFiles() map[string][]byte {
	sources := map[string][]byte{}
	detachKey := func(owner, text string) Value {
		name := fmt.Sprintf("%s-%.4x.key", owner, sha256.Sum256([]byte(text)))
		sources[name] = []byte(text)
		return Value{Secret: &Secret{File: name}}
	}
	c.eachPart(func(part hostPart) {
		for name, v := range part.env {
			if certs.HoldsPrivateKey(v.Text) {
				part.env[name] = detachKey("variable", v.Text+"\n") // Reading a variable's file drops one newline.
			}
		}
		for _, f := range part.files {
			switch content := []byte(f.Content.Text); {
			case certs.HoldsPrivateKey(f.Content.Text):
				f.Content = detachKey(f.Name, f.Content.Text)
			case !utf8.Valid(content):
				name := fmt.Sprintf("%s-%.4x.bin", f.Name, sha256.Sum256(content))
				sources[name], f.Source, f.Content = content, name, Value{}
			}
		}
	})
	return sources
}
