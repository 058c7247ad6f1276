package plan

import (
	"fmt"
	"path"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// BaseNames lists the last elements of the first few paths.
func BaseNames(paths []string) string {
	const shown = 3
	return FirstOf(lists.Map(paths, path.Base), shown)
}

// FirstOf lists so many names, and counts the rest.
func FirstOf(names []string, shown int) string {
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// DateLayout is how messages give a time.
const DateLayout = "2006-01-02 15:04 MST"

// PruneClause is what a step's reason says of the pods that its drain destroys.
func PruneClause(pods []string) string {
	if len(pods) == 0 {
		return ""
	}
	return "; deletes " + strings.Join(pods, ", ") + ", which no controller makes again"
}

// JoinObjects lists at most so many objects, and counts the rest.
func JoinObjects(objects []state.AddonObject, most int) string {
	return FirstOf(lists.Map(objects, state.AddonObject.String), most)
}

// RotateCommand is the command that makes, or finishes, a rotation.
func RotateCommand(r state.Rotation) string {
	text := "slipway rotate " + string(r.Kind)
	if len(r.CAs) > 0 && len(r.CAs) < len(state.CAs()) {
		text += " " + strings.Join(lists.Map(r.CAs, state.CA.Title), " ")
	}
	return text
}

// RotatedName names what a rotation replaces.
func RotatedName(r state.Rotation) string {
	switch r.Kind {
	case state.RotateCerts:
		return "certificates"
	case state.RotateAccountKey:
		return "service-account key"
	case state.RotateEncryptionKey:
		return "encryption key"
	}
	if len(r.CAs) == len(state.CAs()) {
		return "set of CAs"
	}
	return strings.Join(lists.Map(r.CAs, state.CA.Title), " CA and ") + " CA"
}

// Unreached describes a node's broken paths of one kind.
func Unreached(node string, fromHost bool, paths ...state.Path) string {
	peers := lists.Map(paths, func(p state.Path) string { return p.Peer })
	first, source := paths[0], "pods on "+node
	if first.Peer = strings.Join(lists.Distinct(peers), ", "); fromHost {
		source = node
	}
	return fmt.Sprintf("%s cannot reach %s: %s", source, first.Target(), first.Explain())
}
