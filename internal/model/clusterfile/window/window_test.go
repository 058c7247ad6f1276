package window

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWindows(t *testing.T) {
	w := Window{Days: []string{"sat"}, Start: "23:00", Duration: metav1.Duration{Duration: 4 * time.Hour}, TimeZone: "Europe/Amsterdam"}
	for moment, want := range map[string]bool{
		"2030-01-05T21:59:59Z": false, "2030-01-05T22:00:00Z": true, "2030-01-06T01:59:59Z": true, "2030-01-06T02:00:00Z": false,
		"2030-01-06T22:00:00Z": false, "2030-07-06T21:00:00Z": true, "2030-07-07T01:00:00Z": false,
	} {
		if now, err := time.Parse(time.RFC3339, moment); err != nil || w.OpenAt(now) != want {
			t.Errorf("%s: want open = %v (%v)", moment, want, err)
		}
	}
}
