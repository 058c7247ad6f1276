package catalog_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/test/golden/released"
)

func TestTheReleasedPlanOpensWhole(t *testing.T) {
	written, saved := released.Read(t, "plan.json"), new(plan.Saved)
	must(saved, json.Unmarshal(written, saved))
	must(saved, saved.Valid())
	released.Kept(t, written, saved)
	if saved.Cluster != "prod" || !saved.Flags.Drain || saved.Flags.Selector != "site=ams" {
		t.Errorf("got %+v", saved)
	}
}

func TestTheReleasedPlanApprovesItsChangeAndNoOther(t *testing.T) {
	w := newWorld(t)
	w.do("running cp1 cp2 cp3 w1")
	w.do("set {labels: {site: ams}, components: {apiServer: {args: {audit-log-maxage: 60}, files: [{name: hook, path: /etc/hook.conf, content: {env: A}}]}}}")
	w.saved = released.Read(t, "plan.json")
	if got := w.checkSaved(nil)[0]; got != "accepted" {
		t.Errorf("for the change that it was made for, it is %s", got)
	}
	w.do("edit w1 /var/lib/kubelet/config.yaml")
	if got := w.checkSaved(nil)[0]; !strings.Contains(got, "steps that were not reviewed") {
		t.Errorf("after a hand edit, it is %s", got)
	}
}

func TestMetadataThatTheReleaseSetAreTakenAway(t *testing.T) {
	next := action.MergeMetadata(state.Metadata{
		Labels:      map[string]string{"site": "ams", "theirs": "a"},
		Annotations: map[string]string{"example.com/note": "a", action.OwnedAnnotation: string(released.Read(t, "marks.json"))},
		Taints:      []state.Taint{{Key: "gpu", Effect: "NoSchedule"}},
	}, state.Metadata{})
	if len(next.Labels) != 1 || next.Labels["theirs"] != "a" || len(next.Annotations) != 1 || len(next.Taints) != 0 {
		t.Errorf("the Node keeps %+v", next)
	}
}
