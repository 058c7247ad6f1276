package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

// A restore brings back the keys of its data, although one may have been rotated since because it
// had leaked. The key set lists such keys until they are rotated again, and so long the cluster needs attention.

// rotatable is a key, with the rotation that replaces it.
type rotatable struct {
	path     string
	rotation state.Rotation
}

func rotatables() []rotatable {
	var keys []rotatable
	for _, ca := range state.CAs() {
		keys = append(keys, rotatable{ca.KeyPath(), state.Rotation{Kind: state.RotateCA, CAs: []state.CA{ca}}})
	}
	return append(keys,
		rotatable{layout.AccountKey, state.Rotation{Kind: state.RotateAccountKey}},
		rotatable{layout.EncryptionConfig, state.Rotation{Kind: state.RotateEncryptionKey}})
}

// digestIn is empty if the set does not use such a key.
func (k rotatable) digestIn(set state.KeySet) string {
	switch {
	case k.rotation.Kind == state.RotateCA:
		return set.Signer(k.rotation.CAs[0])
	case k.rotation.Kind == state.RotateEncryptionKey && set.Plaintext:
		return ""
	}
	return set.Digests[k.path]
}

// revivedBy returns the paths of the keys in an older set that the cluster has retired.
func revivedBy(v *View, old state.KeySet) []string {
	if v.Identity == nil {
		return old.Revived
	}
	var paths []string
	for _, k := range rotatables() {
		then, now := k.digestIn(old), k.digestIn(v.Identity.KeySet)
		replaced := then != "" && then != now && v.Identity.Serial > old.Serial
		revivedBefore := then == now && slices.Contains(v.Identity.Revived, k.path)
		if replaced || revivedBefore || slices.Contains(old.Revived, k.path) {
			paths = append(paths, k.path)
		}
	}
	return paths
}

// stillRevived returns the paths that are left once a rotation has dropped its old keys.
func stillRevived(paths []string, r state.Rotation) []string {
	var left []string
	for _, k := range rotatables() {
		dropped := k.rotation.Kind == r.Kind && (r.Kind != state.RotateCA || slices.Contains(r.CAs, k.rotation.CAs[0]))
		if slices.Contains(paths, k.path) && !dropped {
			left = append(left, k.path)
		}
	}
	return left
}

// describeRevived names the keys at some paths, and the commands that retire them.
func describeRevived(paths []string) (keys, commands string) {
	var names, remedies []string
	for _, k := range rotatables() {
		if slices.Contains(paths, k.path) {
			names, remedies = append(names, rotatedName(k.rotation)), append(remedies, rotateCommand(k.rotation))
		}
	}
	return strings.Join(names, " and "), strings.Join(remedies, ", ")
}

func (r *RestoreRequest) revivalNotes(v *View) []Note {
	if len(r.revived) == 0 {
		return nil
	}
	keys, commands := describeRevived(r.revived)
	return []Note{{Code: CodeKeysRevived, Remedy: "Afterwards, run " + commands, Message: fmt.Sprintf("the data is from before the present %s, and makes the old valid again\n"+
		"  The cluster needs attention until you run: %s", keys, commands)}}
}

func revivalFindings(v *View) []Note {
	if v.Identity == nil || len(v.Identity.Revived) == 0 {
		return nil
	}
	keys, commands := describeRevived(v.Identity.Revived)
	return []Note{{
		Code:    CodeKeysRevived,
		Remedy:  "Run " + commands,
		Message: fmt.Sprintf("a restore has brought back the retired %s; run %s", keys, commands),
	}}
}
