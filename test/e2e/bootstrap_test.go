//go:build e2e

package e2e

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// expectSummary wants a plan that has the texts, and fits one screen.
func expectSummary(r *rig.Rig, texts ...string) {
	r.Helper()
	shown := r.Slipway("plan").Exits(rig.Done, texts...).Stdout
	lines := strings.Split(shown, "\n")
	tooWide := func(line string) bool { return utf8.RuneCountInString(line) > 80 }
	if len(lines) > 24 || slices.ContainsFunc(lines, tooWide) {
		r.Errorf("the plan does not fit one screen:\n%s", shown)
	}
	r.Log(shown)
}

func testBlankPlan(r *rig.Rig, blank map[string]rig.Snapshot) {
	expectSummary(r, "Install lab with Kubernetes", "cp1, cp2, cp3", "install the control plane", "to upload")
	r.Slipway("plan", "--verbose").Exits(rig.Done, "cp3", "w2", "kube-apiserver", "to upload")
	r.Slipway("status").Exits(rig.Attention)
	r.Slipway("apply").Exits(rig.BadUsage, "--yes")

	// Pointers tell a field that is missing from one that is empty.
	type step struct{ Node, Component, Reason, Impact *string }
	text := r.Slipway("plan", "--exit-code", "--output=json").Exits(rig.Attention).Stdout
	r.Contains("the plan", text, `"steps"`, `"node"`, `"component"`, `"reason"`, `"impact"`)
	nodes := map[string][]string{}
	for _, s := range rig.Decode[struct{ Steps []step }](r, text).Steps {
		if s.Node == nil || s.Component == nil || s.Reason == nil || s.Impact == nil || *s.Component == "" || *s.Reason == "" {
			r.Fatalf("a step lacks one of the fixed fields:\n%s", text)
		}
		rig.Equal(r, "the impact of "+*s.Reason, *s.Impact, "none")
		nodes[*s.Component] = append(nodes[*s.Component], *s.Node)
	}
	rig.Equal(r, "the nodes that get etcd", slices.Sorted(slices.Values(nodes["etcd"])), []string{"cp1", "cp2", "cp3"})
	rig.Equal(r, "the nodes that get a kubelet", slices.Sorted(slices.Values(nodes["kubelet"])), hostNames(r.Hosts()))

	for _, h := range r.Hosts() {
		expectBlank(r, h, blank[h.Name])
		rig.Equal(r, "the helper is on "+h.Name, h.Exists(agentsDir), true)
	}
}

// expectBlank expects a host to have gained nothing but the agent.
func expectBlank(r *rig.Rig, h rig.Host, blank rig.Snapshot) {
	r.Helper()
	h.AwaitGone(rig.Helper)
	changes := slices.DeleteFunc(blank.Changes(h.Snapshot(agentsDir)), func(change string) bool { return change == "+/opt/slipway" })
	rig.Equal(r, "changes on "+h.Name, changes, nil)
	rig.Equal(r, "processes on "+h.Name, h.Processes(), nil)
}

func testKilledApply(r *rig.Rig) {
	uploading := func(component string) func(rig.Event) bool {
		return func(e rig.Event) bool { return e.Component == component && 0 < e.Bytes && e.Bytes < e.Total }
	}
	var first []string
	for _, point := range []struct {
		name string
		at   func(rig.Event) bool
	}{
		{"once the keys exist", func(e rig.Event) bool { return e.Component == "keys" && e.Kind == "done" }},
		{"at the next step's end", func(e rig.Event) bool { return e.Kind == "done" }},
		{"while binaries travel", uploading("binaries")},
		{"while images travel", uploading("images")},
		{"while the control plane starts", func(e rig.Event) bool { return e.Component == "etcd" && e.Kind != "started" }},
		{"while objects are applied", func(e rig.Event) bool { return e.Kind == "done" && strings.HasPrefix(e.Message, "apply ") }},
	} {
		r.Logf("killed %s: %+v", point.name, r.KillApply(point.at))
		cas := certificateAuthorities(r)
		if first == nil {
			first = cas
		}
		if len(cas) != 1 || cas[0] != first[0] {
			r.Fatalf("killed %s, the hosts have the CAs %q; the first was %q", point.name, cas, first)
		}
	}
	r.Apply().Exits(rig.Done, "is ready")
	for _, h := range r.Hosts() {
		rig.Equal(r, "the CA on "+h.Name, h.Read(caCert), first[0])
	}
	rig.Equal(r, "the CA in a kubeconfig", r.Kube().CA, first[0])
}

// certificateAuthorities lists the different CAs that the hosts hold, in place
// or still in the record in which a key set is made.
func certificateAuthorities(r *rig.Rig) []string {
	r.Helper()
	type newKeys struct {
		Record struct{ Files map[string][]byte }
	}
	found := map[string]bool{}
	for _, h := range r.Hosts() {
		h.AwaitGone(rig.Helper)
		if made := h.Try("cat", "/var/lib/slipway/new-keys.json"); made.Code == 0 {
			found[string(rig.Decode[newKeys](r, made.Stdout).Record.Files[caCert])] = true
		}
		if placed := h.Try("cat", caCert); placed.Code == 0 {
			found[placed.Stdout] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}
