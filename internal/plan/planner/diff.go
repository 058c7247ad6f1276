package planner

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	udiff "github.com/aymanbagabas/go-udiff"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/component/mask"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/owned"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

// Diffs compares what the steps write with what is there. A first installation
// has nothing to compare with, and gets no diff.
func (p *Planner) Diffs(s state.Cluster, steps []plan.Step, current map[netip.Addr]map[string]agentapi.File) []plan.Diff {
	var diffs []plan.Diff
	add := func(node, path, unified string) {
		if unified != "" {
			diffs = append(diffs, plan.Diff{Node: node, Path: path, Unified: unified})
		}
	}
	for _, step := range steps {
		for _, ref := range step.Files() {
			if old, present := current[step.Host][ref.Path]; present || step.Disruption.Stops != nil {
				// A hand edit of a manifest's environment may have put a secret there.
				replacesManifest := ref.Replaces != "" && path.Dir(ref.Path) == layout.Manifests
				old.Secret = old.Secret || replacesManifest && bytes.Contains(old.Content, []byte("env:"))
				next := agentapi.File{Path: ref.Path, Mode: ref.Mode, Link: ref.Link, Secret: ref.Secret, Content: p.Contents[ref.Digest]}
				add(step.Node, ref.Path, diffFiles(old, next))
			}
		}
		for _, path := range step.Removes() {
			if old, present := current[step.Host][path]; present {
				add(step.Node, path, diffFiles(old, agentapi.File{Path: path}))
			}
		}
		for _, act := range step.Actions {
			switch a := act.(type) {
			case action.ApplyObjects:
				for _, object := range a.Objects {
					if live, present := desired.LiveObject(s, object.Ref); present {
						add("", object.Ref.String(), diffObjects(live, object.JSON))
					}
				}
			case action.ApplyAddon:
				diffs = append(diffs, addonDiffs(s.Addons[a.Name])...)
			case action.SetNodeMetadata:
				if api := s.API.Get(); api != nil && api.Nodes[a.Node].Labels != nil {
					live := api.Nodes[a.Node].Metadata
					add(a.Node, "Node/"+a.Node, hunks(metadataText(live), metadataText(action.MergeMetadata(live, a.Metadata))))
				}
			}
		}
	}
	return diffs
}

func diffFiles(before, after agentapi.File) string {
	var head string
	if before.Link != after.Link {
		head = fmt.Sprintf("link %s → %s\n", cmp.Or(before.Link, "(none)"), cmp.Or(after.Link, "(none)"))
	} else if before.Mode != after.Mode && before.Mode != 0 && after.Mode != 0 {
		head = fmt.Sprintf("mode %04o → %04o\n", before.Mode, after.Mode)
	}
	secret := before.Secret || after.Secret || mayHaveBecomeSecret(before)
	old, oldShown := mask.File(after.Path, before.Content, secret)
	next, nextShown := mask.File(after.Path, after.Content, secret)
	switch {
	case slices.Equal(before.Content, after.Content):
		return head
	case !oldShown || !nextShown:
		return head + "its content changes, and is " + mask.Hidden + "\n"
	case !utf8.ValidString(old) || !utf8.ValidString(next):
		return head + "its binary content changes\n"
	}
	unified := hunks(MaskValues([]byte(old)), MaskValues([]byte(next)))
	if unified != "" || onlyBookkeepingDiffers(before.Content, after.Content) {
		return head + unified
	}
	return head + "a value changes that is " + mask.Hidden + "\n"
}

// mayHaveBecomeSecret says that a host's file may hold a secret without being marked. When the cluster file only turns
// the same value into a secret, a file is marked only if everyone may read it.
func mayHaveBecomeSecret(f agentapi.File) bool {
	switch folder := path.Dir(f.Path); {
	case len(f.Content) == 0, state.File{Mode: f.Mode}.Open():
		return false
	case folder == layout.Manifests:
		// The user's own pods cannot refer to secrets.
		return !strings.HasPrefix(path.Base(f.Path), layout.OwnPodPrefix) && bytes.Contains(f.Content, []byte("env:"))
	case folder == layout.Config:
		return path.Ext(f.Path) == ".env"
	}
	return !owned.Path(f.Path)
}

// bookkeeping finds the lines that change with everything, and tell nothing.
var bookkeeping = regexp.MustCompile(`(?m)^.*(` + strings.Join([]string{
	state.FingerprintAnnotation + ": ",
	state.FingerprintVariable + "=",
	action.OwnedAnnotation + ": ",
	apiobject.FieldsAnnotation + ": ",
}, "|") + `).*\n`)

func onlyBookkeepingDiffers(before, after []byte) bool {
	return bytes.Equal(bookkeeping.ReplaceAll(before, nil), bookkeeping.ReplaceAll(after, nil))
}

func hunks(before, after string) string {
	unified := udiff.Unified("", "", bookkeeping.ReplaceAllString(before, ""), bookkeeping.ReplaceAllString(after, ""))
	if i := strings.Index(unified, "@@"); i >= 0 {
		return unified[i:]
	}
	return ""
}

func metadataText(m state.Metadata) string {
	text, _ := yaml.Marshal(m) // strings always encode
	return string(text)
}

// diffObjects leaves out the live object's fields that Slipway does not set.
func diffObjects(live, want json.RawMessage) string {
	var l, w any
	if json.Unmarshal(live, &l) != nil || json.Unmarshal(want, &w) != nil {
		return ""
	}
	before, _ := yaml.Marshal(trimToWanted(l, w)) // what was decoded encodes
	after, _ := yaml.Marshal(w)
	return hunks(MaskValues(before), MaskValues(after))
}

// An object or a file may hold secrets that the cluster file does not mark as such, or that were kubeadm's.
var (
	urlLogin    = regexp.MustCompile(`://[^/\s]*@`)
	secretValue = regexp.MustCompile(`(name: \w*(?:SECRET|TOKEN|PASSW|CREDENTIAL|KEY)\w*\n\s*value: ).*`)
)

// MaskValues hides the logins in URLs, and in YAML the variables that are named like secrets.
func MaskValues(text []byte) string {
	return MaskVariables(MaskLogins(string(text)))
}

// MaskLogins hides the logins in URLs.
func MaskLogins(text string) string { return urlLogin.ReplaceAllString(text, "://(secret)@") }

// MaskVariables hides, in YAML, the values of the variables that are named like secrets.
func MaskVariables(text string) string {
	masked := secretValue.ReplaceAllString(text, "${1}(secret)")
	// A block or a folded value goes on in the lines that are indented further than its key.
	var shown strings.Builder
	valueIndent := ""
	for line := range strings.Lines(masked) {
		if valueIndent != "" && (line == "\n" || strings.HasPrefix(line, valueIndent)) {
			continue
		}
		valueIndent = ""
		if keyIndent, isSecret := strings.CutSuffix(line, "value: (secret)\n"); isSecret {
			valueIndent = keyIndent + " "
		}
		shown.WriteString(line)
	}
	return shown.String()
}

func trimToWanted(live, want any) any {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		kept := map[string]any{}
		for key, value := range fields {
			if other, wanted := want[key]; wanted {
				kept[key] = trimToWanted(value, other)
			}
		}
		return kept
	case []any:
		items, _ := live.([]any)
		for i := range items[:min(len(items), len(want))] {
			items[i] = trimToWanted(items[i], want[i])
		}
	}
	return live
}

// addonDiffs has a line for each object that is pruned.
func addonDiffs(found state.Addon) []plan.Diff {
	var diffs []plan.Diff
	for _, c := range found.Changes {
		unified := hunks(MaskValues([]byte(c.Before)), MaskValues([]byte(c.After)))
		diffs = append(diffs, plan.Diff{Path: c.String(), Unified: cmp.Or(unified, "a value changes that is "+mask.Hidden+"\n")})
	}
	for _, o := range found.Prunes {
		diffs = append(diffs, plan.Diff{Path: o.String(), Unified: "it is pruned\n"})
	}
	return diffs
}
