package action

import (
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

func TestRemarkTakesAwayOnlyItsOwnMetadata(t *testing.T) {
	theirs := state.Taint{Key: "node.kubernetes.io/unreachable", Effect: "NoExecute", TimeAdded: "2030-01-01T00:00:00Z"}
	live := state.Metadata{Labels: map[string]string{"theirs": "1"}, Annotations: map[string]string{"theirs": "1"}, Taints: []state.Taint{theirs}}
	first := state.Metadata{
		Labels: map[string]string{"kept": "1", "dropped": "1"}, Annotations: map[string]string{"dropped": "1"},
		Taints: []state.Taint{{Key: "gpu", Value: "1", Effect: "NoSchedule"}, {Key: "gpu", Effect: "NoExecute"}},
	}
	marked := MergeMetadata(live, first)
	if !MergeMetadata(marked, first).Equal(marked) {
		t.Error("marking twice differs from marking once")
	}
	second := state.Metadata{Labels: map[string]string{"kept": "2"}, Taints: []state.Taint{{Key: "gpu", Value: "2", Effect: "NoSchedule"}}}
	got := MergeMetadata(marked, second)
	delete(got.Annotations, OwnedAnnotation)
	want := state.Metadata{Labels: map[string]string{"theirs": "1", "kept": "2"}, Annotations: live.Annotations, Taints: []state.Taint{theirs, second.Taints[0]}}
	if !got.Equal(want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if marked.Taints[1].Value != "1" || marked.Labels["kept"] != "1" {
		t.Errorf("Remark changed its argument: %+v", marked)
	}
	marked.Annotations[OwnedAnnotation] = "damaged"
	if got := MergeMetadata(marked, second); got.Labels["dropped"] == "" || len(got.Taints) != 3 {
		t.Errorf("marks were taken away without a list of Slipway's own: %+v", got)
	}
}
