package validate

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Certificates checks certificates that are given in place, and normalises *value. It leaves a path
// alone.
func Certificates(e *yamltree.Element, value *string) {
	if *value == "" || certs.LocalPath(*value) != "" {
		return
	}
	bundle, err := certs.NormalizeBundle(*value)
	if err != nil {
		e.Fail("%v", err)
		return
	}
	*value = bundle
}

// NoPrivateKey reports private keys at or below e. It is for the parts of a static pod that anyone who
// may view pods can read.
func NoPrivateKey(e *yamltree.Element) {
	if certs.HoldsPrivateKey(e.Text()) {
		e.Fail("holds a private key, which anyone who may view pods could read; give it as the content of an entry under files")
	}
	for _, part := range slices.Concat(e.Keys(), e.Items()) {
		NoPrivateKey(part)
	}
}
