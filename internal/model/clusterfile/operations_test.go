package clusterfile

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWindows(t *testing.T) {
	c := Cluster{MaintenanceWindows: []Window{{Days: []string{"sat"}, Start: "23:00", Duration: metav1.Duration{Duration: 4 * time.Hour}, TimeZone: "Europe/Amsterdam"}}}
	for moment, want := range map[string]bool{
		"2030-01-05T21:59:59Z": false, "2030-01-05T22:00:00Z": true, "2030-01-06T01:59:59Z": true, "2030-01-06T02:00:00Z": false,
		"2030-01-06T22:00:00Z": false, "2030-07-06T21:00:00Z": true, "2030-07-07T01:00:00Z": false,
	} {
		if now, err := time.Parse(time.RFC3339, moment); err != nil || c.InWindow(now) != want {
			t.Errorf("%s: want open = %v (%v)", moment, want, err)
		}
	}
}

func TestFactsArriveAsTheyAre(t *testing.T) {
	const odd = `"; $(rm) {{name}} $1`
	n := Node{Name: "w1", Settings: Settings{Annotations: map[string]string{"a/b": odd}}}
	got, err := n.Fill([]string{"--host={{ annotation:a/b }}", "{{name}}.bmc", "{{.Other}} {name}"})
	if want := []string{"--host=" + odd, "w1.bmc", "{{.Other}} {name}"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	if _, err := n.Fill([]string{"{{label:bmc}}"}); err == nil {
		t.Error("a label that the node lacks passes for an empty word")
	}
}
