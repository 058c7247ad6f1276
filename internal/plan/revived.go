package plan

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// A restore brings back the keys of its data, although one of them may since have been rotated because it had leaked.
// The key set lists such keys until they are rotated again, and until then the cluster needs attention.

// Rotatable is a key, with the rotation that replaces it.
type Rotatable struct {
	Path     string
	rotation state.Rotation
}

// Rotatables lists every key that a rotation can replace.
func Rotatables() []Rotatable {
	var keys []Rotatable
	for _, ca := range state.CAs() {
		keys = append(keys, Rotatable{ca.KeyPath(), state.Rotation{Kind: state.RotateCA, CAs: []state.CA{ca}}})
	}
	return append(keys,
		Rotatable{layout.AccountKey, state.Rotation{Kind: state.RotateAccountKey}},
		Rotatable{layout.EncryptionConfig, state.Rotation{Kind: state.RotateEncryptionKey}})
}

// DigestIn returns the key's digest in a key set, or "" if the set does not use such a key.
func (k Rotatable) DigestIn(set state.KeySet) string {
	switch {
	case k.rotation.Kind == state.RotateCA:
		return set.Signer(k.rotation.CAs[0])
	case k.rotation.Kind == state.RotateEncryptionKey && set.Plaintext:
		return ""
	}
	return set.Digests[k.Path]
}

// StillRevived returns the paths that are left once a rotation has dropped its old keys.
func StillRevived(paths []string, r state.Rotation) []string {
	var left []string
	for _, k := range Rotatables() {
		dropped := k.rotation.Kind == r.Kind && (r.Kind != state.RotateCA || slices.Contains(r.CAs, k.rotation.CAs[0]))
		if slices.Contains(paths, k.Path) && !dropped {
			left = append(left, k.Path)
		}
	}
	return left
}

// DescribeRevived names the keys at some paths, and the commands that retire them.
func DescribeRevived(paths []string) (keys, commands string) {
	var names, remedies []string
	for _, k := range Rotatables() {
		if slices.Contains(paths, k.Path) {
			names, remedies = append(names, RotatedName(k.rotation)), append(remedies, RotateCommand(k.rotation))
		}
	}
	return strings.Join(names, " and "), strings.Join(remedies, ", ")
}
